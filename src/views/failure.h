/* A launch, load or compilation that failed, as JSON for the hook. */
#ifndef CULENS_VIEWS_FAILURE_H
#define CULENS_VIEWS_FAILURE_H

#include "base/text.h"
#include "model/model.h"

struct failure_story {
	const char *action; /* "launch", "load" or "compile" */
	const struct call *call;
	const struct stack *stack;
	LIST(const struct record *) log;
	const struct catalog *over_limit; /* Or NULL. */
	int64_t began_ns;		  /* The recording, by CLOCK_MONOTONIC. */
	uint64_t skipped;		  /* Failures since the last story, which got none. */
};

/* One line. */
void failure_json(struct text *out, const struct api_tables *api,
		  const struct failure_story *story);

#endif
