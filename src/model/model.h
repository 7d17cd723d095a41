/*
 * Replays a recording's events. Its memory follows processes, live objects, distinct stacks and
 * distinct failures, never the number of calls. It needs events in the order of the file only; an
 * observer of calls needs them merged.
 */
#ifndef CULENS_MODEL_MODEL_H
#define CULENS_MODEL_MODEL_H

#include "base/arena.h"
#include "model/layouts.h"
#include "model/process.h"

#define MODEL_MAX_LOG_LINES 100

enum call_state {
	CALL_RETURNED,
	CALL_BLOCKED,	 /* So far. One of the other three follows. */
	CALL_VANISHED,	 /* It was blocked, and has returned without a record. */
	CALL_UNFINISHED, /* Its process, or the recording, ended first. */
};

struct call {
	const struct event *event;
	const struct api_function *function;
	const struct process *process;
	enum call_state state;
	const struct value *arguments;
	const struct stack *stack; /* Or NULL. */
};

/* Any of these may be NULL. All that they are given is borrowed. */
struct observer {
	void *context;
	void (*call)(void *context, const struct call *call);
	/* Every other event, after the model has taken it in. */
	void (*event)(void *context, const struct event *event, const struct process *process);
};

struct tally {
	uint64_t calls; /* Recorded, counted or unfinished. */
	uint64_t counted, failed;
	uint64_t time_ns;
};

struct failure {
	uint32_t function;
	int32_t result;
	uint64_t count, injected;
	uint64_t first_ns;
	int first_pid;
	const struct stack *first_stack;
};

struct open_call {
	const struct process *process;
	struct event event; /* Owns its record. */
};

/* A distinct text: a note, or a line of a log. */
struct remark {
	uint32_t library; /* Of a line. */
	int kind;
	char *text;
	uint64_t count;
};

struct remarks {
	LIST(struct remark) list;
	uint64_t left_out;
};

/* Empty: any. */
struct ids {
	uint64_t *items;
	size_t count, capacity;
};

static inline bool ids_admit(const struct ids *ids, uint64_t id)
{
	for (size_t i = 0; i < ids->count; i++)
		if (ids->items[i] == id)
			return true;
	return !ids->count;
}

/* The part of a recording that counts. Zeroed, it is all of it. */
struct scope {
	uint64_t since_ns;
	struct ids pids; /* Borrowed, as are the names. */
	struct span_names between;
};

struct model {
	const struct api_tables *api;
	struct observer observer;

	char *host;
	struct words command;
	int guest; /* Under `culens env`, the process that started the recorder; else 0. */
	struct words launch; /* The recorder's variables, and the rank that they tell. */
	struct rank rank;
	bool finished;
	enum ending ending;
	int status;
	uint64_t duration_ns;
	uint64_t horizon_ns; /* The calls up to this time were let go, for --max-size; or 0. */

	LIST(struct process *) processes;
	struct tally *tallies; /* By function. */
	LIST(struct failure *) failures;
	LIST(struct open_call) unfinished;
	struct remarks notes, log, library_log;
	struct remarks marks; /* Only where a span is asked for. */
	uint64_t own_calls;
	uint64_t dropped;   /* By the agents. */
	uint64_t unwritten; /* After the writer stopped. */
	char *stop_reason;

	struct stacks stacks;
	struct layouts layouts;
	struct ledger *ledger; /* Or NULL. */
	struct scope scope;
	struct map left_out; /* Images that are not in the scope. The values mean nothing. */

	uint32_t nccl;		     /* Its number as a library. */
	struct exchanges *exchanges; /* NULL until that is called. */
	LIST(struct open_call) open;
	struct map processes_by_image, failures_by_result;
	struct process *last_process;
	uint32_t last_image;
	struct values *values;
	struct {
		struct map names; /* By their hashes. */
		struct arena strings;
		struct map marks; /* The hashes of the first distinct names. The values mean
				     nothing. */
		bool moved_since; /* The scope was to start before the horizon. */
		bool lost_span;	  /* And so was the span between marks. */
	} carried;
};

struct model *model_create(const struct api_tables *api, struct observer observer);

/* Before the first event: each process is to have its holdings. */
void model_keep_holdings(struct model *model, struct scope scope);
struct event_sink model_sink(struct model *model);

/* Takes a call that has been counted, for its process's communicators alone. */
void model_take_if_of_nccl(struct model *model, const struct event *call);

/* Made on first mention, with no count. */
struct failure *model_failure(struct model *model, uint32_t function, int32_t result);

/* After the last event: what is still open is unfinished. */
void model_finish(struct model *model);
void model_destroy(struct model *model);

static inline bool call_failed(const struct call *call)
{
	return call->state == CALL_RETURNED &&
	       api_result_failed(call->function, call->event->record->result);
}

#endif
