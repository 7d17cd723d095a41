/* Where threads were when their process died by a signal, or when the recording ended. */
#ifndef CULENS_MODEL_LAST_THREADS_H
#define CULENS_MODEL_LAST_THREADS_H

#include "model/model.h"

struct last_thread {
	const struct process *process;
	uint32_t tid;
	uint64_t until_ns; /* The end of the process, or else of the recording. */
	uint64_t since_ns; /* When its outermost open call began, or else its last call ended. */
	/* By their starts. Those in flight are OPEN records. The model owns the records. */
	LIST(struct event) calls;
	const struct event *in_flight; /* The outermost, or NULL. */
};

struct last_threads {
	struct last_thread *items;
	size_t count, capacity;
};

/*
 * Of a finished model that kept holdings. Those of processes that died come first; then those in
 * a call, the longest first; then the others, the latest first.
 */
struct last_threads last_threads_of(const struct model *model);
void last_threads_free(struct last_threads *threads);

/* With its arguments, which borrow from both of the last two, and last until the next. */
struct call last_threads_decode(const struct model *model, const struct last_thread *thread,
				const struct event *event, struct values *values,
				struct process *names);

/* The function that the process was still polling at its end, or NULL. */
const char *last_threads_poll(const struct model *model, const struct last_thread *thread);

#endif
