/*
 * Replays, in order, the events that acquire, use or release anything. Threads race and addresses
 * are reused, so a release takes effect at its start, and an acquisition at its end.
 */
#ifndef CULENS_MODEL_LEDGER_H
#define CULENS_MODEL_LEDGER_H

#include <signal.h>

#include "model/blocks.h"

struct ledger;

/* The tables and the stacks must outlive it. */
struct ledger *ledger_create(const struct api_tables *api, const struct stacks *stacks,
			     uint64_t since_ns);

/* Before the first event. */
void ledger_observe(struct ledger *ledger, struct holdings_observer observer);
void ledger_want_span(struct ledger *ledger, struct span_names names);
void ledger_count_since(struct ledger *ledger, uint64_t since_ns);

/* How far any process has come through that span. */
enum span_stage ledger_span_stage(const struct ledger *ledger);

/* As blocks_visit_since, up to the recorder's last mark, and without the heap's mappings. */
void ledger_visit_since(struct ledger *ledger, uint32_t image, uint64_t ns,
			void (*visit)(void *context, const struct block *block), void *context);

/* Takes any event, in the order of the file; but an OPEN only once it is known never to return. */
void ledger_add(struct ledger *ledger, const struct event *event);

/* Takes an OPEN as it comes. */
void ledger_add_blocked(struct ledger *ledger, const struct event *event);

/* False for most calls, which a caller in a hurry can then keep to itself. */
static inline bool ledger_heeds_call(const struct api_tables *api, const struct record *call)
{
	const struct api_function *function = &api->functions[call->function];

	if (call->flags & RECORD_OWN)
		return false;
	return !(function->flags & API_QUERY) ||
	       (call->result ? api_result_failed(function, call->result)
			     : function->flags & API_POLL);
}

/* By a signal that a bug in the program raises. */
static inline bool ending_is_crash(enum ending ending, int status)
{
	return ending == ENDING_KILLED &&
	       (status == SIGABRT || status == SIGSEGV || status == SIGBUS);
}

/* After the last event, which was at `end_ns`. */
void ledger_finish(struct ledger *ledger, uint64_t end_ns);

/* Complete once the ledger is finished, and there for as long as it is. */
const struct holdings *ledger_holdings(struct ledger *ledger, uint32_t image);

/* For a carry: what has been replayed, and the events that have yet to be. */
struct estate *ledger_estate(struct ledger *ledger, uint32_t image);
void ledger_show_waiting(const struct ledger *ledger, struct event_sink to);

void ledger_destroy(struct ledger *ledger);

#endif
