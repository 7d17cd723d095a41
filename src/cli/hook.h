/* Runs the command of --on-failure: one at a time, from a thread of its own, for a limited time. */
#ifndef CULENS_CLI_HOOK_H
#define CULENS_CLI_HOOK_H

#include "base/text.h"

#define HOOK_DEFAULT_TIMEOUT (30 * SECOND)

struct hook_options {
	const char *command; /* For the shell; or NULL. */
	uint64_t timeout_ns;
};

struct hook;

/* The options must outlive it. */
struct hook *hook_create(const struct hook_options *options);

/* Returns at once. If too many are waiting, this one is left out. Signals must be blocked. */
void hook_run(struct hook *hook, const struct text *input);

/* Gives all that is left one more timeout, and says how many never ran. */
void hook_finish(struct hook *hook);
void hook_destroy(struct hook *hook);

#endif
