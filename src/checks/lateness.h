/*
 * Whether a rank that has entered fewer collectives than others will never come, or only has not
 * yet. In a healthy job the counts differ at most moments. docs/clusters.md gives the thresholds.
 */
#ifndef CULENS_CHECKS_LATENESS_H
#define CULENS_CHECKS_LATENESS_H

#include "model/meetings.h"

enum lateness {
	LATE_NOT,
	LATE_SO_FAR,   /* Worth telling, but a healthy job may look so. */
	LATE_TOO_LONG, /* All has stood still for longer than it ever had. */
	LATE_FOR_GOOD, /* It has left, or a watchdog has given up on it. */
};

/* What those that are ahead have done. */
struct waiting {
	const struct attendee *longest;	     /* Who has waited longest. */
	const struct collective *collective; /* For which; or NULL. */
	const struct attendee *last;	     /* Who has waited until latest. */
	uint64_t waited_ns;
	/* When the longest entered that collective, and its latest one; when the last ceased. */
	struct instant since, still_since, until;
	uint64_t usual_pause_ns;
	bool gave_up, goes_on;
	bool may_go_on; /* Some have no recorded end. */
	bool timed_out; /* One failed from within a long call, as by a timer of its own. */
	bool got_past;	/* One has finished all its collectives. */
};

/* Of a meeting whose ranks have not all come as far. */
struct waiting wait_of(const struct meeting *meeting);
enum lateness lateness_of(const struct attendee *late, const struct waiting *wait);

/* Of one that in turn waits for the others: where both sides are blocked, neither can come. */
enum lateness lateness_in_a_cycle(const struct attendee *late, const struct waiting *wait);

/* A graph's collectives are seen only as it is captured, so counts then prove nothing by
 * themselves. */
bool meeting_may_mislead(const struct meeting *meeting);

/* The outermost call that it has been in for longest at its end, or NULL. */
const struct event *attendee_blocked_in(const struct attendee *attendee);

/* Its end, or its recording's. */
uint64_t attendee_until_ns(const struct attendee *attendee);

#endif
