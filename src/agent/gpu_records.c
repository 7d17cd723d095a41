#include "agent/gpu_records.h"

#include <errno.h>

#include "agent/cupti_library.h"
#include "agent/open_call.h"
#include "agent/pages.h"
#include "base/hash.h"

#define BUFFERS 256
#define SMALLEST_BUFFER (8 * KIB)
#define DOUBLINGS 5
#define BUFFER_SPAN (SMALLEST_BUFFER << DOUBLINGS)
#define POOL_SIZE (BUFFERS * BUFFER_SPAN)
/* In ticks or nanoseconds: a fraction of a second, and far more than CUPTI is ever off by. */
#define CLOCK_SLACK 100000000

static struct {
	uint8_t *memory;
	_Atomic bool is_lent[BUFFERS];
	_Atomic uint32_t lent;
	_Atomic uint64_t delivered, usual_size; /* Bytes. */
	uint64_t began;
	_Atomic uint64_t dropped, untimed;
} pool;

bool gpu_records_prepare(void)
{
	pool.memory = pages_take(POOL_SIZE);
	pool.began = image_now(false);
	return pool.memory;
}

HOT void gpu_records_link(void *user, int domain, uint32_t id, const struct cupti_call *told)
{
	struct ring_call *call, *open = self.open;
	struct ring_record *out;

	(void)user, (void)domain, (void)id;
	if (told->site != CUPTI_SITE_ENTER || !(call = open_call_current()))
		return;
	out = thread_begin_record(sizeof(*out) + sizeof(uint64_t));
	if (likely(out)) {
		open_call_describe(call, out, relaxed_load(&call->token), (int)told->correlation);
		out->record.kind = RECORD_LINK;
		out->record.words = !!(out->record.flags & RECORD_STACKED);
		out->record.payload[0] = relaxed_load(&call->stack);
		thread_publish(out);
	}
	thread_end_record(open);
}

/*
 * CUPTI keeps a buffer until all the work in it is done, so a small one comes back sooner; but each
 * costs the program a wake-up of CUPTI's thread. So their size follows the rate, and in a burst the
 * number that are out. The lowest goes first, so that few are ever touched.
 */
void gpu_records_lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
	uint32_t lent = relaxed_load(&pool.lent), index = 0;
	int64_t usual = (int64_t)relaxed_load(&pool.usual_size);

	while (index < BUFFERS &&
	       (relaxed_load(&pool.is_lent[index]) || atomic_exchange(&pool.is_lent[index], true)))
		index++;
	*buffer = index < BUFFERS ? pool.memory + index * BUFFER_SPAN : NULL;
	/* A refusal makes CUPTI drop and count; but before 12.9 it may crash instead. */
	if (!*buffer && cupti.version < CUPTI_VERSION_12_9)
		*buffer = pages_take(BUFFER_SPAN);
	*size = *buffer ? MOST(SMALLEST_BUFFER << LEAST(lent, DOUBLINGS), usual) : 0;
	*most_records = 0;
	pool.lent += *buffer != NULL;
}

static void take_back(uint8_t *buffer)
{
	uintptr_t offset = (uintptr_t)buffer - (uintptr_t)pool.memory;

	if (offset < POOL_SIZE)
		pool.is_lent[offset / BUFFER_SPAN] = false;
	else
		pages_return(buffer, BUFFER_SPAN);
	pool.lent--;
}

bool gpu_records_are_lent(void)
{
	return pool.lent;
}

/* CUPTI keeps one copy of each name for good, so its address stands for it. */
static uint64_t define_name(const char *symbol, uint64_t when)
{
	uint64_t hash = hash_word(RECORD_NAME, (uintptr_t)symbol);
	uint64_t key = known_find(&self.lane->kernel_names, hash);
	size_t length;

	if (likely(key) || !symbol)
		return key;
	length = strnlen(symbol, KERNEL_MAX_NAME);
	key = hash_bytes(RECORD_NAME, symbol, length) | 1;
	if (thread_publish_text(&(struct record){.kind = RECORD_NAME}, when, &key, sizeof(key),
				symbol, length))
		known_add(&self.lane->kernel_names, hash, key);
	return key;
}

struct finished {
	uint64_t start, end;
	enum work_kind kind;
	uint32_t correlation;
	struct record_work work;
};

static struct finished read_kernel(const struct cupti_kernel *kernel)
{
	return (struct finished){
		kernel->start,
		kernel->end,
		WORK_KERNEL,
		kernel->correlation,
		{.subject = (uintptr_t)kernel->name,
		 .stream = kernel->stream,
		 .graph = kernel->graph,
		 .device = kernel->device,
		 .shared = kernel->static_shared + kernel->dynamic_shared,
		 .grid = {kernel->grid[0], kernel->grid[1], kernel->grid[2]},
		 .block = {kernel->block[0], kernel->block[1], kernel->block[2]},
		 .registers = kernel->registers},
	};
}

static struct finished read_transfer(const struct cupti_transfer *transfer)
{
	bool is_peer = transfer->kind == CUPTI_PEER_COPY, sets = transfer->kind == CUPTI_MEMSET;

	return (struct finished){
		transfer->start,
		transfer->end,
		sets ? WORK_MEMSET : WORK_COPY,
		is_peer ? transfer->peer.correlation : transfer->local.correlation,
		{.subject = transfer->bytes,
		 .stream = transfer->stream,
		 .graph = is_peer ? transfer->peer.graph : transfer->local.graph,
		 .device = transfer->device,
		 .from = sets ? MEMORY_UNSAID : transfer->from,
		 .to = sets ? transfer->local.memory : transfer->to},
	};
}

static bool publish(struct finished *done)
{
	struct ring_call *open = self.open;
	struct ring_record *out;

	if (!thread_can_record())
		return false;
	if (done->kind == WORK_KERNEL)
		done->work.subject = define_name((const char *)done->work.subject, done->start);
	out = thread_begin_record(sizeof(*out) + sizeof(done->work));
	if (likely(out)) {
		out->start = done->start;
		out->end = done->end;
		out->record = (struct record){.kind = RECORD_WORK,
					      .function = done->kind,
					      .words = record_work_size(done->kind) / 8,
					      .result = (int32_t)done->correlation};
		memcpy(out->record.payload, &done->work, sizeof(done->work));
		thread_publish(out);
	}
	thread_end_record(open);
	return out;
}

void gpu_records_deliver(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
	int error = errno;
	bool attached = thread_enter();
	uint64_t latest = image_now(false) + CLOCK_SLACK, last_end = self.last_end;

	(void)context, (void)stream, (void)size;
	for (const void *record = NULL;
	     used && !cupti.cuptiActivityGetNextRecord(buffer, used, &record);) {
		uint32_t kind = *(const uint32_t *)record;
		struct finished done;

		if (kind == CUPTI_KERNEL)
			done = read_kernel(record);
		else if (kind == CUPTI_COPY || kind == CUPTI_MEMSET || kind == CUPTI_PEER_COPY)
			done = read_transfer(record);
		else
			continue;
		if (!done.start || done.start + CLOCK_SLACK < pool.began || done.end < done.start ||
		    done.end > latest)
			pool.untimed++;
		else if (!publish(&done))
			pool.dropped++;
	}
	/* That is of the thread's own calls, and these were not. */
	self.last_end = last_end;
	pool.delivered += used;
	if (buffer)
		take_back(buffer);
	thread_leave(attached);
	errno = error;
}

void gpu_records_tell(enum timing_event event, uint64_t first, uint64_t second)
{
	bool attached = thread_enter();

	if (thread_can_record())
		thread_publish_text(&(struct record){.kind = RECORD_TIMING, .function = event},
				    image_now(false), (uint64_t[]){first, second}, 16, NULL, 0);
	thread_leave(attached);
}

void gpu_records_end_period(void)
{
	uint64_t half = atomic_exchange(&pool.delivered, 0) / 2;
	uint64_t untimed = atomic_exchange(&pool.untimed, 0);
	size_t dropped = 0;

	pool.usual_size = LEAST(ROUND_UP(half, SMALLEST_BUFFER), BUFFER_SPAN);
	cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped);
	dropped += atomic_exchange(&pool.dropped, 0);
	if (dropped || untimed)
		gpu_records_tell(TIMING_LOST, dropped, untimed);
}
