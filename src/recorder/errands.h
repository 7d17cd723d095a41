/*
 * Work that can take seconds, such as reading debug information. It is done in order on a thread of
 * its own, so that the rings are drained meanwhile, and its results are records.
 */
#ifndef CULENS_RECORDER_ERRANDS_H
#define CULENS_RECORDER_ERRANDS_H

#include "base/text.h"
#include "format/record.h"

struct errands;

typedef void errand(void *question, struct text *answers);

struct errands *errands_create(void);

/* The errand gets a copy of the question. Signals must be blocked. */
void errands_add(struct errands *errands, errand *run, const void *question, size_t size);

/* Adds a record to the answers: its payload is what comes between these two. */
size_t answer_begin(struct text *answers, const struct record *header);
void answer_end(struct text *answers, size_t start);

/*
 * Waits up to `patience_ns` for all to be done, and sends the answers that are ready. Returns
 * whether more are to come.
 */
bool errands_send(struct errands *errands, struct event_sink sink, uint64_t now_ns,
		  int64_t patience_ns);

/* Finishes what is left first. */
void errands_destroy(struct errands *errands);

#endif
