/*
 * fuzzing_thin FOLDER RECORDING...
 * Makes a seed of each: a script of a few kilobytes, with the first and the last of each sort of
 * record, in the terms of the built-in tables.
 */
#include <stdio.h>

#include "base/hash.h"
#include "base/map.h"
#include "format/reader.h"
#include "fuzz/support/script.h"

#define OF_A_SORT 4
#define LAST_CALLS 24
#define OWN_FRAMES 4
#define MOST_READ 300000
#define LARGEST_RECORD (2 * KIB)
#define EVENTS_ROOM (12 * KIB)
#define ROOM (16 * KIB)

struct thinning {
	const struct api_tables *api;
	struct script all;
	struct map members; /* From the recording's rows to the built-in ones. */
	struct map wanted;  /* Each word of the records that are kept, since any may be a key. */
	bool *is_kept;
	size_t size;
};

static void pair_members(struct thinning *of, uint32_t theirs, uint32_t ours, uint32_t count)
{
	const struct api_tables *own = &api_builtin;

	for (uint32_t i = 0; i < count; i++) {
		const struct api_type *from = &of->api->types[of->api->members[theirs + i].type];
		const struct api_type *to = &own->types[own->members[ours + i].type];

		if (map_put(&of->members, theirs + i, 0, (void *)&own->members[ours + i]))
			continue;
		while (from->kind == to->kind &&
		       (to->kind == API_POINTER || to->kind == API_ARRAY)) {
			from = &of->api->types[from->target];
			to = &own->types[to->target];
		}
		if (from->kind == to->kind && (to->kind == API_STRUCT || to->kind == API_UNION))
			pair_members(of, from->first, to->first, LEAST(from->count, to->count));
	}
}

static void translate(struct thinning *of, struct script_entry *entry)
{
	const struct api_tables *own = &api_builtin;
	struct record *record = script_record(entry);
	const struct api_function *from = &of->api->functions[record->function], *to;
	int row = script_function(entry->function_name = script_name_of(of->api, record->function));

	if (row < 0 || record->kind != RECORD_CALL)
		return;
	to = &own->functions[row];
	pair_members(of, from->first_param, to->first_param,
		     LEAST(from->param_count, to->param_count));
	for (struct capture *capture = NULL;
	     (capture = script_next_capture(of->api, record, capture));) {
		const struct api_member *member = map_get(&of->members, capture->member, 0);

		if (member)
			capture->member =
				(member - own->members + own->member_count - to->first_param) %
				own->member_count;
	}
}

static bool names_function(const struct record *record)
{
	return record->kind == RECORD_CALL || record->kind == RECORD_OPEN ||
	       record->kind == RECORD_LINK || record->kind == RECORD_REFUSAL;
}

static void take(void *context, const struct event *event, size_t one)
{
	struct thinning *of = context;
	struct script_entry *entry;

	(void)one;
	if (record_size(event->record) > LARGEST_RECORD)
		return;
	entry = memory_zeroed(1, sizeof(*entry) + record_size(event->record));
	*entry = (struct script_entry){event->start_ns, event->duration_ns, event->image, 0};
	memcpy(script_record(entry), event->record, record_size(event->record));
	if (event->record->kind == RECORD_STACK) {
		script_record(entry)->words = LEAST(event->record->words, 2 + OWN_FRAMES);
		script_record(entry)->function = 0;
	}
	*list_push(&of->all.entries) = entry;
}

static void keep(struct thinning *of, size_t index, size_t room)
{
	const struct script_entry *entry = of->all.entries.items[index];
	const struct record *record = script_record(entry);

	if (of->is_kept[index] || of->size + script_entry_size(entry) > room)
		return;
	of->is_kept[index] = true;
	of->size += script_entry_size(entry);
	for (size_t word = 0; word < record->words; word++)
		map_put(&of->wanted, record->payload[word], 0, of);
}

static void keep_of_each_sort(struct thinning *of, size_t most, bool backwards)
{
	size_t count = of->all.entries.count;
	struct map sorts = {0};

	for (size_t n = 0; n < count; n++) {
		size_t i = backwards ? count - 1 - n : n;
		const struct record *record = script_record(of->all.entries.items[i]);
		bool failed = record->kind == RECORD_CALL && record->result;
		size_t *seen = map_get_or_add(&sorts, record->kind * 2 + failed, record->function,
					      sizeof(*seen));

		if (!record_is_definition(record) && (*seen)++ < most)
			keep(of, i, EVENTS_ROOM);
	}
	map_free(&sorts, free);
}

static void choose(struct thinning *of)
{
	/* Each may want those after it. */
	static const uint8_t definitions[] = {RECORD_LAYOUT, RECORD_NAME,  RECORD_LABEL,
					      RECORD_STACK,  RECORD_PLACE, RECORD_FRAME,
					      RECORD_OBJECT};
	struct script_entry **entries = of->all.entries.items;
	size_t count = of->all.entries.count;

	keep_of_each_sort(of, 1, false);
	for (size_t i = count, calls = 0; i-- && calls < LAST_CALLS;)
		if (script_record(entries[i])->kind == RECORD_CALL && ++calls)
			keep(of, i, EVENTS_ROOM);
	keep_of_each_sort(of, 1, true);
	keep_of_each_sort(of, OF_A_SORT, false);
	for (size_t kind = 0; kind < ARRAY_SIZE(definitions); kind++) {
		size_t room = of->size + (ROOM - of->size) / (kind < 4 ? 3 : 7 - kind);

		for (size_t i = count; i--;)
			if (script_record(entries[i])->kind == definitions[kind] &&
			    map_get(&of->wanted, script_record(entries[i])->payload[0], 0))
				keep(of, i, room);
	}
}

static int write_seed(struct thinning *of, const char *folder, const char *path)
{
	struct script seed = {.head.view = hash_string(0, basename(path)) % UINT16_MAX};
	static uint8_t bytes[sizeof(seed.head) + ROOM];
	struct text name = {0};
	size_t size;
	FILE *file;

	for (size_t i = 0; i < of->all.entries.count; i++) {
		struct script_entry *entry = of->all.entries.items[i];

		if (of->is_kept[i] && names_function(script_record(entry)))
			translate(of, entry);
		if (of->is_kept[i])
			*list_push(&seed.entries) = entry;
	}
	size = script_write(&seed, bytes, sizeof(bytes));
	free(seed.entries.items);
	text_format(&name, "%s/%s.script", folder, basename(path));
	file = fopen(text_string(&name), "we");
	text_free(&name);
	return !file || (fwrite(bytes, 1, size, file) != size) | fclose(file);
}

static int thin(const char *folder, const char *path)
{
	struct thinning of = {0};
	struct reader *reader;
	struct error err;
	int failed;

	if (reader_create(path, &reader, &err) < 0) {
		fprintf(stderr, "%s\n", err.message);
		return 1;
	}
	of.api = reader_tables(reader);
	while (of.all.entries.count < MOST_READ &&
	       reader_next(reader, (struct event_sink){take, &of}))
		;
	of.is_kept = memory_zeroed(of.all.entries.count, sizeof(bool));
	choose(&of);
	failed = write_seed(&of, folder, path);
	if (failed)
		perror(folder);
	free(of.is_kept);
	map_free(&of.members, NULL);
	map_free(&of.wanted, NULL);
	script_free(&of.all);
	reader_destroy(reader);
	return failed;
}

int main(int count, char **words)
{
	int failed = count < 3;

	for (int i = 2; i < count; i++)
		failed |= thin(words[1], words[i]);
	return failed;
}
