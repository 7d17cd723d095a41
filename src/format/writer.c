#include "format/writer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/clock.h"
#include "format/file.h"
#include "format/output.h"
#include "format/tables.h"

#define CHUNK_TARGET_SIZE (256 * KIB)
#define BODY_LEVEL 1
/* Times are noise with few repeats, which are not worth the search. */
#define TIMES_LEVEL (-1000)
/* Of the records that are held back for the trailer. */
#define TRAILER_MAX_SIZE (256 * KIB)

/* A chunk being filled. Each starts afresh, so that it decodes without the others. */
struct chunk {
	struct text body, times;
	uint64_t previous_end;
	uint32_t image;
};

struct writer {
	struct output output;
	ZSTD_CCtx *compressor;
	struct chunk chunk;
	struct text packed;
	uint64_t latest_ns;
	struct error stop; /* Empty while all is well. */
	uint64_t lost_calls;
};

/* Most records are this small, and two moves that may overlap beat a call. */
static ALWAYS_INLINE char *copy_record(char *to, const void *record, size_t size)
{
	if (size < 32 || size > 64)
		return mempcpy(to, record, size);
	memcpy(to, record, 32);
	memcpy(to + size - 32, (const char *)record + size - 32, 32);
	return to + size;
}

/* Works on copies of the chunk's state: through the bytes that it writes, any field might change.
 */
static void chunk_put(struct chunk *chunk, const struct event *events, size_t count)
{
	uint64_t previous_end = chunk->previous_end;
	uint32_t image = chunk->image;
	size_t room = 0;
	uint8_t *times;
	char *body;

	for (size_t i = 0; i < count; i++)
		room += sizeof(struct record) + record_size(events[i].record);
	body = text_room(&chunk->body, room);
	times = (uint8_t *)text_room(&chunk->times, count * 2 * VARINT_MAX_SIZE);
	for (const struct event *event = events; event < events + count; event++) {
		size_t size = record_size(event->record);

		if (unlikely(event->image != image)) {
			image = event->image;
			body = mempcpy(
				body,
				&(struct record){.kind = RECORD_SOURCE, .result = (int32_t)image},
				sizeof(struct record));
		}
		body = copy_record(body, event->record, size);
		times = varint_put(times, zigzag(event->start_ns - previous_end));
		times = varint_put(times, event->duration_ns);
		previous_end = event->start_ns + event->duration_ns;
	}
	chunk->body.length = body - chunk->body.bytes;
	chunk->times.length = (char *)times - chunk->times.bytes;
	chunk->previous_end = previous_end;
	chunk->image = image;
}

static void chunk_clear(struct chunk *chunk)
{
	chunk->body.length = chunk->times.length = 0;
	chunk->previous_end = chunk->image = 0;
}

static void chunk_free(struct chunk *chunk)
{
	text_free(&chunk->body);
	text_free(&chunk->times);
}

static void pack_frame(struct writer *writer, struct text *from, int level)
{
	size_t bound = ZSTD_compressBound(from->length);
	size_t size;

	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, level);
	size = ZSTD_compress2(writer->compressor, text_room(&writer->packed, bound), bound,
			      text_string(from), from->length);
	/* With room for the bound, only memory can run out. */
	memory_check(ZSTD_isError(size) ? NULL : from);
	writer->packed.length += size;
}

static void pack_chunk(struct writer *writer, enum chunk_kind kind, struct chunk *chunk)
{
	struct chunk_header header = {CHUNK_MAGIC,	   kind, 0, chunk->body.length,
				      chunk->times.length, 0};
	size_t at = writer->packed.length;

	text_append(&writer->packed, &header, sizeof(header));
	pack_frame(writer, &chunk->body, BODY_LEVEL);
	pack_frame(writer, &chunk->times, TIMES_LEVEL);
	header.packed_size = writer->packed.length - at - sizeof(header);
	header.check = file_checksum(&header, offsetof(struct chunk_header, check));
	memcpy(writer->packed.bytes + at, &header, sizeof(header));
}

/* Once stopped, only the processes and their ends are kept, for the trailer. */
static void add_while_stopped(struct writer *writer, const struct event *event)
{
	static const uint32_t kept = 1 << RECORD_COMMAND | 1 << RECORD_PROCESS | 1 << RECORD_NOTE |
				     1 << RECORD_PROCESS_END;
	uint8_t kind = event->record->kind;

	writer->lost_calls += record_call_count(event->record);
	if (kind == RECORD_FINISH ||
	    (kind < 32 && kept >> kind & 1 && writer->chunk.body.length < TRAILER_MAX_SIZE))
		chunk_put(&writer->chunk, event, 1);
}

/* A small chunk of its own, which may use the space that was kept free. */
static void write_stop(struct writer *writer)
{
	union record_buffer buffer = {.record.kind = RECORD_STOPPED};
	struct chunk chunk = {0};
	struct text payload = {0};
	struct error ignored;

	text_append(&payload, &writer->lost_calls, sizeof(writer->lost_calls));
	text_add(&payload, writer->stop.message);
	record_set_text(&buffer, payload.bytes, payload.length);
	chunk_put(&chunk, &(struct event){&buffer.record, writer->latest_ns, 0, 0}, 1);
	pack_chunk(writer, CHUNK_RECORDS, &chunk);
	output_write(&writer->output, &writer->packed, &ignored);
	text_free(&payload);
	chunk_free(&chunk);
}

static void stop(struct writer *writer)
{
	struct chunk unwritten = writer->chunk;
	struct chunk_cursor cursor = chunk_cursor(unwritten.body.bytes, unwritten.body.length,
						  unwritten.times.bytes, unwritten.times.length);

	writer->chunk = (struct chunk){0};
	writer->packed.length = 0;
	while (chunk_next(&cursor))
		add_while_stopped(writer, &cursor.event);
	chunk_free(&unwritten);
	write_stop(writer);
}

void writer_flush(struct writer *writer)
{
	if (writer->stop.message[0] || !writer->chunk.body.length)
		return;
	pack_chunk(writer, CHUNK_RECORDS, &writer->chunk);
	if (output_check_space(&writer->output, writer->packed.length, &writer->stop) < 0 ||
	    output_write(&writer->output, &writer->packed, &writer->stop) < 0)
		stop(writer);
	else
		chunk_clear(&writer->chunk);
}

void writer_add(struct writer *writer, const struct event *events, size_t count)
{
	writer->latest_ns = MOST(writer->latest_ns, events[count - 1].start_ns);
	if (unlikely(writer->stop.message[0])) {
		for (size_t i = 0; i < count; i++)
			add_while_stopped(writer, &events[i]);
		return;
	}
	chunk_put(&writer->chunk, events, count);
	if (unlikely(writer->chunk.body.length >= CHUNK_TARGET_SIZE))
		writer_flush(writer);
}

const char *writer_stopped(const struct writer *writer, uint64_t *lost_calls)
{
	*lost_calls = writer->lost_calls;
	return writer->stop.message[0] ? writer->stop.message : NULL;
}

void writer_finish(struct writer *writer)
{
	struct error ignored;

	writer_flush(writer);
	if (!writer->stop.message[0])
		return;
	write_stop(writer);
	pack_chunk(writer, CHUNK_RECORDS, &writer->chunk);
	output_write(&writer->output, &writer->packed, &ignored);
}

static void begin(struct writer *writer)
{
	struct file_header header = {
		FILE_MAGIC, FILE_VERSION, sizeof(header), 0, clock_ns(CLOCK_REALTIME), 0, 0};
	struct chunk tables = {0};

	tables_pack(&api_builtin, &tables.body);
	header.tables_sum = file_checksum(tables.body.bytes, tables.body.length);
	header.check = file_checksum(&header, offsetof(struct file_header, check));
	text_append(&writer->packed, &header, sizeof(header));
	if (output_write(&writer->output, &writer->packed, &writer->stop) == 0) {
		pack_chunk(writer, CHUNK_TABLES, &tables);
		output_write(&writer->output, &writer->packed, &writer->stop);
	}
	chunk_free(&tables);
}

int writer_create(const char *path, uint64_t min_free, struct writer **out, struct error *err)
{
	struct writer *writer = memory_zeroed(1, sizeof(*writer));
	int rc = output_open(&writer->output, path, min_free, err);

	if (rc < 0) {
		writer_destroy(writer);
		return rc;
	}
	writer->compressor = memory_check(ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_minMatch, 7);
	/* A disk that is full from the start is no reason not to run the program. */
	begin(writer);
	*out = writer;
	return 0;
}

void writer_withdraw(struct writer *writer)
{
	output_withdraw(&writer->output);
}

void writer_destroy(struct writer *writer)
{
	if (!writer)
		return;
	output_close(&writer->output);
	ZSTD_freeCCtx(writer->compressor);
	chunk_free(&writer->chunk);
	text_free(&writer->packed);
	free(writer);
}
