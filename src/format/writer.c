#include "format/writer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "format/chunk.h"
#include "format/output.h"
#include "format/tables.h"

#define CHUNK_TARGET_SIZE (256 * KIB)
/* Of the records that are held back for the trailer. */
#define TRAILER_MAX_SIZE (256 * KIB)

/* Left under max_size for the trailer, and for the file system's rounding. */
#define RESERVE (64 * KIB)

struct writer {
	struct output output;
	uint64_t max_size;
	struct text preamble; /* The file's header, and its tables. */
	struct chunk chunk;
	struct packer packer;

	struct output successor;
	bool is_carrying;      /* Chunks go to the successor alone. */
	struct error obstacle; /* Why the last successor came to nothing; or empty. */
	uint64_t carry_at;     /* The size of the file at which the next is due. */
	uint64_t horizon_ns, next_horizon_ns;

	uint64_t latest_ns;
	struct error stop; /* Empty while all is well. */
	uint64_t lost_calls;
};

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

/* The trailer may use the space that was kept free. */
static void write_trailing(struct writer *writer, struct chunk *chunk)
{
	struct text *packed = &writer->packer.packed;
	struct error ignored;

	packer_add(&writer->packer, CHUNK_RECORDS, chunk);
	if (writer->output.size + packed->length <= writer->max_size)
		output_write(&writer->output, packed, &ignored);
	packed->length = 0;
}

static void write_stop(struct writer *writer)
{
	union record_buffer buffer = {.record.kind = RECORD_STOPPED};
	struct chunk chunk = {0};
	struct text payload = {0};

	text_append(&payload, &writer->lost_calls, sizeof(writer->lost_calls));
	text_add(&payload, writer->stop.message);
	record_set_text(&buffer, payload.bytes, payload.length);
	chunk_put(&chunk, &(struct event){&buffer.record, writer->latest_ns, 0, 0}, 1);
	write_trailing(writer, &chunk);
	text_free(&payload);
	chunk_free(&chunk);
}

static void stop(struct writer *writer)
{
	struct chunk unwritten = writer->chunk;
	struct chunk_cursor cursor = chunk_cursor(unwritten.body.bytes, unwritten.body.length,
						  unwritten.times.bytes, unwritten.times.length);

	output_discard(&writer->successor);
	writer->chunk = (struct chunk){0};
	while (chunk_next(&cursor))
		add_while_stopped(writer, &cursor.event);
	chunk_free(&unwritten);
	write_stop(writer);
}

/* Leaves the bytes as they are, for the other file. */
static int append(struct output *output, struct text bytes, struct error *err)
{
	int rc = output_check_space(output, bytes.length, err);

	return rc < 0 ? rc : output_write(output, &bytes, err);
}

static bool has_successor(const struct writer *writer)
{
	return writer->successor.fd >= 0;
}

static uint64_t size_with(const struct writer *writer, uint64_t more)
{
	return writer->output.size + writer->successor.size + more + RESERVE;
}

/* A carry that left less than a sixteenth for calls would be written again and again. */
static void write_carried(struct writer *writer, struct text bytes)
{
	if (!has_successor(writer))
		return;
	if (size_with(writer, bytes.length) > writer->max_size - writer->max_size / 16)
		error_explain(&writer->obstacle, EFBIG,
			      "what has to outlast the old calls needs a larger one");
	if (writer->obstacle.message[0] || append(&writer->successor, bytes, &writer->obstacle) < 0)
		output_discard(&writer->successor);
}

static int write_to_both(struct writer *writer, struct text bytes)
{
	int rc;

	if (has_successor(writer) && size_with(writer, 2 * bytes.length) > writer->max_size) {
		if (output_replace(&writer->output, &writer->successor, &writer->obstacle) == 0) {
			writer->horizon_ns = writer->next_horizon_ns;
			writer->carry_at = writer->max_size / 3;
		} else {
			writer->carry_at = UINT64_MAX;
		}
		output_discard(&writer->successor);
	}
	if (size_with(writer, bytes.length) > writer->max_size)
		return error_explain(&writer->stop, EFBIG, "the file reached --max-size%s%.900s",
				     writer->obstacle.message[0] ? ", and " : "",
				     writer->obstacle.message);
	rc = append(&writer->output, bytes, &writer->stop);
	if (rc == 0 && has_successor(writer) &&
	    append(&writer->successor, bytes, &writer->obstacle) < 0)
		output_discard(&writer->successor);
	return rc;
}

void writer_flush(struct writer *writer)
{
	struct text bytes;

	if (writer->stop.message[0] || !writer->chunk.body.length)
		return;
	packer_add(&writer->packer, CHUNK_RECORDS, &writer->chunk);
	bytes = writer->packer.packed;
	writer->packer.packed.length = 0;
	if (writer->is_carrying)
		write_carried(writer, bytes);
	if (!writer->is_carrying && write_to_both(writer, bytes) < 0)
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

bool writer_wants_carry(const struct writer *writer)
{
	return writer->output.size >= writer->carry_at && !has_successor(writer) &&
	       !writer->stop.message[0];
}

static void seal(struct file_header *header)
{
	header->check = file_checksum(header, offsetof(struct file_header, check));
}

bool writer_begin_carry(struct writer *writer, uint64_t horizon_ns)
{
	struct file_header *header = (struct file_header *)writer->preamble.bytes;

	writer_flush(writer);
	if (writer->stop.message[0])
		return false;
	/* If this one fails, the program may yet free its blocks, or the disk gain room. */
	writer->carry_at = writer->output.size + writer->max_size / 8;
	writer->obstacle.message[0] = '\0';
	if (output_open_successor(&writer->output, &writer->successor, &writer->obstacle) < 0) {
		output_discard(&writer->successor);
		return false;
	}
	writer->is_carrying = true;
	writer->next_horizon_ns = horizon_ns;
	header->features |= FEATURE_TRIMMED;
	seal(header);
	write_carried(writer, writer->preamble);
	return true;
}

void writer_end_carry(struct writer *writer)
{
	writer_flush(writer);
	writer->is_carrying = false;
}

uint64_t writer_horizon_ns(const struct writer *writer)
{
	return writer->horizon_ns;
}

void writer_finish(struct writer *writer)
{
	writer_flush(writer);
	if (!writer->stop.message[0])
		return;
	write_stop(writer);
	write_trailing(writer, &writer->chunk);
}

static void begin(struct writer *writer, const struct api_tables *api)
{
	struct file_header header = {
		FILE_MAGIC, FILE_VERSION, sizeof(header), 0, clock_ns(CLOCK_REALTIME), 0, 0};
	struct text *packed = &writer->packer.packed;
	struct chunk tables = {0};

	tables_pack(api, &tables.body);
	header.tables_sum = file_checksum(tables.body.bytes, tables.body.length);
	seal(&header);
	text_append(packed, &header, sizeof(header));
	text_append(&writer->preamble, &header, sizeof(header));
	if (output_write(&writer->output, packed, &writer->stop) == 0) {
		packer_add(&writer->packer, CHUNK_TABLES, &tables);
		text_append(&writer->preamble, packed->bytes, packed->length);
		output_write(&writer->output, packed, &writer->stop);
	}
	chunk_free(&tables);
}

int writer_create(const char *path, const struct api_tables *api, struct disk_limits limits,
		  struct writer **out, struct error *err)
{
	struct writer *writer = memory_zeroed(1, sizeof(*writer));
	int rc = output_open(&writer->output, path, limits.min_free, err);

	writer->successor.fd = -1;
	if (rc < 0) {
		writer_destroy(writer);
		return rc;
	}
	writer->max_size = writer->output.regular && limits.max_size ? limits.max_size : UINT64_MAX;
	writer->carry_at = writer->max_size / 3;
	/* A disk that is full from the start is no reason not to run the program. */
	begin(writer, api);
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
	output_discard(&writer->successor);
	output_close(&writer->output);
	packer_free(&writer->packer);
	chunk_free(&writer->chunk);
	text_free(&writer->preamble);
	free(writer);
}
