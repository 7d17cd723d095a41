/*
 * Writes the live log from a thread of its own, so that a pager or a stopped terminal cannot hold
 * up the recording. Its memory is bounded: when it is full, a writer waits for as long as the
 * reader keeps moving, and otherwise lines are left out and counted.
 */
#ifndef CULENS_CLI_LOG_QUEUE_H
#define CULENS_CLI_LOG_QUEUE_H

#include <stdbool.h>

#include "base/text.h"

struct log_queue;

struct log_queue *log_queue_create(int fd);

/* Takes whole lines. Its thread starts with the first, and has that caller's signal mask. */
struct text_sink log_queue_sink(struct log_queue *queue);

/* Whether a writer may soon have to wait. */
bool log_queue_is_filling(struct log_queue *queue);

/* From now on a writer waits however long it takes. */
void log_queue_be_patient(struct log_queue *queue);

/* Waits until all is written. Returns 0 or -errno. */
int log_queue_finish(struct log_queue *queue, uint64_t *lines_left_out);
void log_queue_destroy(struct log_queue *queue);

#endif
