/*
 * Puts the events of all threads in order of their start. A resumed call goes by its end, since
 * its OPEN record has taken its start. Events wait here until a mark passes them, or until too
 * many wait, which costs order and never an event.
 */
#ifndef CULENS_FORMAT_MERGE_H
#define CULENS_FORMAT_MERGE_H

#include "format/record.h"

struct merge;

struct merge *merge_create(struct event_sink out);

/* Where events go in. */
struct event_sink merge_sink(struct merge *merge);

/* Gives out all that waits. */
void merge_finish(struct merge *merge);
void merge_destroy(struct merge *merge);

#endif
