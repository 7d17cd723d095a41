/*
 * Puts the events of all threads in order. They wait here until a mark passes them, or until too
 * many wait, which may cost order and never an event. Marks go on after what they release, and
 * definitions at once.
 */
#ifndef CULENS_FORMAT_MERGE_H
#define CULENS_FORMAT_MERGE_H

#include "format/record.h"

struct merge;

struct merge *merge_create(struct event_sink out);

/* From now on events also wait for what these flags of a mark stand for. */
void merge_wait_for(struct merge *merge, int pending);

/*
 * Takes events by their start; but a resumed call by its end, since its OPEN has its start. The
 * device's work comes after its launch, and otherwise in no sure order.
 */
struct event_sink merge_sink(struct merge *merge);

/* Takes an event that is no mark, by a time of the caller's choice. */
void merge_add(struct merge *merge, const struct event *event, uint64_t when_ns);

/* Shows each event that waits, in the order in which they came. */
void merge_show(const struct merge *merge, struct event_sink to);

/* The bytes that wait. */
size_t merge_backlog(const struct merge *merge);

/* Gives out all that waits. */
void merge_finish(struct merge *merge);
void merge_destroy(struct merge *merge);

#endif
