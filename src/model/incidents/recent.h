/* A process's latest launches, with their parameters. A zeroed struct has none. */
#ifndef CULENS_MODEL_INCIDENTS_RECENT_H
#define CULENS_MODEL_INCIDENTS_RECENT_H

#include "model/incidents/progress.h"
#include "model/incidents/watcher.h"

/* Twice what the driver queues on a stream before a launch blocks. */
#define RECENT_LAUNCHES 2048

struct recent_launch {
	struct occasion at;
	struct stream_point end;
	uint64_t launched;
	uint64_t params_at;	/* From 1, among all bytes that were ever kept; or 0. */
	struct incident *stale; /* That it was handed freed memory; or NULL. */
	bool is_graph, nested, has_finished;
};

struct recent {
	LIST(struct recent_launch) launches;
	uint64_t count;		       /* So far. */
	struct stream_point forgotten; /* The end of the latest that made room for another. */
	struct text params;
	uint64_t params_end;
};

struct recent_launch *recent_add(struct recent *recent, const struct seen_call *call,
				 uint64_t context);

/* Those from recent_first up to `count` are there. */
static inline uint64_t recent_first(const struct recent *recent)
{
	return recent->count - recent->launches.count;
}

static inline struct recent_launch *recent_at(const struct recent *recent, uint64_t number)
{
	return &recent->launches.items[number % RECENT_LAUNCHES];
}

/* NULL where they were not recorded, or later ones have taken their place. */
const struct capture *recent_params(const struct recent *recent,
				    const struct recent_launch *launch);

/* Brings `has_finished` up to date. */
void recent_settle(struct recent *recent, const struct progress *progress);

/* Before the progress forgets that stream, and its handle comes to mean another. */
void recent_end_stream(struct recent *recent, const struct progress *progress, uint64_t stream);

void recent_free(struct recent *recent);

#endif
