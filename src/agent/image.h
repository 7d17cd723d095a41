/* This process's end of the channel. Nothing is made until the process first touches CUDA. */
#ifndef CULENS_AGENT_IMAGE_H
#define CULENS_AGENT_IMAGE_H

#include <pthread.h>

#include "agent/known.h"
#include "base/clock.h"
#include "format/channel.h"

/* A ring, with what its threads keep beside it. */
struct lane {
	struct ring *ring;
	struct kernel_cache *kernels;
	struct stack_cache *stacks;
	struct last_error *last_error; /* See cudnn_log.c. */
	struct evidence *evidence;
	struct known kernel_names; /* See gpu_records.c. */
	struct lane *next_free;
	uint64_t gave_up_at; /* One past the tail at which a wait for room last timed out. */
};

/* A fork wipes these pages, so that the child starts as a process that has not touched CUDA. */
struct image {
	/* Not 0 while attached, and different in every process of the recording. */
	_Alignas(CPU_PAGE) _Atomic uint32_t epoch;
	_Atomic bool failed;
	/* What else a call reads shares the epoch's line. The first three repeat settings. */
	bool all_calls, use_ticks, times_only;
	_Atomic uint32_t unloads;      /* See kernels_forget_all. */
	_Atomic uint32_t objects_gone; /* See stacks_forget_all. */
	void *_Atomic report_usage;    /* PyTorch's own: see tensors.c. */
	struct sampling {	       /* See sample.c. */
		_Atomic int64_t due_ns, last_ns, changed_ns;
		_Atomic uint64_t used;
	} sampling;
	_Atomic uint64_t injection_calls[MAX_INJECTIONS];
	pid_t pid;
	struct channel_image *shared;
	pthread_mutex_t lock;
	struct lane *free_lanes;
	uint32_t lane_count;
	struct lane lanes[CHANNEL_MAX_RINGS];
};

extern struct image image __attribute__((visibility("hidden")));

/* Valid once image_attach has succeeded. */
extern struct channel_control *image_control __attribute__((visibility("hidden")));
/* A copy, so that a stray write to the file, in any process, cannot make this one's calls fail. */
extern struct channel_settings image_settings __attribute__((visibility("hidden")));

/* Set while this thread is in one of the functions below, which call libc's allocator. */
extern _Thread_local bool image_is_busy
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* All of these keep errno. This one returns whether the process is being recorded. */
bool image_attach(void);

/* NULL if there is no room for another ring. */
struct lane *image_take_lane(void);
void image_return_lane(struct lane *lane);

/* Tells the recorder a fact, once however often it is told. */
void image_note(enum note_kind kind, const char *text);

/* True once in each process, given a variable that starts as 0: spares a repeated note its lock. */
static inline bool image_is_new_to(_Atomic uint32_t *seen_in)
{
	return atomic_exchange(seen_in, image.epoch) != image.epoch;
}

/* For _exit. Safe in a signal handler and after vfork. */
void image_note_exit(int status);

static ALWAYS_INLINE uint64_t image_now(bool fenced)
{
	if (likely(image.use_ticks))
		return fenced ? cpu_ticks_fenced() : cpu_ticks();
	return clock_ns(CLOCK_MONOTONIC);
}

#endif
