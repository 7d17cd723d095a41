/*
 * The allocations and frees that are inside graphs. They happen at each launch, and not when they
 * are captured or added. A zeroed struct has none.
 */
#ifndef CULENS_MODEL_GRAPHS_H
#define CULENS_MODEL_GRAPHS_H

#include "model/deed.h"

/* Deeds that acquire or release, in order. */
struct plan {
	LIST(struct deed) deeds;
};

struct capture_state {
	uint64_t origin, into;
	/* A stream joins by waiting for an event that was recorded in it. Values mean nothing. */
	struct map members;
	struct plan plan;
};

struct graphs {
	LIST(struct capture_state *) captures;
	struct map plans; /* By graph or executable graph. */
};

/* Adds an acquisition or a release to its stream's capture. Returns false if there is none. */
bool graphs_capture(struct graphs *graphs, const struct deed *deed);

/* The stream that began the capture which this one is in, or 0. */
uint64_t graphs_capture_origin(const struct graphs *graphs, uint64_t stream);

/* Likewise for an event, by where it was last recorded. */
uint64_t graphs_event_origin(const struct graphs *graphs, uint64_t event);

/* Ends the stream's capture, failed or not. Returns whether the graph, if any, is a new one. */
bool graphs_end_capture(struct graphs *graphs, const struct deed *deed);

/* It leaves its capture, which is over if it began there. */
void graphs_forget_stream(struct graphs *graphs, uint64_t stream);

/* Takes any other of the actions on graphs, but a launch. */
void graphs_apply(struct graphs *graphs, const struct deed *deed);

/* Adds to the plan of a graph; or with 0 for that, of the capture that began on `origin`. */
void graphs_resume_deed(struct graphs *graphs, uint64_t graph, uint64_t origin,
			const struct deed *deed);

static inline const struct plan *graphs_plan(const struct graphs *graphs, uint64_t executable)
{
	return map_get(&graphs->plans, executable, 0);
}

void graphs_free(struct graphs *graphs);

#endif
