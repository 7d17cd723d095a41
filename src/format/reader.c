#include "format/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "format/file.h"
#include "format/shared_tables.h"

#define READ_SIZE (256 * KIB)
#define MAX_PROBLEMS 8

struct reader {
	char *path;
	int fd;
	bool growing;
	struct file_header header;
	struct api_tables *tables; /* NULL where the built-in ones stand in. */
	ZSTD_DCtx *decompressor;

	struct text input; /* A window on the file; `at` is the next byte, and lies at `offset`. */
	size_t at;
	uint64_t offset;
	int read_errno;

	struct chunk_header chunk;
	struct text unpacked;
	bool chunk_waits; /* It was read in the search for tables. */
	uint64_t chunk_offset;

	bool finished, torn, ended, skipped, outrun;
	struct error problems[MAX_PROBLEMS];
	size_t problem_count;
};

PRINTF_LIKE(2) static void add_problem(struct reader *reader, const char *pattern, ...)
{
	struct error *problem = &reader->problems[LEAST(reader->problem_count, MAX_PROBLEMS - 1)];
	va_list arguments;

	if (reader->problem_count == MAX_PROBLEMS) {
		error_explain(problem, EIO, "it is corrupt in more places, too");
		return;
	}
	reader->problem_count++;
	va_start(arguments, pattern);
	vsnprintf(problem->message, sizeof(problem->message), pattern, arguments);
	va_end(arguments);
}

static bool is_locked(int fd)
{
	return flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

/* Tries to have `size` bytes ahead in the window. Returns how many of them there are. */
static size_t look_ahead(struct reader *reader, size_t size)
{
	struct text *input = &reader->input;

	/* Only past the middle: else each bad header near the end would move all the rest. */
	if (input->length - reader->at < size && reader->at && reader->at >= input->length / 2) {
		input->length -= reader->at;
		memmove(input->bytes, input->bytes + reader->at, input->length);
		reader->at = 0;
	}
	while (input->length - reader->at < size && !reader->read_errno) {
		ssize_t got = read(reader->fd, text_room(input, READ_SIZE), READ_SIZE);

		if (got == 0)
			break;
		if (got > 0)
			input->length += got;
		else if (errno != EINTR)
			reader->read_errno = errno;
	}
	return LEAST(size, input->length - reader->at);
}

static void advance(struct reader *reader, size_t size)
{
	reader->at += size;
	reader->offset += size;
}

enum attempt {
	CHUNK_GOOD,
	CHUNK_BAD,
	CHUNK_SHORT,
};

static enum attempt try_chunk(struct reader *reader)
{
	struct chunk_header *chunk = &reader->chunk;
	size_t size, span;

	if (look_ahead(reader, sizeof(*chunk)) < sizeof(*chunk))
		return CHUNK_SHORT;
	memcpy(chunk, reader->input.bytes + reader->at, sizeof(*chunk));
	size = (size_t)chunk->body_size + chunk->times_size;
	span = sizeof(*chunk) + chunk->packed_size;
	if (memcmp(chunk->magic, CHUNK_MAGIC, sizeof(chunk->magic)) != 0 ||
	    chunk->check != file_checksum(chunk, offsetof(struct chunk_header, check)) ||
	    span > CHUNK_MAX_SIZE || size > CHUNK_MAX_SIZE)
		return CHUNK_BAD;
	if (look_ahead(reader, span) < span)
		return CHUNK_SHORT;
	if (ZSTD_decompressDCtx(reader->decompressor, text_room(&reader->unpacked, size), size,
				reader->input.bytes + reader->at + sizeof(*chunk),
				chunk->packed_size) != size)
		return CHUNK_BAD;
	reader->chunk_offset = reader->offset;
	advance(reader, span);
	return CHUNK_GOOD;
}

/* Unpacks the next chunk that is whole, searching byte by byte through whatever is not. */
static bool find_chunk(struct reader *reader)
{
	uint64_t from = reader->offset;
	enum attempt first = try_chunk(reader), attempt = first;

	while (attempt != CHUNK_GOOD && look_ahead(reader, 1)) {
		advance(reader, 1);
		attempt = try_chunk(reader);
	}
	if (attempt != CHUNK_GOOD && first == CHUNK_SHORT)
		reader->torn = reader->offset > from;
	else if (first != CHUNK_GOOD)
		add_problem(reader, "it is corrupt: skipped %" PRIu64 " bytes at offset %" PRIu64,
			    (attempt == CHUNK_GOOD ? reader->chunk_offset : reader->offset) - from,
			    from);
	return attempt == CHUNK_GOOD;
}

static void give_events(struct reader *reader, struct event_sink sink)
{
	const struct api_tables *api = reader_tables(reader);
	const char *body = reader->unpacked.bytes;
	struct chunk_cursor cursor =
		chunk_cursor(body, reader->chunk.body_size, body + reader->chunk.body_size,
			     reader->chunk.times_size);
	bool sound = true;

	while (chunk_next(&cursor)) {
		if (unlikely(!record_is_valid(api, cursor.event.record))) {
			sound = false;
			continue;
		}
		reader->finished |= cursor.event.record->kind == RECORD_FINISH;
		event_send(sink, &cursor.event);
	}
	if (!sound || cursor.body != cursor.body_end)
		add_problem(reader,
			    "it is corrupt: the chunk at offset %" PRIu64 " has bad records",
			    reader->chunk_offset);
}

/* Its name has gone to its successor, which is of the same run. */
static bool was_replaced(const struct reader *reader)
{
	struct stat mine, named;
	struct file_header header;
	bool was;
	int fd;

	if (stat(reader->path, &named) || !S_ISREG(named.st_mode) ||
	    (!fstat(reader->fd, &mine) && mine.st_ino == named.st_ino))
		return false;
	fd = open(reader->path, O_RDONLY | O_CLOEXEC);
	was = fd >= 0 && read(fd, &header, sizeof(header)) == sizeof(header) &&
	      header.started_ns == reader->header.started_ns;
	if (fd >= 0)
		close(fd);
	return was;
}

static void explain_end(struct reader *reader)
{
	reader->skipped = reader->problem_count;
	reader->outrun = !reader->finished && was_replaced(reader);
	if (reader->read_errno)
		add_problem(reader, "reading failed at offset %" PRIu64 ": %s", reader->offset,
			    strerror(reader->read_errno));
	else if (reader_is_growing(reader))
		add_problem(reader, "it is still being written");
	else if (reader->torn)
		add_problem(reader, "it is cut short: truncated in a chunk, at %" PRIu64 " bytes",
			    reader->offset);
	else if (!reader->finished)
		add_problem(reader,
			    "it is cut short: culens was killed, or the file was truncated");
}

/* A report keeps a reader for each of its files, for the tables. */
static void release_input(struct reader *reader)
{
	if (reader->fd >= 0)
		close(reader->fd);
	ZSTD_freeDCtx(reader->decompressor);
	text_free(&reader->input);
	text_free(&reader->unpacked);
	reader->fd = -1;
	reader->decompressor = NULL;
}

bool reader_next(struct reader *reader, struct event_sink sink)
{
	if (reader->ended)
		return false;
	if (!reader->chunk_waits && !find_chunk(reader)) {
		reader->ended = true;
		explain_end(reader);
		release_input(reader);
		return false;
	}
	reader->chunk_waits = false;
	if (reader->chunk.kind == CHUNK_RECORDS)
		give_events(reader, sink);
	return true;
}

/* A writer that is killed in the middle of a chunk gives up its lock, so that is then read too. */
bool reader_has_to_wait(struct reader *reader)
{
	struct chunk_header chunk;

	if (reader->ended || reader->chunk_waits || !reader->growing)
		return false;
	if (look_ahead(reader, sizeof(chunk)) == sizeof(chunk)) {
		size_t span;

		memcpy(&chunk, reader->input.bytes + reader->at, sizeof(chunk));
		span = sizeof(chunk) + chunk.packed_size;
		if (span > CHUNK_MAX_SIZE || look_ahead(reader, span) == span)
			return false;
	}
	reader->growing = is_locked(reader->fd);
	return reader->growing;
}

static int read_header(struct reader *reader, const char *path, struct error *err)
{
	struct file_header *header = &reader->header;
	size_t size = look_ahead(reader, sizeof(*header));

	if (reader->read_errno)
		return error_set(err, reader->read_errno, "cannot read '%s'", path);
	if (!size)
		return error_explain(err, EINVAL, "'%s' is empty: it holds no recording", path);
	memcpy(header, reader->input.bytes, size);
	if (memcmp(header->magic, FILE_MAGIC, LEAST(size, sizeof(header->magic))) != 0)
		return error_explain(err, EINVAL, "'%s' is not a culens recording", path);
	if (size < sizeof(*header))
		return error_explain(err, EINVAL, "'%s' is cut short: truncated in its header",
				     path);
	if (header->version > FILE_VERSION)
		return error_explain(
			err, ENOTSUP,
			"'%s' is from a newer culens (format version %u; this one reads "
			"up to %d): upgrade culens to read it",
			path, header->version, FILE_VERSION);
	if (header->check != file_checksum(header, offsetof(struct file_header, check))) {
		add_problem(reader, "it is corrupt: its header fails its check");
		header->started_ns = 0;
		header->header_size = sizeof(*header);
	} else if (header->features & ~FEATURE_TRIMMED) {
		return error_explain(err, ENOTSUP,
				     "'%s' uses features of a newer culens: upgrade to read it",
				     path);
	}
	advance(reader, look_ahead(reader, LEAST(header->header_size, READ_SIZE)));
	return 0;
}

/* Most files have these, and a folder of a thousand would else have as many copies. */
static const struct text *own_tables(void)
{
	static struct text packed;

	if (!packed.length)
		tables_pack(&api_builtin, &packed);
	return &packed;
}

static int read_tables(struct reader *reader, const char *path, struct error *err)
{
	const struct text *own = own_tables();
	bool found = find_chunk(reader);

	reader->chunk_waits = found && reader->chunk.kind != CHUNK_TABLES;
	if (found && !reader->chunk_waits) {
		if (reader->chunk.body_size == own->length &&
		    !memcmp(reader->unpacked.bytes, own->bytes, own->length))
			return 0;
		reader->tables =
			shared_tables_unpack(reader->unpacked.bytes, reader->chunk.body_size);
	}
	if (reader->tables)
		return 0;
	if (!found)
		return error_explain(err, EINVAL, "'%s' is %s before its first record", path,
				     reader->problem_count ? "corrupt" : "cut short: truncated");
	if (file_checksum(own->bytes, own->length) == reader->header.tables_sum)
		return 0;
	return error_explain(err, EINVAL,
			     "'%s' is corrupt: the tables that describe its calls are damaged; the "
			     "culens that wrote it can still read it",
			     path);
}

int reader_create(const char *path, struct reader **out, struct error *err)
{
	struct reader *reader = memory_zeroed(1, sizeof(*reader));
	int rc;

	reader->path = memory_string(path, strlen(path));
	reader->decompressor = memory_check(ZSTD_createDCtx());
	reader->fd = strcmp(path, "-") != 0 ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	if (reader->fd < 0) {
		rc = error_set(err, errno, "cannot open '%s'", path);
	} else {
		reader->growing = is_locked(reader->fd);
		rc = read_header(reader, path, err);
	}
	if (rc == 0)
		rc = read_tables(reader, path, err);
	if (rc < 0) {
		reader_destroy(reader);
		return rc;
	}
	*out = reader;
	return 0;
}

const struct api_tables *reader_tables(const struct reader *reader)
{
	return reader->tables ? reader->tables : &api_builtin;
}

int64_t reader_started_ns(const struct reader *reader)
{
	return reader->header.started_ns;
}

const char *reader_problem(const struct reader *reader, size_t index)
{
	return index < reader->problem_count ? reader->problems[index].message : NULL;
}

bool reader_skipped_any(const struct reader *reader)
{
	return reader->skipped;
}

bool reader_was_outrun(const struct reader *reader)
{
	return reader->outrun;
}

bool reader_is_growing(const struct reader *reader)
{
	return (reader->growing || reader->outrun) && !reader->finished;
}

void reader_destroy(struct reader *reader)
{
	if (!reader)
		return;
	release_input(reader);
	free(reader->path);
	shared_tables_release(reader->tables);
	free(reader);
}
