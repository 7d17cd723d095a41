/* The verbose logs of one process's libraries: who turned each on, and what it wrote. */
#ifndef CULENS_MODEL_LOGS_H
#define CULENS_MODEL_LOGS_H

#include "base/memory.h"
#include "model/history.h"
#include "model/stacks.h"

#define VERBOSE_LOG_WINDOWS 256

struct verbose_log {
	const char *library; /* As in JSON. */
	/* A function, or variables; fit for a terminal. NULL where a parent process turned it on.
	 */
	char *how;
	const struct stack *stack;
	bool is_on;
	struct history volume; /* Of messages and their bytes, by time. */
	uint64_t consumer_ns;
	/* Of those messages whose composing could be timed. */
	uint64_t composing_ns, composed_bytes;
};

/* A zeroed struct is empty. The last of a library is the one that its messages count for. */
struct verbose_logs {
	LIST(struct verbose_log *) list;
};

/* These take a LOG_SWITCH record and a LOGGED record. */
void verbose_logs_switch(struct verbose_logs *logs, const struct api_tables *api,
			 const struct stacks *stacks, const struct event *event);
void verbose_logs_count(struct verbose_logs *logs, const struct api_tables *api,
			const struct event *event);

void verbose_logs_free(struct verbose_logs *logs);

#endif
