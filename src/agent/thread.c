#include "agent/thread.h"

#include <errno.h>

#include "agent/forks.h"
#include "base/clock.h"

#define CALLS_BETWEEN_RETRIES 4096
#define FIRST_PAUSE (20 * MICROSECOND)
#define LONGEST_PAUSE MILLISECOND
#define PATIENCE SECOND
#define READ_TRIES 500

_Thread_local struct thread self __attribute__((tls_model("initial-exec")));

static pthread_key_t exit_key;
static bool have_exit_key;

static void detach(void)
{
	struct lane *lane = thread_is_current() ? self.lane : NULL;

	self.open = self.open_end;
	order_for_signals();
	/* Calls are still open if the thread was cancelled in one. */
	for (int depth = 0; lane && depth < RING_MAX_DEPTH; depth++) {
		struct ring_call *call = &lane->ring->calls[depth];

		if (relaxed_load(&call->token)) {
			thread_count_drop();
			call->token = 0;
		}
	}
	if (lane)
		image_return_lane(lane);
	self.lane = NULL;
	self.epoch = 0;
}

static void on_thread_exit(void *unused)
{
	(void)unused;
	if (thread_can_record())
		thread_publish_text(&(struct record){.kind = RECORD_THREAD_END}, image_now(false),
				    "", 0, "", 0);
	self.exiting = true;
	detach();
}

static void create_exit_key(void)
{
	have_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
}

void thread_detach_if_exiting(void)
{
	if (self.exiting)
		detach();
}

static void hold(struct lane *lane)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int error = errno;

	self.lane = lane;
	self.epoch = image.epoch;
	self.tid = syscall(SYS_gettid);
	memset(&self.fleeting, 0, sizeof(self.fleeting));
	ring_writer_init(&self.writer, lane->ring);
	for (int depth = 0; depth < RING_MAX_DEPTH; depth++)
		atomic_store_explicit(&lane->ring->calls[depth].tid, self.tid,
				      memory_order_release);
	pthread_once(&once, create_exit_key);
	if (have_exit_key && !self.exiting)
		pthread_setspecific(exit_key, &self);
	self.open = self.open_end = lane->ring->calls + RING_MAX_DEPTH;
	order_for_signals();
	self.open = lane->ring->calls;
	errno = error;
}

bool thread_attach(void)
{
	struct lane *lane;

	if (self.epoch && thread_is_current())
		return false;
	self.open = self.open_end;
	order_for_signals();
	self.lane = NULL;
	self.epoch = 0;
	if (!image_attach() || self.calls_until_retry-- > 0)
		return false;
	/* Meanwhile, this also keeps a signal handler from taking a second ring. */
	self.calls_until_retry = CALLS_BETWEEN_RETRIES;
	lane = image_take_lane();
	if (!lane)
		return false;
	hold(lane);
	forks_tell_descent();
	self.calls_until_retry = 0;
	return true;
}

/* The pauses are added up, not timed, so that a job that was suspended drops nothing. */
static bool wait_for_reader(size_t size)
{
	int64_t pause = FIRST_PAUSE;

	for (int64_t waited = 0; waited < PATIENCE && !image_control->closed; waited += pause) {
		channel_ring_doorbell(image_control);
		clock_sleep(pause);
		if (ring_make_room(&self.writer, size))
			return true;
		pause = LEAST(pause + pause / 4, LONGEST_PAUSE);
	}
	return false;
}

bool thread_wait_for_room(size_t size)
{
	_Atomic uint64_t *tail = &self.writer.ring->tail;
	int error = errno;
	bool found = ring_make_room(&self.writer, size);

	if (found || self.lane->gave_up_at == relaxed_load(tail) + 1)
		return found;
	found = wait_for_reader(size);
	if (!found)
		self.lane->gave_up_at = relaxed_load(tail) + 1;
	errno = error;
	return found;
}

void thread_wait_until_read(void)
{
	struct ring_call *open = self.open;
	int error = errno;

	if (!thread_can_record())
		return;
	thread_end_record(self.open_end);
	for (int tries = 0; tries < READ_TRIES && !image_control->closed &&
			    self.writer.ring->tail != relaxed_load(&self.writer.ring->head);
	     tries++) {
		channel_ring_doorbell(image_control);
		clock_sleep(LONGEST_PAUSE / 10);
	}
	thread_end_record(open);
	errno = error;
}

void thread_count_drop(void)
{
	if (self.lane && thread_is_current())
		atomic_fetch_add_explicit(&self.lane->ring->dropped, 1, memory_order_relaxed);
	else if (image.epoch)
		atomic_fetch_add_explicit(&image.shared->dropped, 1, memory_order_relaxed);
}

bool thread_publish_text(const struct record *header, uint64_t when, const void *bytes, size_t size,
			 const char *string, size_t length)
{
	struct ring_call *open = self.open;
	size_t words = (size + length) / 8 + (string != NULL);
	struct ring_record *out = thread_begin_record(sizeof(*out) + words * 8);

	if (out) {
		out->start = out->end = when;
		out->record = *header;
		out->record.words = words;
		out->record.tid = self.tid;
		out->record.payload[words - 1] = 0;
		memcpy(out->record.payload, bytes, size);
		if (string)
			memcpy((char *)out->record.payload + size, string, length);
		thread_publish(out);
	}
	thread_end_record(open);
	return out;
}
