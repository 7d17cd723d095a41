#include "agent/forks.h"

#include <errno.h>

#include "agent/bindings.h"
#include "agent/objects.h"
#include "agent/python.h"
#include "agent/stacks.h"
#include "agent/thread.h"

/* torch::utils::is_device_in_bad_fork(c10::DeviceType) */
#define IS_IN_BAD_FORK "_ZN5torch5utils21is_device_in_bad_forkEN3c1010DeviceTypeE"
#define DEVICE_TYPE_CUDA 1
/* Its other callers only skip some work. */
#define RAISING_CALLER "_lazy_init"

typedef bool bad_fork_function(int8_t device_type);

bad_fork_function is_in_bad_fork __asm__(IS_IN_BAD_FORK) __attribute__((visibility("default")));

/* Unlike the image, this outlives a fork. */
static struct {
	_Atomic uint32_t epoch; /* Of the image that initialised CUDA; 0 if none has. */
	pid_t pid;
	uint64_t init_stack;
	uint64_t fork_stack; /* In a descendant: of the fork by which its line left that image. */
} origin;

/* Threads may fork at once, and a child is a copy of the one that made it. */
static _Thread_local uint64_t forking_stack __attribute__((tls_model("initial-exec")));

static void *_Atomic pytorch_function;

static bool is_origin(void)
{
	return origin.epoch && origin.epoch == image.epoch && origin.pid == getpid();
}

static void publish(enum fork_event event, uint64_t fork_stack, uint64_t refused_stack)
{
	struct record header = {.kind = RECORD_FORK, .function = event, .result = origin.pid};
	struct record_fork fork = {origin.init_stack, fork_stack, refused_stack};

	thread_publish_text(&header, image_now(false), &fork, sizeof(fork), NULL, 0);
}

static void before_fork(void)
{
	bool attached;

	forking_stack = origin.fork_stack;
	if (!is_origin())
		return;
	attached = thread_enter();
	if (thread_can_record()) {
		forking_stack = stacks_take(CPU_LINK());
		publish(FORK_MADE, forking_stack, 0);
	}
	thread_leave(attached);
}

static void after_fork_in_child(void)
{
	origin.fork_stack = forking_stack;
}

void forks_see_init(void)
{
	static _Atomic bool is_seen;
	int error = errno;

	if (!thread_can_record() || atomic_exchange(&is_seen, true))
		return;
	origin.init_stack = stacks_take(CPU_LINK());
	origin.pid = image.pid;
	origin.epoch = image.epoch;
	pthread_atfork(before_fork, NULL, after_fork_in_child);
	errno = error;
}

bool forks_descends_from_init(void)
{
	return origin.epoch && origin.epoch != image.epoch;
}

void forks_tell_descent(void)
{
	if (forks_descends_from_init())
		publish(FORK_INHERITED, origin.fork_stack, 0);
}

void forks_forget_library(void)
{
	pytorch_function = NULL;
}

static bool is_about_to_raise(void)
{
	struct python_source source;
	struct python_frame frame;

	if (!python_frames(&frame, 1))
		return false;
	python_describe(&frame, &source);
	return !strcmp(source.function, RAISING_CALLER);
}

static NEVER_INLINE void see_bad_fork(const struct cpu_link *caller)
{
	bool attached;

	if (!origin.epoch || !is_about_to_raise())
		return;
	attached = thread_enter();
	if (thread_can_record())
		publish(FORK_REFUSED, origin.fork_stack, stacks_take(caller));
	thread_leave(attached);
}

/* PyTorch refuses a forked child before it makes any CUDA call, and asks this first. */
bool is_in_bad_fork(int8_t device_type)
{
	bad_fork_function *next = (bad_fork_function *)relaxed_load(&pytorch_function);
	bool is_bad;

	if (unlikely(!next)) {
		bindings_in_use = true;
		next = (bad_fork_function *)objects_next_symbol(IS_IN_BAD_FORK);
		pytorch_function = (void *)next;
	}
	is_bad = next && next(device_type);
	if (unlikely(is_bad) && device_type == DEVICE_TYPE_CUDA)
		see_bad_fork(CPU_LINK());
	return is_bad;
}
