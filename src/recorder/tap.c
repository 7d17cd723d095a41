#include "recorder/tap.h"

#include <limits.h>
#include <stdlib.h>

#include "base/memory.h"
#include "recorder/mapping.h"

#define BLOCKED_AFTER (50 * MILLISECOND)
/* Small enough for a batch to stay in the first-level cache from one sink to the next. */
#define BATCH 128
#define READ_AHEAD (32L * CPU_CACHE_LINE)
/* No clock is this far ahead of ours, not even the device's. */
#define MOST_AHEAD (10 * SECOND)
/* No honest slot holds a mark back for this long past the survey before. */
#define LONGEST_HOLD SECOND
/* After this much nonsense, what looks sound is not believed either: it would fill the model. */
#define MOST_NONSENSE 1000
/* The kernel's PID_MAX_LIMIT. */
#define LARGEST_TID (1U << 22)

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
	uint32_t image;
	uint64_t dropped, unreadable, drops_sent;
	uint64_t surveyed_ns;
	bool is_damaged;
	struct pieces code;
	struct watch watches[RING_MAX_DEPTH];
	uint64_t counts_sent[API_FUNCTION_COUNT];
};

struct tap *tap_create(struct ring *ring, uint32_t size, uint32_t image)
{
	struct tap *tap = memory_zeroed(1, sizeof(*tap));

	ring_reader_init(&tap->reader, ring, size);
	tap->image = image;
	return tap;
}

bool tap_is_damaged(const struct tap *tap)
{
	return tap->is_damaged || tap->reader.damaged || tap->unreadable;
}

void tap_destroy(struct tap *tap)
{
	mapping_destroy(tap->reader.ring);
	text_free(&tap->code.whole);
	free(tap);
}

#define BIT(kind) (1ULL << RECORD_##kind)

/* Every other kind is the recorder's own, whatever its number: readers trust it more. */
static inline bool is_from_an_agent(const struct record *record)
{
	static const uint64_t kinds =
		BIT(CALL) | BIT(KERNEL) | BIT(LOG) | BIT(OBJECT) | BIT(FRAME) | BIT(PLACE) |
		BIT(STACK) | BIT(ACQUIRE) | BIT(RELEASE) | BIT(SAMPLE) | BIT(THREAD_END) |
		BIT(LOG_SWITCH) | BIT(LOGGED) | BIT(CODE) | BIT(REFUSAL) | BIT(FORK) | BIT(LOADED) |
		BIT(LINK) | BIT(WORK) | BIT(NAME) | BIT(TIMING) | BIT(RANGE) | BIT(LABEL);

	return record->kind < 64 && kinds >> record->kind & 1 && record->depth < RING_MAX_DEPTH &&
	       record->tid <= LARGEST_TID && record_is_valid(&api_builtin, record) &&
	       !(record->kind == RECORD_SAMPLE && record->result < 0);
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

/* A call has been drained from a slot that is being watched. Returns its start. */
static NEVER_INLINE uint64_t settle_watch(struct tap *tap, struct outlet *outlet,
					  struct ring_record *call, uint64_t start_ns)
{
	struct watch *watch = &tap->watches[call->record.depth];

	/* A query that is recorded leaves its count, and so its token, to the next one. */
	if (watch->token & RING_COUNTED ||
	    (watch->sent && watch->token == call->start && watch->tid != call->record.tid))
		stop_watching(tap, outlet, call->record.depth, start_ns);
	if (watch->token != call->start)
		return start_ns;
	call->record.flags |= watch->sent ? RECORD_RESUMED : 0;
	watch->token = 0;
	watch->sent = false;
	/* As it was converted when it was new: the calibration has moved on. */
	return watch->start_ns;
}

static inline bool needs_looking_into(const struct record *record)
{
	return (BIT(OBJECT) | BIT(FRAME) | BIT(KERNEL) | BIT(CODE) | BIT(LOADED)) >> record->kind &
	       1;
}

/* Returns whether the record goes on. The program's code never does. */
static NEVER_INLINE bool look_into(struct tap *tap, struct outlet *outlet,
				   const struct record *record)
{
	/* Both keep it, and no file has such a path. */
	if (record->kind == RECORD_OBJECT &&
	    record_size(record) > sizeof(*record) + sizeof(struct record_object) + PATH_MAX + 8)
		return true;
	if (outlet->namer)
		namer_see(outlet->namer, record);
	describer_see(outlet->describer, tap->image, record, &tap->code);
	return record->kind != RECORD_CODE;
}

static size_t fill_batch(struct tap *tap, struct outlet *outlet, uint64_t horizon_ns,
			 struct event batch[BATCH])
{
	/* Copies, which can stay in registers. */
	const struct timebase timebase = outlet->timebase;
	struct ring_reader reader = tap->reader;
	bool is_given_up = tap->unreadable + reader.damaged > MOST_NONSENSE;
	size_t count = 0;

	for (size_t used = 0, size; count < BATCH && used < OUTLET_BATCH_SIZE; used += size) {
		struct ring_record *next = (void *)((char *)outlet->copies + used);
		uint64_t start_ns, end_ns;

		size = ring_next(&reader, next);
		if (!size)
			break;
		/* Not past the head: the writer would have to get those lines back. */
		if (reader.head - reader.tail > READ_AHEAD)
			__builtin_prefetch(reader.ring->data +
					   ((reader.tail + READ_AHEAD) & (reader.size - 1)));
		start_ns = timebase_convert(&timebase, next->start);
		end_ns = timebase_convert(&timebase, next->end);
		if (unlikely(is_given_up || !is_from_an_agent(&next->record) ||
			     MOST(start_ns, end_ns) > horizon_ns)) {
			tap->unreadable++;
			continue;
		}
		if (likely(next->record.kind == RECORD_CALL)) {
			tap->watches[next->record.depth].last_finished = next->start;
			if (unlikely(tap->watches[next->record.depth].token))
				start_ns = settle_watch(tap, outlet, next, start_ns);
		} else if (unlikely(needs_looking_into(&next->record)) &&
			   !look_into(tap, outlet, &next->record)) {
			continue;
		}
		batch[count++] = (struct event){&next->record, start_ns,
						end_ns - LEAST(start_ns, end_ns), tap->image};
	}
	tap->reader = reader;
	return count;
}

uint64_t tap_drain(struct tap *tap, struct outlet *outlet)
{
	uint64_t tail = tap->reader.tail, size = ring_read(&tap->reader), horizon_ns;
	struct event batch[BATCH];

	if (tap->reader.head == tail)
		return 0;
	horizon_ns = timebase_now(&outlet->timebase) + MOST_AHEAD;
	/* With a wrong tail, the writer may have overtaken us. */
	tap->is_damaged |= relaxed_load(&tap->reader.ring->tail) != tail;
	do {
		size_t count = fill_batch(tap, outlet, horizon_ns, batch);

		ring_release(&tap->reader);
		if (count)
			outlet_send(outlet, batch, count);
	} while (tap->reader.tail != tap->reader.head);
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
	if (token &&
	    (watch->start_ns > timebase_now(&outlet->timebase) + MOST_AHEAD ||
	     relaxed_load(&tap->reader.ring->calls[depth].function) >= API_FUNCTION_COUNT)) {
		tap->is_damaged = true;
		return now_ns;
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
	uint64_t dropped = relaxed_load(&tap->reader.ring->dropped), drops;
	uint64_t latest_ns = timebase_now(&outlet->timebase);

	*record = (struct record){.kind = RECORD_COUNTS};
	for (uint32_t function = 0; function < API_FUNCTION_COUNT; function++) {
		uint64_t count = relaxed_load(&tap->reader.ring->counts[function]);

		if (count == tap->counts_sent[function])
			continue;
		if (!count_is_plausible(count, tap->counts_sent[function], latest_ns)) {
			tap->is_damaged = true;
			continue;
		}
		record->payload[record->words++] = function;
		record->payload[record->words++] = count - tap->counts_sent[function];
		tap->counts_sent[function] = count;
	}
	if (record->words)
		outlet_state(outlet, record, tap->image, now_ns);
	if (count_is_plausible(dropped, tap->dropped, latest_ns))
		tap->dropped = dropped;
	else
		tap->is_damaged = true;
	drops = tap->dropped + tap->reader.damaged + tap->unreadable;
	if (drops > tap->drops_sent) {
		outlet_drops(outlet, tap->image, now_ns, drops - tap->drops_sent);
		tap->drops_sent = drops;
	}
}

uint64_t tap_survey(struct tap *tap, struct outlet *outlet, uint64_t now_ns, bool last)
{
	uint64_t tokens[RING_MAX_DEPTH], settled_ns = now_ns;
	uint64_t earliest_ns = tap->surveyed_ns - LEAST(tap->surveyed_ns, LONGEST_HOLD);

	/* Slots first: a call that began before now is then in this copy or in the drain. */
	for (int depth = 0; depth < RING_MAX_DEPTH; depth++)
		tokens[depth] = tap->reader.ring->calls[depth].token;
	tap_drain(tap, outlet);
	for (int depth = 0; depth < RING_MAX_DEPTH; depth++) {
		uint64_t slot_ns = watch_slot(tap, outlet, depth, tokens[depth], now_ns, last);

		settled_ns = LEAST(settled_ns, slot_ns);
	}
	send_counts(tap, outlet, now_ns);
	tap->is_damaged |= tap->reader.ring->size != tap->reader.size;
	tap->surveyed_ns = now_ns;
	return MOST(settled_ns, earliest_ns);
}
