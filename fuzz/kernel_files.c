/* Linux's files: a process's cgroups, and after a NUL the mounts; and its stat, under any name. */
#include <sys/prctl.h>
#include <unistd.h>

#include "fuzz/support/fuzz.h"
#include "recorder/cgroup.h"
#include "recorder/fate.h"
#include "recorder/proc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *first = fuzz_string(data, size);
	size_t rest = LEAST(strlen(first) + 1, size);
	const char *groups = fuzz_file(SLOT_INPUT, first, strlen(first));
	const char *mounts = fuzz_file(SLOT_SECOND_INPUT, data + rest, size - rest);
	struct outcome outcome;
	uint64_t number;

	fuzz_confine(true);
	REQUIRE(!cgroup_room_of(groups, mounts).limit);
	fuzz_confine(false);
	if (proc_number(first, "active_file ", &number))
		REQUIRE(strstr(first, "active_file "));
	/* The name is in the middle of that line, and may look like the fields that follow. */
	prctl(PR_SET_NAME, first);
	REQUIRE(fate_of(getpid(), -1, &outcome) == FATE_RUNNING);
	free(first);
	return 0;
}
