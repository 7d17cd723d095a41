/* Samples a process's resident memory from outside, at no cost to it. */
#ifndef CULENS_RECORDER_RESIDENT_H
#define CULENS_RECORDER_RESIDENT_H

#include <sys/types.h>

#include "recorder/cgroup.h"
#include "recorder/outlet.h"

/* Zeroed, it has taken none yet. */
struct resident {
	uint64_t due_ns;
	struct record_sample sent;
	/* That takes many files to read, so in between it follows the process's own memory. */
	struct cgroup_room room;
	uint64_t room_due_ns, anonymous_then;
};

/* Sends a SAMPLE record if one is due, and differs from the last. */
void resident_sample(struct resident *resident, pid_t pid, uint32_t image, struct outlet *outlet,
		     uint64_t now_ns);

#endif
