/*
 * A stand-in for CUPTI, with one subscriber, one clock and one pair of buffer callbacks. Each
 * stream does its work in turn, on paper: a kernel takes a microsecond for each block, and a copy
 * goes at 10 bytes a nanosecond, or 2 with pageable memory. A wait for the device sleeps until
 * then.
 */
#include <pthread.h>
#include <stdlib.h>

#include "agent/cupti_api.h"
#include "base/clock.h"
#include "standin/tool.h"

#define MOST_STREAMS 64
#define MOST_BUFFERS 4096
#define MOST_NAMES 16384
#define FIRST_STREAM 7
#define LATENCY (3 * MICROSECOND)
#define SHORTEST_COPY MICROSECOND
#define INVALID_PARAMETER 1
#define RECORD_SIZE 216
/* Such a kernel gets a time that makes no sense. */
#define GARBLED_BLOCKS 0x7ffffffe

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DECLARE(name, parameters) int name parameters;
CUPTI_FUNCTIONS(DECLARE)

static const char *const callback_names[] = {NULL, "cuCtxGetDevice", "cuLaunchKernel",
					     "cuMemcpyAsync", "cuMemsetD8Async"};
#define CALLBACK_OF(kind) ((kind) + 2)

const char culens_stand_in[] = "1";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	cupti_callback *callback;
	void *user;
	bool wants[ARRAY_SIZE(callback_names)];
	uint32_t kinds, correlation;
	cupti_clock *clock;
	int64_t first_ns;
	uint64_t first_reading;
	cupti_request *request;
	cupti_complete *complete;
	size_t dropped;

	struct stream {
		const void *handle;
		int64_t busy_until_ns;
	} streams[MOST_STREAMS];
	size_t stream_count;
	struct buffer {
		uint8_t *bytes;
		size_t size, used;
		int64_t done_ns;
	} buffers[MOST_BUFFERS];
	size_t buffer_count;
	char *names[MOST_NAMES];
} state;

static uint64_t real_time(void)
{
	return clock_ns(CLOCK_REALTIME);
}

static const char *keep_name(const char *name)
{
	size_t i = 0;

	while (state.names[i] && strcmp(state.names[i], name) != 0)
		if (++i == MOST_NAMES)
			abort();
	if (!state.names[i])
		state.names[i] = strdup(name);
	return state.names[i];
}

static struct stream *stream_of(const void *handle)
{
	size_t i = 0;

	while (i < state.stream_count && state.streams[i].handle != handle)
		i++;
	if (i == state.stream_count && i < MOST_STREAMS)
		state.streams[state.stream_count++].handle = handle;
	return &state.streams[i % MOST_STREAMS];
}

static void *add_record(int64_t done_ns)
{
	struct buffer *last = state.buffer_count ? &state.buffers[state.buffer_count - 1] : NULL;
	size_t most_records;

	if (!last || last->used + RECORD_SIZE > last->size) {
		struct buffer fresh = {0};

		if (state.request && state.buffer_count < MOST_BUFFERS)
			state.request(&fresh.bytes, &fresh.size, &most_records);
		state.dropped += !fresh.bytes;
		if (!fresh.bytes)
			return NULL;
		last = &state.buffers[state.buffer_count++];
		*last = fresh;
	}
	last->done_ns = MOST(last->done_ns, done_ns);
	last->used += RECORD_SIZE;
	return memset(last->bytes + last->used - RECORD_SIZE, 0, RECORD_SIZE);
}

static int64_t duration_of(const struct tool_work *work)
{
	bool is_pageable = work->from == MEMORY_PAGEABLE || work->to == MEMORY_PAGEABLE;

	if (work->kind == WORK_KERNEL)
		return work->blocks == GARBLED_BLOCKS ? 0 : work->blocks * MICROSECOND;
	return SHORTEST_COPY + (int64_t)work->bytes / (is_pageable ? 2 : 10);
}

static void note_work(const struct tool_work *work, uint32_t correlation)
{
	static const enum cupti_kind kinds[] = {CUPTI_KERNEL, CUPTI_COPY, CUPTI_MEMSET};
	struct stream *stream = stream_of(work->stream);
	int64_t soonest = clock_ns(CLOCK_MONOTONIC) + LATENCY;
	int64_t start = MOST(soonest, stream->busy_until_ns), end = start + duration_of(work);
	uint32_t id = FIRST_STREAM + (stream - state.streams), graph = work->graph != NULL;
	void *record = state.kinds >> kinds[work->kind] & 1 ? add_record(end) : NULL;

	stream->busy_until_ns = end;
	if (record && work->kind == WORK_KERNEL)
		*(struct cupti_kernel *)record =
			(struct cupti_kernel){CUPTI_KERNEL,
					      .start = work->blocks == GARBLED_BLOCKS ? 1 : start,
					      .end = end,
					      .device = work->device,
					      .stream = id,
					      .grid = {work->blocks, 1, 1},
					      .block = {work->threads, 1, 1},
					      .correlation = correlation,
					      .name = keep_name(work->name),
					      .graph = graph};
	else if (record)
		*(struct cupti_transfer *)record = (struct cupti_transfer){
			kinds[work->kind],
			.from = work->from,
			.to = work->to,
			.bytes = work->bytes,
			.start = start,
			.end = end,
			.device = work->device,
			.stream = id,
			.local = {correlation, .memory = work->to, .graph = graph}};
}

static void submit(const struct tool_work *work)
{
	static _Thread_local struct cupti_call call;
	uint32_t id = CALLBACK_OF(work->kind);
	cupti_callback *callback;

	pthread_mutex_lock(&lock);
	callback = state.wants[id] && !work->continues ? state.callback : NULL;
	if (!work->continues)
		call = (struct cupti_call){.function = callback_names[id],
					   .correlation = ++state.correlation};
	pthread_mutex_unlock(&lock);
	for (call.site = 0; callback && call.site < 2; call.site++)
		callback(state.user, CUPTI_DOMAIN_DRIVER, id, &call);
	pthread_mutex_lock(&lock);
	note_work(work, call.correlation);
	pthread_mutex_unlock(&lock);
}

static void wait_for_streams(void)
{
	int64_t until_ns = 0;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < state.stream_count; i++)
		until_ns = MOST(until_ns, state.streams[i].busy_until_ns);
	pthread_mutex_unlock(&lock);
	/* As the driver does, it spins; but for no longer than a sleep would be off by. */
	for (int64_t left_ns; (left_ns = until_ns - clock_ns(CLOCK_MONOTONIC)) > 0;)
		if (left_ns > MILLISECOND)
			clock_sleep(left_ns - MILLISECOND / 2);
}

static uint64_t *times_of(uint8_t *record)
{
	return *(uint32_t *)record == CUPTI_KERNEL ? &((struct cupti_kernel *)record)->start
						   : &((struct cupti_transfer *)record)->start;
}

/* Both clocks at one moment: the tightest of a few tries, since the thread may lose its core. */
static uint64_t read_both(int64_t *ns)
{
	int64_t tightest = INT64_MAX;
	uint64_t reading = 0;

	for (int tries = 0; tries < 4; tries++) {
		int64_t before = clock_ns(CLOCK_MONOTONIC);
		uint64_t between = state.clock();
		int64_t took = clock_ns(CLOCK_MONOTONIC) - before;

		if (took < tightest) {
			tightest = took;
			reading = between;
			*ns = before;
		}
	}
	return reading;
}

/* On a line through the first reading of the clock and this one, as the real one does. */
static void convert_times(const struct buffer *buffer)
{
	int64_t now_ns = 0;
	uint64_t reading = read_both(&now_ns);
	double slope =
		(double)(reading - state.first_reading) / (double)MOST(now_ns - state.first_ns, 1);

	for (size_t at = 0; at < buffer->used; at += RECORD_SIZE) {
		uint64_t *times = times_of(buffer->bytes + at);
		bool is_done = (int64_t)times[1] <= now_ns;

		for (int i = 0; i < 2; i++)
			times[i] = !is_done ? 0
					    : state.first_reading +
						      (int64_t)(slope * (double)((int64_t)times[i] -
										 state.first_ns));
	}
}

int cuptiActivityFlushAll(uint32_t flags)
{
	size_t kept = 0;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < state.buffer_count; i++) {
		struct buffer buffer = state.buffers[i];

		if (!flags && buffer.done_ns > clock_ns(CLOCK_MONOTONIC)) {
			state.buffers[kept++] = buffer;
			continue;
		}
		convert_times(&buffer);
		state.complete(NULL, 0, buffer.bytes, buffer.size, buffer.used);
	}
	state.buffer_count = kept;
	pthread_mutex_unlock(&lock);
	return 0;
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, const void **record)
{
	const uint8_t *next = *record ? (const uint8_t *)*record + RECORD_SIZE : buffer;

	if (next >= buffer + used)
		return CUPTI_NO_MORE;
	*record = next;
	return 0;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *dropped)
{
	(void)context, (void)stream;
	pthread_mutex_lock(&lock);
	*dropped = state.dropped;
	state.dropped = 0;
	return pthread_mutex_unlock(&lock);
}

int cuptiActivityRegisterTimestampCallback(cupti_clock *clock)
{
	state.clock = clock;
	state.first_reading = read_both(&state.first_ns);
	return 0;
}

int cuptiActivityRegisterCallbacks(cupti_request *request, cupti_complete *complete)
{
	static const struct tool tool = {submit, wait_for_streams};

	if (!state.clock)
		cuptiActivityRegisterTimestampCallback(real_time);
	state.request = request;
	state.complete = complete;
	stand_in_tool = &tool;
	return 0;
}

int cuptiActivityEnable(enum cupti_kind kind)
{
	pthread_mutex_lock(&lock);
	state.kinds |= 1U << kind;
	return pthread_mutex_unlock(&lock);
}

int cuptiActivityDisable(enum cupti_kind kind)
{
	pthread_mutex_lock(&lock);
	state.kinds &= ~(1U << kind);
	return pthread_mutex_unlock(&lock);
}

int cuptiSubscribe(void **subscriber, cupti_callback *callback, void *user)
{
	if (state.callback || getenv("CULENS_STAND_IN_CUPTI_IS_TAKEN"))
		return CUPTI_HAS_SUBSCRIBER;
	state.callback = callback;
	state.user = user;
	*subscriber = &state;
	return 0;
}

int cuptiUnsubscribe(void *subscriber)
{
	if (subscriber != &state)
		return INVALID_PARAMETER;
	pthread_mutex_lock(&lock);
	memset(state.wants, 0, sizeof(state.wants));
	state.callback = NULL;
	return pthread_mutex_unlock(&lock);
}

int cuptiGetCallbackName(int domain, uint32_t id, const char **name)
{
	if (domain != CUPTI_DOMAIN_DRIVER || !id || id >= ARRAY_SIZE(callback_names))
		return INVALID_PARAMETER;
	*name = callback_names[id];
	return 0;
}

int cuptiEnableCallback(uint32_t enable, void *subscriber, int domain, uint32_t id)
{
	if (subscriber != &state || cuptiGetCallbackName(domain, id, &(const char *){NULL}))
		return INVALID_PARAMETER;
	state.wants[id] = enable;
	return 0;
}

int cuptiGetVersion(uint32_t *version)
{
	*version = 130001;
	return 0;
}

int cuptiGetResultString(int result, const char **text)
{
	*text = result == CUPTI_HAS_SUBSCRIBER ? "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"
					       : "CUPTI_ERROR_UNKNOWN";
	return 0;
}
