/*
 * Writes events to a recording. Short of space it stops, counts what is lost, and says so there.
 *
 * To stay within a size it has a *successor*: a second file, which begins with a *carry* of all
 * that must outlast the calls so far, and then gets every chunk that the file gets. When the two
 * together reach that size, the successor takes the file's name. Nothing is ever copied or changed.
 */
#ifndef CULENS_FORMAT_WRITER_H
#define CULENS_FORMAT_WRITER_H

#include "base/error.h"
#include "format/record.h"

/* As min_free: 1% of the file system, up to 256 MiB. */
#define WRITER_DEFAULT_MIN_FREE UINT64_MAX

#define WRITER_DEFAULT_MAX_SIZE (1024 * MIB)
#define WRITER_LEAST_MAX_SIZE MIB

struct disk_limits {
	uint64_t min_free;
	uint64_t max_size; /* Or 0. A pipe or a device has none. */
};

struct writer;

/* A regular file that is in the way is kept as PATH.old. */
int writer_create(const char *path, const struct api_tables *api, struct disk_limits limits,
		  struct writer **out, struct error *err);
void writer_add(struct writer *writer, const struct event *events, size_t count);
void writer_flush(struct writer *writer);

/* It is time for a successor. Without one, writing stops at the size. */
bool writer_wants_carry(const struct writer *writer);

/* If the first succeeds, what is added between these two is the carry. */
bool writer_begin_carry(struct writer *writer, uint64_t horizon_ns);
void writer_end_carry(struct writer *writer);

/* That of the carry with which the file now begins; or 0. */
uint64_t writer_horizon_ns(const struct writer *writer);

/* Why writing stopped, or NULL if it has not; and how many calls that has cost. */
const char *writer_stopped(const struct writer *writer, uint64_t *lost_calls);

/* Writes what is left. Call it once, after the last event. */
void writer_finish(struct writer *writer);

/* Removes the file, and puts back the one that was in the way. */
void writer_withdraw(struct writer *writer);
void writer_destroy(struct writer *writer);

#endif
