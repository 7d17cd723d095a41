/* Reads whatever is intact in a recording, and says what is not. */
#ifndef CULENS_FORMAT_READER_H
#define CULENS_FORMAT_READER_H

#include "base/error.h"
#include "format/record.h"

struct reader;

/* "-" is standard input. Fails, naming the cause, where nothing at all can be read. */
int reader_create(const char *path, struct reader **out, struct error *err);

/* These live as long as the reader. */
const struct api_tables *reader_tables(const struct reader *reader);
int64_t reader_started_ns(const struct reader *reader);

/* Gives the events of one more chunk, in the file's order. Returns false at the end. */
bool reader_next(struct reader *reader, struct event_sink sink);

/* To follow a file: whether its writer is still there, and has not finished another chunk. */
bool reader_has_to_wait(struct reader *reader);

/* Sentences about what was missing or damaged; NULL past the last. */
const char *reader_problem(const struct reader *reader, size_t index);

/* Whether anything is missing from the middle, and not just from the end. */
bool reader_skipped_any(const struct reader *reader);

/* At its end: whether the run goes on in a trimmed file, which now has its name. */
bool reader_was_outrun(const struct reader *reader);

/* Whether its writer was still there when it was opened, or has replaced it since. */
bool reader_is_growing(const struct reader *reader);

void reader_destroy(struct reader *reader);

#endif
