/* What --max-size carries forward: written from any records, then spoilt and read back. */
#include "checks/earlier.h"
#include "fuzz/support/script.h"
#include "model/carry/carry.h"

#define MOST_CHANGES 3

struct spoiler {
	struct event_sink to;
	unsigned seed; /* 0 spoils nothing. */
	unsigned one_in;
};

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	return script_mutate(data, size, room, seed, true);
}

static size_t below(struct spoiler *spoiler, size_t count)
{
	return count ? rand_r(&spoiler->seed) % count : 0;
}

/* Fields are varints, so one byte gives way to another whole number. */
static void change_number(struct spoiler *spoiler, struct text *fields)
{
	size_t at = below(spoiler, fields->length), size;
	uint64_t power = 1ULL << below(spoiler, 64);
	const uint64_t numbers[] = {0, below(spoiler, 8), power, power - 1, ~below(spoiler, 4)};
	uint8_t bytes[VARINT_MAX_SIZE];

	if (!fields->length)
		return;
	size = varint_put(bytes, numbers[below(spoiler, ARRAY_SIZE(numbers))]) - bytes;
	text_room(fields, size);
	memmove(fields->bytes + at + size, fields->bytes + at + 1, fields->length - at - 1);
	memcpy(fields->bytes + at, bytes, size);
	fields->length += size - 1;
}

static void spoil(void *context, const struct event *event, size_t one)
{
	struct spoiler *spoiler = context;
	struct event spoilt = *event;
	struct text fields = {0};
	struct record *record;

	if (event->record->kind != RECORD_CARRIED || !spoiler->seed ||
	    below(spoiler, spoiler->one_in)) {
		spoiler->to.take(spoiler->to.context, event, one);
		return;
	}
	text_append(&fields, event->record->payload, event->record->result);
	for (size_t left = below(spoiler, MOST_CHANGES + 1); left--;)
		change_number(spoiler, &fields);
	if (!below(spoiler, 8))
		fields.length = below(spoiler, fields.length);
	spoilt.record = record = memory_zeroed(1, sizeof(*record) + fields.length + 8);
	*record = *event->record;
	record->result = (int32_t)fields.length;
	record->words = (fields.length + 7) / 8;
	memcpy(record->payload, text_string(&fields), fields.length);
	/* It may also be lost, or come twice. */
	for (size_t left = below(spoiler, 4) ? 1 : 2 * below(spoiler, 2); left--;)
		event_send(spoiler->to, &spoilt);
	free(record);
	text_free(&fields);
}

static void trim(const struct script *script, const struct api_tables *api, struct event_sink to)
{
	const struct script_patch *patches = script->head.patches;
	struct spoiler spoiler = {to, patches[0].number, 2U << patches[1].amount % 5};
	struct event_sink carry = {spoil, &spoiler};
	struct model *model = model_create(api, (struct observer){0});
	size_t count = script->entries.count, cut = count - patches[2].number % (count + 1) / 2;
	struct standing standing = {0};

	model_keep_holdings(model, (struct scope){0});
	for (size_t i = 0; i < cut; i++) {
		struct event event = script_event(script->entries.items[i]);

		if (event.record->kind != RECORD_SOURCE && record_is_valid(api, event.record)) {
			standing_take(&standing, &event, 1);
			event_send(model_sink(model), &event);
		}
	}
	/* A script has few marks, so without this nearly all would still be waiting. */
	if (patches[3].change % 4 != 1)
		event_send(model_sink(model), &(struct event){&(struct record){.kind = RECORD_MARK},
							      model->duration_ns, 0, 0});
	carry_write(model, &standing, carry);
	carry_write_settled(model, patches[3].amount % 2, carry);
	for (size_t i = 0; i < model->processes.count; i++)
		earlier_write(model, model->processes.items[i], carry);
	for (size_t i = cut; i < count; i++) {
		struct event event = script_event(script->entries.items[i]);

		event_send(to, &event);
	}
	model_finish(model);
	model_destroy(model);
	standing_free(&standing);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	script_play(data, size, false, trim);
	return 0;
}
