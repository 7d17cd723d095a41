/* Turns a script into a recording. */
#include "format/tables.h"
#include "fuzz/support/excerpt.h"
#include "fuzz/support/script.h"

#define ZSTD_BLOCK (128 * KIB)

static void add_file_header(struct text *file)
{
	struct file_header header = {FILE_MAGIC, FILE_VERSION, .header_size = sizeof(header),
				     .started_ns = 1700000000 * SECOND};

	header.check = file_checksum(&header, offsetof(struct file_header, check));
	text_append(file, &header, sizeof(header));
}

/* RFC 8878: a frame with no stated size and a window of one block, then raw blocks. */
static void add_frame(struct text *file, const struct text *content)
{
	size_t at = 0;

	text_append(file, "\x28\xb5\x2f\xfd\x00\x38", 6);
	do {
		size_t size = LEAST(content->length - at, ZSTD_BLOCK);
		uint32_t header = size << 3 | (at + size == content->length);

		text_append(file, &header, 3);
		if (size)
			text_append(file, content->bytes + at, size);
		at += size;
	} while (at < content->length);
}

static void add_chunk(struct text *file, enum chunk_kind kind, const struct text *body,
		      const struct text *times)
{
	struct chunk_header header = {CHUNK_MAGIC, kind, .body_size = body->length,
				      .times_size = times->length};
	size_t start = file->length;

	text_append(file, &header, sizeof(header));
	add_frame(file, body);
	add_frame(file, times);
	header.packed_size = file->length - start - sizeof(header);
	header.check = file_checksum(&header, offsetof(struct chunk_header, check));
	memcpy(file->bytes + start, &header, sizeof(header));
}

static void renumber(struct excerpt *excerpt, struct script_entry *entry)
{
	const struct api_tables *api = &api_builtin;
	struct record *record = script_record(entry);
	int function = script_function(entry->function_name);
	uint32_t row, first;

	for (size_t word = 0; record->kind == RECORD_COUNTS && word < record->words; word += 2)
		if (record->payload[word] < api->function_count)
			record->payload[word] =
				excerpt_add_function(excerpt, record->payload[word]);
	if (function < 0)
		return;
	record->function = function;
	row = excerpt_add_function(excerpt, function);
	first = api->functions[function].first_param;
	for (struct capture *capture = NULL;
	     record->kind == RECORD_CALL && (capture = script_next_capture(api, record, capture));)
		if (capture->member < CAPTURE_FACTS)
			capture->member = excerpt_member(excerpt, (capture->member + first) %
									  api->member_count);
	record->function = row;
}

/* Every column is a uint32_t. Three tables in four hold what calls are decoded by. */
static void patch(struct excerpt *excerpt, const struct script_patch *with)
{
	struct text *rows = &excerpt->rows[with->table < 192 ? EXCERPT_FUNCTIONS + with->table % 3
							     : with->table % EXCERPT_TABLES];
	uint32_t *number;

	if (!rows->length || !with->change)
		return;
	number = (uint32_t *)rows->bytes + with->number % (rows->length / sizeof(*number));
	if (with->change % 3 == 0)
		*number = with->amount % 20;
	else if (with->change % 3 == 1)
		*number += with->amount % 9 - 4;
	else
		*number ^= 1U << with->amount % 32;
}

static void add_time(struct text *times, uint64_t value)
{
	uint8_t bytes[VARINT_MAX_SIZE];

	text_append(times, bytes, varint_put(bytes, value) - bytes);
}

struct chunk {
	struct text body, times;
	uint64_t end_ns;
};

static void add_events(void *context, const struct event *events, size_t count)
{
	struct chunk *chunk = context;

	for (const struct event *event = events; event < events + count; event++) {
		struct record source = {RECORD_SOURCE, .result = (int32_t)event->image};

		if (event->record->kind == RECORD_SOURCE)
			continue;
		text_append(&chunk->body, &source, sizeof(source));
		text_append(&chunk->body, event->record, record_size(event->record));
		add_time(&chunk->times, zigzag(event->start_ns - chunk->end_ns));
		add_time(&chunk->times, event->duration_ns);
		chunk->end_ns = event->start_ns + event->duration_ns;
	}
}

void script_send(const struct script *script, const struct api_tables *api, struct event_sink to)
{
	(void)api;
	for (size_t i = 0; i < script->entries.count; i++) {
		struct event event = script_event(script->entries.items[i]);

		event_send(to, &event);
	}
}

void script_play(const uint8_t *data, size_t size, bool patches, script_sender *send)
{
	struct script script = script_read(data, size);
	struct excerpt excerpt = excerpt_start();
	struct text file = {0}, packed = {0};
	struct chunk records = {0};
	struct api_tables tables;

	for (size_t i = 0; i < script.entries.count; i++)
		renumber(&excerpt, script.entries.items[i]);
	for (size_t i = 0; patches && i < ARRAY_SIZE(script.head.patches); i++)
		patch(&excerpt, &script.head.patches[i]);
	tables = excerpt_tables(&excerpt);
	tables_pack(&tables, &packed);
	send(&script, &tables, (struct event_sink){add_events, &records});
	add_file_header(&file);
	add_chunk(&file, CHUNK_TABLES, &packed, &(struct text){0});
	add_chunk(&file, CHUNK_RECORDS, &records.body, &records.times);
	fuzz_view(fuzz_file(SLOT_INPUT, file.bytes, file.length), script.head.view, !patches);
	text_free(&file);
	text_free(&packed);
	text_free(&records.body);
	text_free(&records.times);
	excerpt_free(&excerpt);
	script_free(&script);
}
