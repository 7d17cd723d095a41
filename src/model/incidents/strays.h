/*
 * The work that a capturing thread gives the default stream, less what is only set-up and meant to
 * run once. A zeroed struct has none. Its functions take that thread's calls alone.
 */
#ifndef CULENS_MODEL_INCIDENTS_STRAYS_H
#define CULENS_MODEL_INCIDENTS_STRAYS_H

#include "model/incidents/branches.h"
#include "model/incidents/watcher.h"

#define MAX_STRAY_SITES 16

struct stray {
	struct submission first;
	enum job job;
	uint64_t count, last_ns;
	bool nested;
	const char *library_call; /* That it is nested in, once that is known. */
};

struct strays {
	struct stray sites[MAX_STRAY_SITES]; /* In order. */
	uint32_t count;
	bool has_more;
};

struct stray_watch {
	struct strays strays;
	const char *library_call; /* The latest, and its times. */
	struct range library_ns;
	uint64_t captured_ns, mode_changed_ns;
	uint64_t began_ns;
	bool has_allocated; /* For its own use, and not for a pool. */
	bool has_loaded_code;
};

/* A job that went to the default stream, and one that went into the capture. */
void strays_add(struct stray_watch *watch, const struct estate *estate,
		const struct seen_call *call);
void strays_note_captured(struct stray_watch *watch, const struct seen_call *call);

/* Any other call, and what it acquires outside the capture. */
void strays_note_acquisition(struct stray_watch *watch, const struct deed *deed);
void strays_note_call(struct stray_watch *watch, const struct seen_call *call);

#endif
