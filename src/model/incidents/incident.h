/* Something that went wrong in a process, with all that only followed from it. */
#ifndef CULENS_MODEL_INCIDENTS_INCIDENT_H
#define CULENS_MODEL_INCIDENTS_INCIDENT_H

#include "base/text.h"
#include "model/stacks.h"

/* Who did something, on which thread and when. */
struct occasion {
	struct actor actor;
	/* For a stack with no Python frames, as in a backward pass: the process's latest with some.
	 */
	const struct stack *nearby;
	uint32_t tid;
	uint64_t ns;
};

enum incident_kind {
	INCIDENT_FAILED_CALL,
	INCIDENT_REFUSED_LAUNCH,
	INCIDENT_FAULT,
	INCIDENT_STALE_POINTER,
	INCIDENT_CAPTURE_BROKEN,
	INCIDENT_CAPTURE_MISSED,
	INCIDENT_FORK,
	INCIDENT_OUT_OF_MEMORY,
	INCIDENT_RETUNED,
	INCIDENT_EARLIER, /* See model/earlier.h. */
};

/* The first of `count` with one kind, one stack and one cause. */
struct incident {
	struct incident *next;
	enum incident_kind kind;
	struct occasion at;
	int device;
	uint64_t count, latest_ns;
	uint64_t settled;	  /* Of that count, those that an earlier finding stands for. */
	uint64_t launches_before; /* Successful ones in the process, up to its latest time. */

	/* These are NULL, empty or 0 where no call failed. */
	const char *result;
	struct text log; /* Lines, each ended by a NUL. */
	bool injected;
	bool was_retried; /* The same function has since given that thread what it asked for. */
	bool nested;	  /* In a library's call. */
	const char *surfaced_in; /* The outermost call that failed around it; and with what. */
	const char *surfaced_as;
	uint64_t surfaced_ns; /* When that call began. Only one around it takes its place. */
	uint64_t followers;   /* Other calls that failed because of it. */

	void *detail; /* Its watcher's. */
	void (*release_detail)(void *detail);
};

/* They outlast their process. A zeroed struct has none. */
struct incidents {
	struct incident *first, *last; /* In the order in which they began. */
	struct map by_key;
	uint64_t since_ns; /* Those before it are left out of reports, and so kept apart. */
	uint64_t launches; /* That succeeded. */
	LIST(struct kernel *) kernels;
	struct map unnamed_results;
};

/*
 * Counts one more with that kind, stack, call and `cause`, which is any number that tells causes
 * apart. A new one has a count of 1, and wants its detail.
 */
struct incident *incidents_add(struct incidents *incidents, enum incident_kind kind,
			       const struct occasion *at, uint64_t cause);

/* Returns the detail, zeroed. `release` frees what that owns, and may be NULL. */
void *incident_add_detail(struct incident *incident, size_t size, void (*release)(void *detail));

/* Its name, or else its number. */
const char *incidents_name_result(struct incidents *incidents, const struct api_tables *api,
				  const struct record *call);

void incidents_free(struct incidents *incidents);

#endif
