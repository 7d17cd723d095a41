/*
 * A watcher follows one process, in the ledger's order, for one family of incidents. It leaves them
 * in the holdings, where its rule finds them. To add one, add a row in watch.c.
 */
#ifndef CULENS_MODEL_INCIDENTS_WATCHER_H
#define CULENS_MODEL_INCIDENTS_WATCHER_H

#include "model/estate.h"
#include "model/meaning.h"

/* A call that has returned. All that it points to is borrowed, but for names and stacks. */
struct seen_call {
	const struct api_tables *api;
	const struct event *event;
	const struct meaning *meaning;
	struct occasion at;
	const char *result; /* NULL for a success. */
	bool is_explained;  /* As a bad free. */

	/* Where its meaning has a job. */
	uint64_t stream;	      /* As a deed has it. */
	uint64_t capture;	      /* The stream that began the capture which took it, or 0. */
	uint64_t launched;	      /* A kernel's handle, or an executable graph's. */
	const struct capture *params; /* Or NULL. */

	struct values *scratch;
};

/* Decodes them, which is slow. They last until the next call is decoded. */
static inline const struct value *seen_arguments(const struct seen_call *call)
{
	values_decode(call->scratch, call->api, call->event->record);
	return call->scratch->nodes;
}

/* Any function may be NULL. Each gets the watcher's state, which starts zeroed. */
struct watcher {
	size_t size;
	/* A launch, a copy or a memset has succeeded. */
	void (*job)(void *state, struct estate *estate, const struct seen_call *call);
	/* An effect of a call that has succeeded, once the estate has taken it in. */
	void (*deed)(void *state, struct estate *estate, const struct deed *deed,
		     const struct seen_call *call);
	/* A call that is no job has succeeded while some stream is being captured. */
	void (*amid_capture)(void *state, struct estate *estate, const struct seen_call *call);
	/*
	 * A call has failed, and no watcher before has claimed it. Returns the incident that it is
	 * or follows from, by way of the two functions below; or NULL. An injected failure goes to
	 * the watcher of failed calls alone.
	 */
	struct incident *(*claim)(void *state, struct estate *estate, const struct seen_call *call);
	/* Any call has failed. `incident` is the one that it was claimed for, or NULL. */
	void (*failure)(void *state, struct estate *estate, const struct seen_call *call,
			const struct incident *incident);
	/* The process is over, and its estate still whole. Frees what the state owns. */
	void (*close)(void *state, struct estate *estate);
};

/* As incidents_add, and a new one gets the call's result, log and the like. */
struct incident *incident_of_call(struct estate *estate, enum incident_kind kind,
				  const struct seen_call *call, uint64_t cause);

/*
 * All that a finding says must be of one time. Makes that this call's, whose figures the watcher
 * must then take; but returns false once a time has made a library's call fail, which stays.
 */
bool incident_tell_of(struct incident *incident, const struct seen_call *call);

static inline struct incident *incident_follower(struct incident *incident)
{
	incident->followers++;
	return incident;
}

/* Whether the call's result matches one of these globs, each of which ends with a NUL. */
bool seen_result_is(const struct seen_call *call, const char *globs);

/* What a handle means now, for as long as the holdings last; or NULL. */
const struct kernel *watch_kernel(struct estate *estate, uint64_t handle);

extern const struct watcher forks_watcher;
extern const struct watcher faults_watcher;
extern const struct watcher launches_watcher, shortages_watcher;
extern const struct watcher captures_watcher, autotuning_watcher;
extern const struct watcher failed_calls_watcher;

#endif
