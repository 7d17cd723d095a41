#include "recorder/tap.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory.h"

#define BLOCKED_AFTER (50 * MILLISECOND)
#define RELEASE_EVERY (64 * KIB)
#define READ_AHEAD (16L * CPU_CACHE_LINE)

/* What is known of one slot in the stack of open calls. */
struct watch {
	uint64_t token; /* 0 if none is being watched. */
	uint64_t start_ns;
	uint32_t tid;
	bool sent;		/* As an OPEN record. */
	uint64_t last_finished; /* The token of the last call that was drained at this depth. */
};

struct tap {
	struct ring_reader reader;
	size_t mapped_size;
	uint32_t image;
	uint64_t drops_sent, unreadable;
	struct watch watches[RING_MAX_DEPTH];
	uint64_t counts_sent[API_FUNCTION_COUNT];
};

struct tap *tap_create(struct ring *ring, size_t mapped_size)
{
	struct tap *tap = memory_zeroed(1, sizeof(*tap));

	ring_reader_init(&tap->reader, ring, mapped_size - sizeof(*ring));
	tap->mapped_size = mapped_size;
	tap->image = ring->image;
	return tap;
}

void tap_destroy(struct tap *tap)
{
	munmap(tap->reader.ring, tap->mapped_size);
	free(tap);
}

static inline bool is_from_an_agent(const struct record *record)
{
	return (record->kind == RECORD_CALL || record->kind == RECORD_KERNEL ||
		record->kind == RECORD_LOG) &&
	       record->depth < RING_MAX_DEPTH && record_is_valid(&api_builtin, record);
}

static void stop_watching(struct tap *tap, struct outlet *outlet, int depth, uint64_t now_ns)
{
	struct watch *watch = &tap->watches[depth];
	struct record closed = {.kind = RECORD_CLOSED, .depth = depth, .tid = watch->tid};

	if (watch->sent)
		outlet_state(outlet, &closed, tap->image, now_ns);
	watch->token = 0;
	watch->sent = false;
}

static inline void send_record(struct tap *tap, struct outlet *outlet, struct ring_record *next)
{
	struct watch *watch = &tap->watches[next->record.depth];
	uint64_t end_ns = timebase_convert(&outlet->timebase, next->end);
	struct event event = {&next->record, timebase_convert(&outlet->timebase, next->start), 0,
			      tap->image};

	if (next->record.kind == RECORD_CALL) {
		watch->last_finished = next->start;
		/* A query that is recorded leaves its count, and so its token, to the next one. */
		if (unlikely(watch->token & RING_COUNTED))
			stop_watching(tap, outlet, next->record.depth, event.start_ns);
		if (unlikely(watch->token == next->start)) {
			/* As it was converted when it was new: the calibration has moved on. */
			event.start_ns = watch->start_ns;
			next->record.flags |= watch->sent ? RECORD_RESUMED : 0;
			watch->token = 0;
			watch->sent = false;
		}
	}
	event.duration_ns = end_ns - LEAST(event.start_ns, end_ns);
	outlet_send(outlet, &event);
}

uint64_t tap_drain(struct tap *tap, struct outlet *outlet)
{
	uint64_t size = ring_read(&tap->reader), released = tap->reader.tail;

	if (!size && !tap->reader.damaged)
		return 0;
	for (struct ring_record *next; (next = ring_next(&tap->reader));) {
		/* Not past the head: those lines are the writer's, and it would have to get them
		 * back. */
		if (tap->reader.head - tap->reader.tail > READ_AHEAD)
			__builtin_prefetch((const char *)next + READ_AHEAD);
		if (likely(is_from_an_agent(&next->record)))
			send_record(tap, outlet, next);
		else
			tap->unreadable++;
		if (tap->reader.tail - released >= RELEASE_EVERY) {
			ring_release(&tap->reader);
			released = tap->reader.tail;
		}
	}
	ring_release(&tap->reader);
	return size;
}

/* A call stays in its slot for a moment after it has been published or counted. */
static bool has_finished(const struct tap *tap, int depth, uint64_t token)
{
	struct ring *ring = tap->reader.ring;
	uint16_t function = relaxed_load(&ring->calls[depth].function);

	if (!(token & RING_COUNTED))
		return token == tap->watches[depth].last_finished;
	return function >= API_FUNCTION_COUNT ||
	       relaxed_load(&ring->counts[function]) != (token & ~RING_COUNTED);
}

/* Returns the time up to which this slot has nothing more to send. */
static uint64_t watch_slot(struct tap *tap, struct outlet *outlet, int depth, uint64_t token,
			   uint64_t now_ns, bool last)
{
	struct watch *watch = &tap->watches[depth];
	struct record *open = &outlet->scratch.record;

	if (token && has_finished(tap, depth, token))
		token = 0;
	if (token != watch->token) {
		stop_watching(tap, outlet, depth, now_ns);
		watch->token = token;
		watch->start_ns =
			token & RING_COUNTED ? now_ns : timebase_convert(&outlet->timebase, token);
	}
	if (!token || watch->sent)
		return now_ns;
	if ((!last && now_ns < watch->start_ns + BLOCKED_AFTER) ||
	    ring_copy_call(tap->reader.ring, depth, open) != token)
		return LEAST(now_ns, MOST(watch->start_ns, 1) - 1);
	open->flags |= token & RING_COUNTED ? RECORD_UNTIMED : 0;
	watch->tid = open->tid;
	watch->sent = true;
	outlet_state(outlet, open, tap->image, watch->start_ns);
	return now_ns;
}

static void send_counts(struct tap *tap, struct outlet *outlet, uint64_t now_ns)
{
	struct record *record = &outlet->scratch.record;
	uint64_t drops =
		relaxed_load(&tap->reader.ring->dropped) + tap->reader.damaged + tap->unreadable;

	*record = (struct record){.kind = RECORD_COUNTS};
	for (uint32_t function = 0; function < API_FUNCTION_COUNT; function++) {
		uint64_t count = relaxed_load(&tap->reader.ring->counts[function]);

		if (count <= tap->counts_sent[function])
			continue;
		record->payload[record->words++] = function;
		record->payload[record->words++] = count - tap->counts_sent[function];
		tap->counts_sent[function] = count;
	}
	if (record->words)
		outlet_state(outlet, record, tap->image, now_ns);
	if (drops > tap->drops_sent) {
		outlet_drops(outlet, tap->image, now_ns, drops - tap->drops_sent);
		tap->drops_sent = drops;
	}
}

uint64_t tap_survey(struct tap *tap, struct outlet *outlet, uint64_t now_ns, bool last)
{
	uint64_t tokens[RING_MAX_DEPTH], settled_ns = now_ns;

	/* Slots first: a call that began before now is then in this copy or in the drain. */
	for (int depth = 0; depth < RING_MAX_DEPTH; depth++)
		tokens[depth] = tap->reader.ring->calls[depth].token;
	tap_drain(tap, outlet);
	for (int depth = 0; depth < RING_MAX_DEPTH; depth++) {
		uint64_t slot_ns = watch_slot(tap, outlet, depth, tokens[depth], now_ns, last);

		settled_ns = LEAST(settled_ns, slot_ns);
	}
	send_counts(tap, outlet, now_ns);
	return settled_ns;
}
