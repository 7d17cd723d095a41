/* The layout of a recording: a header, then chunks. See docs/recording-format.md. */
#ifndef CULENS_FORMAT_FILE_H
#define CULENS_FORMAT_FILE_H

#include "format/record.h"

#define FILE_MAGIC "\211CULENS\n"
#define FILE_VERSION 1

/* Its first calls were let go, and it begins with what is carried forward from them. */
#define FEATURE_TRIMMED 1ULL

struct file_header {
	char magic[8];
	uint32_t version;
	uint32_t header_size;
	uint64_t features;   /* A reader must know every bit that is set. */
	int64_t started_ns;  /* Since 1970, UTC. */
	uint32_t tables_sum; /* Lets a reader use its own tables if the file's are damaged. */
	uint32_t check;
};

#define CHUNK_MAGIC "\211CHK"
#define CHUNK_MAX_SIZE (16 * MIB)

enum chunk_kind {
	CHUNK_TABLES = 1, /* Starts a segment. */
	CHUNK_RECORDS = 2,
};

/* Two zstd frames follow, each with its checksum: the body, and the times of its records. */
struct chunk_header {
	char magic[4];
	uint32_t kind;
	uint32_t packed_size;
	uint32_t body_size;
	uint32_t times_size;
	uint32_t check;
};

static_assert(sizeof(struct file_header) == 40 && offsetof(struct file_header, check) == 36, "");
static_assert(sizeof(struct chunk_header) == 24, "on disk");

/* FNV-1a. A header's check is this, over the bytes before it. */
static inline uint32_t file_checksum(const void *bytes, size_t size)
{
	uint32_t sum = 2166136261U;

	for (const uint8_t *byte = bytes; size--; byte++)
		sum = (sum ^ *byte) * 16777619U;
	return sum;
}

#define VARINT_MAX_SIZE 10

static inline uint8_t *varint_put(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}

/* Returns NULL if the number does not end before `end`. */
static inline const uint8_t *varint_get(const uint8_t *at, const uint8_t *end, uint64_t *value)
{
	*value = 0;
	for (int shift = 0; at < end && shift < 64; shift += 7) {
		*value |= (uint64_t)(*at & 0x7f) << shift;
		if (*at++ < 0x80)
			return at;
	}
	return NULL;
}

/* Small differences of either sign become small numbers. */
static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

/* Walks the records of a decompressed chunk. */
struct chunk_cursor {
	const char *body, *body_end;
	const uint8_t *times, *times_end;
	struct event event;
};

static inline struct chunk_cursor chunk_cursor(const char *body, size_t body_size,
					       const char *times, size_t times_size)
{
	const uint8_t *first = (const uint8_t *)times;

	return (struct chunk_cursor){body, body + body_size, first, first + times_size, {0}};
}

/* Moves to the next event. If there is none while body is short of body_end, the chunk is bad. */
static inline bool chunk_next(struct chunk_cursor *cursor)
{
	struct event *event = &cursor->event;

	while ((size_t)(cursor->body_end - cursor->body) >= sizeof(struct record)) {
		const struct record *record = (const void *)cursor->body;
		uint64_t gap;

		if (record_size(record) > (size_t)(cursor->body_end - cursor->body))
			return false;
		if (record->kind == RECORD_SOURCE) {
			event->image = record->result;
			cursor->body += record_size(record);
			continue;
		}
		cursor->times = varint_get(cursor->times, cursor->times_end, &gap);
		if (!cursor->times)
			return false;
		event->start_ns += event->duration_ns + unzigzag(gap);
		cursor->times = varint_get(cursor->times, cursor->times_end, &event->duration_ns);
		if (!cursor->times)
			return false;
		event->record = record;
		cursor->body += record_size(record);
		return true;
	}
	return false;
}

#endif
