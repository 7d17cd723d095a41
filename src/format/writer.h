/* Writes events to a recording. Short of space it stops, counts what is lost, and says so there. */
#ifndef CULENS_FORMAT_WRITER_H
#define CULENS_FORMAT_WRITER_H

#include "base/error.h"
#include "format/record.h"

/* As min_free: 1% of the file system, up to 256 MiB. */
#define WRITER_DEFAULT_MIN_FREE UINT64_MAX

struct writer;

/* A regular file that is in the way is kept as PATH.old. */
int writer_create(const char *path, uint64_t min_free, struct writer **out, struct error *err);
void writer_add(struct writer *writer, const struct event *events, size_t count);
void writer_flush(struct writer *writer);

/* Why writing stopped, or NULL if it has not; and how many calls that has cost. */
const char *writer_stopped(const struct writer *writer, uint64_t *lost_calls);

/* Writes what is left. Call it once, after the last event. */
void writer_finish(struct writer *writer);

/* Removes the file, and puts back the one that was in the way. */
void writer_withdraw(struct writer *writer);
void writer_destroy(struct writer *writer);

#endif
