/* The checks that run nothing: culens's own files, the system, and shared memory. */
#include <gnu/libc-version.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include "cli/doctor/doctor.h"
#include "cli/paths.h"
#include "probe/probe.h"
#include "recorder/folder.h"

#define REINSTALL "install culens again, and keep its bin and lib folders side by side"
/* Below this, the agent gives a thread less than a whole ring in the folder. */
#define ROOMY (32 * RING_SIZE)

static const char *const parts[] = {
	"libculens-agent.so", "libculens-agent-host.so", "cl-witness", PROBE_PART, PROBE_ECHO_PART,
};

static void judge_part(struct check *check, const char *name)
{
	bool is_program = !strstr(name, ".so");
	struct statvfs disk;
	struct error err;
	char *path;

	if (path_of_part(name, &path, &err) < 0) {
		text_format(&check->found, "; %s", err.message);
		check_fault(check, HEALTH_ERROR, "nothing can be recorded", REINSTALL);
		return;
	}
	if (!statvfs(path, &disk) && disk.f_flag & ST_NOEXEC) {
		text_format(&check->found, "; %s is on a noexec mount", path);
		check_fault(check, HEALTH_ERROR, "nothing can be recorded",
			    "install culens on another file system");
	} else if (access(path, is_program ? X_OK : R_OK)) {
		text_format(&check->found, "; %s may not be %s", path, is_program ? "run" : "read");
		check_fault(check, HEALTH_ERROR, "nothing can be recorded",
			    "give it the mode 755, or install culens again");
	}
	free(path);
}

void check_installation(struct doctor *doctor)
{
	struct check *check;
	struct error err;
	char *self;

	path_of_program(&self, &err);
	check = diagnosis_add(&doctor->diagnosis, "culens", CULENS_VERSION ", at %s",
			      self ? self : "an unknown place");
	text_add(&check->version, CULENS_VERSION);
	text_add(&check->path, self ? self : "");
	for (size_t i = 0; i < ARRAY_SIZE(parts) && check->health == HEALTH_OK; i++)
		judge_part(check, parts[i]);
	if (check->health != HEALTH_OK) {
		free(self);
		return;
	}
	doctor->self = self;
	path_of_part(PROBE_PART, &doctor->probe, &err);
	path_of_part(PROBE_ECHO_PART, &doctor->echo, &err);
}

void check_system(struct doctor *doctor)
{
	const char *glibc = gnu_get_libc_version();
	struct check *check = diagnosis_add(&doctor->diagnosis, "glibc", "%s", glibc);
	struct utsname system = {0};

	text_add(&check->version, glibc);
	if (strverscmp(glibc, "2.35") < 0)
		check_fault(
			check, HEALTH_NOTE,
			"a new stack takes the loader's lock, which can deadlock with a thread that waits inside dl_iterate_phdr",
			"none is needed unless a traced program hangs; glibc 2.35 takes no lock");
	uname(&system);
	check = diagnosis_add(&doctor->diagnosis, "kernel", "%s %s", system.sysname,
			      system.release);
	text_add(&check->version, system.release);
	if (access("/proc/self/maps", R_OK)) {
		text_add(&check->found, ", without /proc");
		check_fault(check, HEALTH_WARNING,
			    "processes and libraries may lack their names, and stacks their lines",
			    "mount /proc");
	} else if (strverscmp(system.release, "4.14") < 0) {
		check_fault(
			check, HEALTH_NOTE,
			"a child that is made by a raw clone, not by fork, is taken for its parent",
			"none is needed for programs that use fork; Linux 4.14 tells them apart");
	}
}

/* Whether agents can make their files outside the folder: see format/channel.h. */
static bool can_bypass(const struct folder *folder)
{
	int fd = memfd_create("culens", MFD_CLOEXEC);

	if (fd >= 0)
		close(fd);
	return fd >= 0 && folder->socket >= 0 && !access("/proc/self/fd", X_OK);
}

static void judge_folder(struct check *check, const struct folder *folder)
{
	static const char more_room[] =
		"clear or enlarge /dev/shm; for a container, `docker run --shm-size=1g`";
	struct statfs disk = {0};
	bool is_bypassed = !channel_is_roomy(folder->path) && can_bypass(folder);
	uint64_t room;

	statfs(folder->path, &disk);
	room = disk.f_blocks ? disk.f_bavail * disk.f_bsize : UINT64_MAX;
	if (disk.f_blocks) {
		text_add(&check->found, ", with ");
		text_rough_size(&check->found, (double)room);
		text_add(&check->found, " free");
	}
	if (is_bypassed)
		text_add(&check->found, "; threads' buffers are kept outside it");
	text_format(&check->found, "; mappings %s locks",
		    folder->mappings_hold_locks ? "hold" : "do not hold");
	if (!is_bypassed && room < 2 * RING_MIN_SIZE)
		check_fault(check, HEALTH_ERROR, "there is no room for a thread's calls",
			    more_room);
	else if (!is_bypassed && room < ROOMY)
		check_fault(check, HEALTH_WARNING,
			    "threads get small buffers, so they may wait or drop calls", more_room);
	else if (!is_bypassed && disk.f_type != TMPFS_MAGIC)
		check_fault(check, HEALTH_WARNING,
			    "calls pass through a disk's cache, which can slow the program",
			    "make /dev/shm writable, or give --tmpdir a folder on a tmpfs");
	else if (!folder->mappings_hold_locks)
		check_fault(check, HEALTH_NOTE,
			    "the end of a process in another pid namespace is not seen",
			    "none is needed; this is usual under gVisor");
}

void check_shared_memory(struct doctor *doctor)
{
	struct folder folder = {0};
	struct check *check;
	struct error err;

	if (folder_create(&folder, NULL, &err) < 0) {
		check_fault(diagnosis_add(&doctor->diagnosis, "shared memory", "%s", err.message),
			    HEALTH_ERROR, "nothing can be recorded",
			    "set TMPDIR to a folder that you can write to, and that has room");
		return;
	}
	check = diagnosis_add(&doctor->diagnosis, "shared memory", "%.*s",
			      (int)(strrchr(folder.path, '/') - folder.path), folder.path);
	text_add(&check->path, text_string(&check->found));
	judge_folder(check, &folder);
	folder_remove(&folder);
}
