/* How much more memory a process's control groups will let it have. */
#ifndef CULENS_RECORDER_CGROUP_H
#define CULENS_RECORDER_CGROUP_H

#include <stdint.h>

/* Bytes. With no limit, both are 0. */
struct cgroup_room {
	uint64_t limit;
	uint64_t available; /* Cache that the kernel would reclaim is not in use. */
};

/*
 * Of the group, among a process's own and those above it, that has the least left. `membership`
 * is the path of its /proc/PID/cgroup, and `mounts` that of our /proc/self/mountinfo.
 */
struct cgroup_room cgroup_room_of(const char *membership, const char *mounts);

#endif
