#include "agent/gpu_times.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/cupti_library.h"
#include "agent/gpu_records.h"
#include "agent/thread.h"
#include "base/globs.h"

#define FLUSH_PERIOD (100 * MILLISECOND)
#define LONGEST_FINISH (2 * SECOND)
#define RECALL_TRIES 100
#define MOST_CALLBACK_IDS 2048
#define LINKED_CALLS                                                                               \
	"cuLaunchKernel*\0cuLaunchCoop*\0cuLaunchGrid*\0cuGraphLaunch*\0cuMemcpy*\0cuMemset*\0"

enum phase {
	PHASE_WAITING, /* For cuInit, or for the window. */
	PHASE_ON,
	PHASE_DRAINING, /* The window has closed, and work that began in it may still run. */
	PHASE_OVER,
};

enum farewell {
	NOT_ASKED,
	ASKED,
	DONE,
};

static const enum cupti_kind kinds[] = {CUPTI_KERNEL, CUPTI_COPY, CUPTI_MEMSET, CUPTI_PEER_COPY};

/* The lock is around every change of phase, and every call of ours into CUPTI. */
static struct {
	_Atomic pid_t owner; /* 0 before cuInit. A child of the owner cannot use CUDA. */
	pthread_mutex_t lock;
	int cancel_state; /* That its holder had. */
	enum phase phase;
	void *subscriber;
	_Atomic bool is_claimed; /* By another profiler. */
	_Atomic bool has_flusher;
	_Atomic uint32_t farewell; /* A futex, both ways. */
} timing = {.lock = PTHREAD_MUTEX_INITIALIZER};

static uint64_t read_our_clock(void)
{
	return image_now(false);
}

/* A clock cannot be taken back, only replaced. This is the one that CUPTI starts with. */
static uint64_t read_default_clock(void)
{
	return clock_ns(CLOCK_REALTIME);
}

static void lock(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&timing.lock);
	timing.cancel_state = cancel_state;
	self.own_calls++;
}

static void unlock(void)
{
	int cancel_state = timing.cancel_state;

	self.own_calls--;
	pthread_mutex_unlock(&timing.lock);
	pthread_setcancelstate(cancel_state, NULL);
}

static void stop_new_work(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		cupti.cuptiActivityDisable(kinds[i]);
	cupti.cuptiUnsubscribe(timing.subscriber);
	timing.phase = PHASE_DRAINING;
}

/* Every buffer must come back: the next profiler would take it for one of its own, and free it. */
static void end(void)
{
	if (timing.phase == PHASE_ON)
		stop_new_work();
	for (int tries = 0; timing.phase == PHASE_DRAINING && tries < RECALL_TRIES; tries++) {
		cupti.cuptiActivityFlushAll(CUPTI_FLUSH_FORCED);
		if (!gpu_records_are_lent())
			break;
		clock_sleep(MILLISECOND);
	}
	if (timing.phase == PHASE_DRAINING) {
		gpu_records_end_period();
		cupti.cuptiActivityRegisterTimestampCallback(read_default_clock);
		gpu_records_tell(TIMING_OFF, 0, 0);
	}
	timing.phase = PHASE_OVER;
}

static void explain_refusal(int result)
{
	const char *reason = "an unknown error";
	char note[200];

	cupti.cuptiGetResultString(result, &reason);
	snprintf(note, sizeof(note), "there are only the host's times, since %s%.100s",
		 result == CUPTI_HAS_SUBSCRIBER ? "another tool has CUPTI: " : "CUPTI failed with ",
		 reason);
	image_note(NOTE_LIMIT, note);
}

static int enable(void)
{
	int result = cupti.cuptiActivityRegisterTimestampCallback(read_our_clock);

	if (!result)
		result =
			cupti.cuptiActivityRegisterCallbacks(gpu_records_lend, gpu_records_deliver);
	for (uint32_t id = 1; !result && id < MOST_CALLBACK_IDS; id++) {
		const char *name = NULL;

		if (!cupti.cuptiGetCallbackName(CUPTI_DOMAIN_DRIVER, id, &name) && name &&
		    globs_match(LINKED_CALLS, name))
			result = cupti.cuptiEnableCallback(1, timing.subscriber,
							   CUPTI_DOMAIN_DRIVER, id);
	}
	for (size_t i = 0; !result && i < ARRAY_SIZE(kinds); i++)
		result = cupti.cuptiActivityEnable(kinds[i]);
	return result;
}

static void begin(void)
{
	int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	bool can_begin;
	int result;

	/* A profiler may start in a constructor, and so want this lock while it has the loader's.
	 */
	unlock();
	can_begin = cupti_load();
	lock();
	can_begin &= timing.phase == PHASE_WAITING;
	timing.phase = PHASE_OVER;
	if (!can_begin)
		return;
	if (!gpu_records_prepare()) {
		image_note(NOTE_LIMIT, "there are only the host's times, for lack of memory");
		return;
	}
	result = cupti.cuptiSubscribe(&timing.subscriber, gpu_records_link, NULL);
	if (!result) {
		timing.phase = PHASE_ON;
		result = enable();
	}
	if (result) {
		explain_refusal(result);
		end();
	} else {
		/* Again, to come before the handlers of a CUPTI that was loaded since cuInit. */
		atexit(gpu_times_finish);
		gpu_records_tell(TIMING_ON, clock_ns(CLOCK_MONOTONIC) - began_ns, 0);
	}
}

/* Does what is due. Returns the time until more is, or 0 if nothing ever will be. */
static int64_t tend(void)
{
	int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	int64_t from_ns = image_settings.timed_from_ns, until_ns = image_settings.timed_until_ns;
	bool is_late = now_ns >= until_ns || image_control->closed;

	if (timing.phase == PHASE_WAITING && is_late)
		timing.phase = PHASE_OVER;
	if (timing.phase == PHASE_WAITING && now_ns < from_ns)
		return from_ns - now_ns;
	if (timing.phase == PHASE_WAITING) {
		begin();
	} else if (timing.phase != PHASE_OVER) {
		if (timing.phase == PHASE_ON && is_late)
			stop_new_work();
		cupti.cuptiActivityFlushAll(0);
		gpu_records_end_period();
	}
	if (timing.phase == PHASE_DRAINING && !gpu_records_are_lent())
		end();
	if (timing.phase == PHASE_ON)
		return LEAST(FLUSH_PERIOD, until_ns - now_ns);
	return timing.phase == PHASE_OVER ? 0 : FLUSH_PERIOD;
}

static void wait_while(enum farewell state, int64_t ns)
{
	struct timespec span = clock_span(ns);

	syscall(SYS_futex, &timing.farewell, FUTEX_WAIT_PRIVATE, state, &span, NULL, 0);
}

static void wake_all(void)
{
	syscall(SYS_futex, &timing.farewell, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* CUPTI's own periodic flush gives only buffers that are full. */
static void *flush_periodically(void *first_pause)
{
	pthread_setname_np(pthread_self(), "culens-flush");
	for (int64_t pause = (intptr_t)first_pause; pause;) {
		wait_while(NOT_ASKED, pause);
		lock();
		if (timing.farewell == ASKED)
			end();
		pause = tend();
		unlock();
	}
	timing.farewell = DONE;
	wake_all();
	return NULL;
}

static void start_flusher(int64_t first_pause)
{
	sigset_t all, before;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	timing.has_flusher =
		!pthread_create(&thread, NULL, flush_periodically, (void *)(intptr_t)first_pause);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (timing.has_flusher) {
		pthread_detach(thread);
		/* Before the driver's own handler, which cuInit has just registered. */
		atexit(gpu_times_finish);
	} else {
		image_note(NOTE_LIMIT, "there are only the host's times, for lack of a thread");
		end();
	}
}

static void give_way(void)
{
	if (timing.phase <= PHASE_ON && clock_ns(CLOCK_MONOTONIC) < image_settings.timed_until_ns)
		gpu_records_tell(TIMING_ASIDE, 0, 0);
	end();
}

void gpu_times_start(void)
{
	int error = errno;
	int64_t pause;

	if (!image.epoch || !image_settings.gpu_times ||
	    !atomic_compare_exchange_strong(&timing.owner, &(pid_t){0}, image.pid))
		return;
	lock();
	if (timing.is_claimed)
		give_way();
	pause = tend();
	if (pause)
		start_flusher(pause);
	unlock();
	errno = error;
}

void gpu_times_step_aside(void)
{
	int error = errno;

	/* CUPTI may call its own exports while it serves us. */
	if (self.own_calls)
		return;
	timing.is_claimed = true;
	if (timing.owner != getpid())
		return;
	lock();
	give_way();
	unlock();
	errno = error;
}

/* The flusher does the work, since this thread may have been interrupted inside CUPTI. */
void gpu_times_finish(void)
{
	int error = errno;
	int64_t deadline_ns;

	if (!timing.has_flusher || timing.owner != getpid())
		return;
	deadline_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_FINISH;
	atomic_compare_exchange_strong(&timing.farewell, &(uint32_t){NOT_ASKED}, ASKED);
	wake_all();
	for (int64_t left_ns = LONGEST_FINISH; timing.farewell != DONE && left_ns > 0;
	     left_ns = deadline_ns - clock_ns(CLOCK_MONOTONIC))
		wait_while(ASKED, left_ns);
	errno = error;
}
