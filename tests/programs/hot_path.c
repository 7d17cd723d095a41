/*
 * Counts the allocations that are made during warm calls of every kind, by replacing the
 * allocator; and has the kernel kill the process for any system call but the few named below.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/programs/program.h"

static _Atomic long allocations;

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for its own allocator. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

void *malloc(size_t size)
{
	allocations++;
	return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	allocations++;
	return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	allocations++;
	return __libc_realloc(old, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
	allocations++;
	return __libc_memalign(alignment, size);
}

#define ALLOW(number)                                                                              \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),                                         \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static int forbid_system_calls(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(SYS_exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){ARRAY_SIZE(rules), rules});
}

static CUkernel kernel;
static CUevent event;

static void rounds(long count)
{
	CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, NULL, NULL, 0};
	uint64_t zero = 0;
	void *params[] = {&zero, &zero, &zero, &zero};
	CUdevice device;

	while (count--) {
		OK(cuCtxGetDevice(&device));
		OK(cuEventRecord(event, NULL));
		OK(cuEventQuery(event));
		OK(launch_one(kernel, NULL, params));
		OK(cuLaunchKernelEx(&config, kernel, params, NULL));
	}
}

static void warm_up(void)
{
	start_cuda();
	kernel = load_kernel(SAXPY);
	OK(cuEventCreate(&event, 0));
	rounds(1);
}

static void count_allocations(long count)
{
	long before;

	warm_up();
	before = allocations;
	rounds(count);
	printf("%ld in the warm-up, %ld after\n", before, allocations - before);
}

/* The count must be small enough for the ring not to fill. */
static void without_system_calls(long count)
{
	warm_up();
	if (forbid_system_calls())
		exit(77);
	rounds(count);
	syscall(SYS_exit_group, 0);
}

static const struct scenario scenarios[] = {
	{"allocations", count_allocations},
	{"system_calls", without_system_calls},
};

SCENARIO_MAIN(scenarios)
