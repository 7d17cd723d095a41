#include "model/carry/coder.h"

#include <stdlib.h>

#include "base/escape.h"
#include "base/hash.h"
#include "format/file.h"

#define ROWS_TARGET_SIZE (32 * KIB)

void coder_begin(struct coder *coder, enum subject subject)
{
	coder->record.length = 0;
	text_append(&coder->record, &(struct record){.kind = RECORD_CARRIED, .function = subject},
		    sizeof(struct record));
}

void coder_end(struct coder *coder)
{
	size_t size = coder->record.length - sizeof(struct record);
	struct record *record;

	text_append(&coder->record, &(uint64_t){0}, ROUND_UP(size, 8) - size);
	record = (struct record *)coder->record.bytes;
	record->words = (size + 7) / 8;
	record->result = (int32_t)size;
	/* The largest subject is a tenth of this: a launch's parameters, with its kernel. */
	if (size <= UINT16_MAX * 8UL)
		event_send(coder->sink, &(struct event){record, 0, 0, coder->image});
}

bool coder_next_row(struct coder *coder)
{
	if (coder->record.length > ROWS_TARGET_SIZE) {
		coder_end(coder);
		coder_begin(coder, ((struct record *)coder->record.bytes)->function);
	}
	return coder->record.length == sizeof(struct record);
}

uint64_t code_number(struct coder *coder, uint64_t value)
{
	const uint8_t *next;

	if (!coder->is_reading) {
		uint8_t *at = (uint8_t *)text_room(&coder->record, VARINT_MAX_SIZE);

		coder->record.length += varint_put(at, value) - at;
		return value;
	}
	if (!coder_has_more(coder))
		return 0;
	next = varint_get(coder->at, coder->end, &value);
	if (!coder_require(coder, next))
		return 0;
	coder->at = next;
	return value;
}

void code_step(struct coder *coder, uint64_t *value, uint64_t *previous)
{
	*value = *previous += unzigzag(code_number(coder, zigzag(*value - *previous)));
}

void code_bytes(struct coder *coder, const void **bytes, size_t *size)
{
	CODE(coder, *size);
	if (!coder->is_reading) {
		text_append(&coder->record, *bytes, *size);
		return;
	}
	if (!coder_require(coder, *size <= (size_t)(coder->end - coder->at)))
		*size = 0;
	*bytes = *size ? coder->at : NULL;
	coder->at += *size;
}

void code_string(struct coder *coder, const char **string)
{
	const void *bytes = *string;
	size_t size = bytes ? strlen(bytes) + 1 : 0;

	code_bytes(coder, &bytes, &size);
	*string = size && coder_require(coder, !((const char *)bytes)[size - 1]) ? bytes : NULL;
}

/* As the tables' text, which views write with no escaping. */
static bool is_plain(const char *name)
{
	for (; *name; name++)
		if (*name < ' ' || *name > '~' || *name == '"' || *name == '\\')
			return false;
	return true;
}

/* The model tells functions and libraries apart by the addresses of their names. */
static const char *lasting_name(struct model *model, const char *name)
{
	const struct api_tables *api = model->api;
	const char *hook = estate_hook_named(name);

	for (uint32_t i = 0; i < api->function_count; i++)
		if (!strcmp(api_function_name(api, i), name))
			return api_function_name(api, i);
	for (uint32_t i = 0; i < api->library_count; i++)
		if (!strcmp(api_library_name(api, i), name))
			return api_library_name(api, i);
	return hook ? hook : arena_string(&model->carried.strings, name);
}

void code_name(struct coder *coder, const char **name)
{
	struct map *names = &coder->model->carried.names;
	uint64_t hash;

	code_string(coder, name);
	if (!coder->is_reading || !*name)
		return;
	hash = hash_string(0, *name);
	if (!map_get(names, hash, 0) && coder_require(coder, is_plain(*name)))
		map_put(names, hash, 0, (void *)lasting_name(coder->model, *name));
	*name = map_get(names, hash, 0);
}

void code_prose(struct coder *coder, struct text *text)
{
	const char *line = coder->is_reading ? NULL : text_string(text);

	code_string(coder, &line);
	while (coder->is_reading && line && *line) {
		size_t length = strcspn(line, "\n");

		escape_terminal(text, line, length);
		line += length;
		if (*line)
			text_char(text, *line++);
	}
}

void code_stack(struct coder *coder, const struct stack **stack)
{
	uint64_t key = code_number(coder, *stack ? (*stack)->key : 0);

	if (coder->is_reading)
		*stack = stacks_find(&coder->model->stacks, key);
}

void code_actor(struct coder *coder, struct actor *actor)
{
	code_name(coder, &actor->call);
	code_stack(coder, &actor->stack);
}

/* By name, since their numbers are the generator's. */
void code_kind(struct coder *coder, enum kind *kind)
{
	const char *name = coder->is_reading ? NULL : api_kinds[*kind].name;

	code_string(coder, &name);
	if (!coder->is_reading)
		return;
	for (*kind = 0; name && *kind < KINDS; (*kind)++)
		if (!strcmp(api_kinds[*kind].name, name))
			return;
	*kind = 0;
	coder->has_failed = true;
}

void code_amount(struct coder *coder, struct amount *amount)
{
	CODE(coder, amount->count);
	CODE(coder, amount->bytes);
}

void code_moment(struct coder *coder, struct moment *moment)
{
	CODE(coder, moment->by[BY_TIME]);
	CODE(coder, moment->by[BY_LAUNCHES]);
	CODE(coder, moment->by[BY_CALLS]);
	CODE(coder, moment->by[BY_EVENTS]);
}

void code_beat(struct coder *coder, struct beat *beat)
{
	CODE(coder, beat->count);
	code_moment(coder, &beat->first);
	code_moment(coder, &beat->last);
}

void code_history(struct coder *coder, struct history *history, uint32_t limit)
{
	code_beat(coder, &history->beat);
	code_amount(coder, &history->latest);
	if (coder->is_reading) {
		if (coder_require(coder, history->beat.count <= INT64_MAX) && history->beat.count)
			history_resume(history, limit);
		else
			*history = (struct history){0};
	}
	for (uint32_t i = 0; i < history->window_count; i++) {
		code_moment(coder, &history->windows[i].start);
		code_amount(coder, &history->windows[i].floor);
	}
}

void code_site(struct coder *coder, struct site **site)
{
	struct site sought = {0};
	int device = 0;

	if (*site) {
		sought.actor = (*site)->actor;
		sought.kind = (*site)->kind;
		device = (*site)->account->device;
	}
	code_name(coder, &sought.actor.call);
	if (sought.actor.call) {
		code_stack(coder, &sought.actor.stack);
		code_kind(coder, &sought.kind);
		CODE(coder, device);
	}
	if (coder->is_reading)
		*site = sought.actor.call ? holdings_find_site(&coder->estate->holdings,
							       sought.actor, sought.kind, device)
					  : NULL;
}
