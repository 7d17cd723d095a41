/*
 * Watches a live run for launches, loads and compilations that fail, and tells the command of
 * --on-failure and the program's listeners. Nothing here ever waits for either.
 */
#ifndef CULENS_CLI_FAILURES_H
#define CULENS_CLI_FAILURES_H

#include "cli/hook.h"
#include "model/stacks.h"

struct failures;

/* `stacks` has every definition that the run has made so far. */
struct failures *failures_create(const struct hook_options *options, const struct stacks *stacks);
void failures_listen(struct failures *failures, const char *folder, int64_t began_ns);

/* All events, as the recorder sends them. Signals must be blocked. */
void failures_take(struct failures *failures, const struct event *events, size_t count);

/* Regularly, each time after the recorder has surveyed its rings. */
void failures_tend(struct failures *failures);

/* After the last event. */
void failures_finish(struct failures *failures);

/* Waits as hook_finish does, and says what was left out. */
void failures_wait(struct failures *failures);
void failures_destroy(struct failures *failures);

#endif
