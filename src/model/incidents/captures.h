/* What an INCIDENT_CAPTURE_BROKEN and an INCIDENT_CAPTURE_MISSED know. */
#ifndef CULENS_MODEL_INCIDENTS_CAPTURES_H
#define CULENS_MODEL_INCIDENTS_CAPTURES_H

#include "model/incidents/branches.h"
#include "model/incidents/strays.h"

/* As in cuda.h. */
enum capture_mode {
	CAPTURE_GLOBAL,
	CAPTURE_THREAD_LOCAL,
	CAPTURE_RELAXED,
};

/* How a call that was refused stands to the capture. */
enum intrusion {
	INTRUSION_INSIDE = 1 << 0, /* It was handed a stream or an event of the capture's. */
	INTRUSION_SAME_THREAD = 1 << 1,
	INTRUSION_OTHER_THREAD = 1 << 2,
	INTRUSION_NO_CAPTURE = 1 << 3, /* It was to begin one. */
};

struct broken_capture {
	struct occasion began;
	enum capture_mode mode;
	enum intrusion intrusion;
	uint64_t jobs; /* Captured before that. */
	/* These have no call where there is none. */
	struct submission unjoined;
	struct occasion next_intrusion;
	/* Of the incident's count, those where it only told of a cause that was seen afterwards. */
	uint64_t withdrawn;
};

struct incomplete_capture {
	struct occasion began;
	uint64_t jobs;
	struct strays strays;
};

#endif
