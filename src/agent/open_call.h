/* The thread's stack of open calls, which every path through a call keeps. */
#ifndef CULENS_AGENT_OPEN_CALL_H
#define CULENS_AGENT_OPEN_CALL_H

#include "agent/thread.h"

/* Costs nothing here, and keeps a slot's fields after the store that cleared its last token. */
#define ordered_store(object, value) atomic_store_explicit(object, value, memory_order_release)

/* The recorder sees the call once its token is stored. */
static ALWAYS_INLINE struct ring_call *open_call_push(uint16_t function, uint16_t flags)
{
	struct ring_call *call = self.open++;

	order_for_signals();
	ordered_store(&call->function, function);
	ordered_store(&call->flags, flags);
	return call;
}

static ALWAYS_INLINE void open_call_set_words(struct ring_call *call,
					      const struct cpu_arguments *arguments,
					      uint32_t integers, uint32_t floats, uint32_t on_stack)
{
	_Atomic uint64_t *word = call->words + integers;

	UNROLLED
	for (size_t i = 0; i < ARRAY_SIZE(arguments->integer); i++)
		ordered_store(&call->words[i], arguments->integer[i]);
	for (uint32_t i = 0; i < floats; i++)
		ordered_store(word++, api_load(&arguments->floating[i], 8));
	for (uint32_t i = 0; i < on_stack; i++)
		ordered_store(word++, arguments->stack[i]);
}

static ALWAYS_INLINE void open_call_add_flags(struct ring_call *call, uint16_t flags)
{
	ordered_store(&call->flags, relaxed_load(&call->flags) | flags);
}

static ALWAYS_INLINE void open_call_set_stack(struct ring_call *call, uint64_t stack)
{
	ordered_store(&call->stack, stack);
	open_call_add_flags(call, RECORD_STACKED);
}

/* The innermost, or NULL. */
static inline struct ring_call *open_call_current(void)
{
	return thread_can_record() && self.open > self.writer.ring->calls ? self.open - 1 : NULL;
}

/* Only this thread stores to its slot, so it may read it as plain memory. */
static ALWAYS_INLINE const uint64_t *open_call_words(const struct ring_call *call)
{
	return (const uint64_t *)call->words;
}

static ALWAYS_INLINE void open_call_describe(const struct ring_call *call, struct ring_record *out,
					     uint64_t end, int result)
{
	out->start = relaxed_load(&call->token);
	out->end = end;
	out->record.kind = RECORD_CALL;
	out->record.depth = call - self.writer.ring->calls;
	out->record.flags = relaxed_load(&call->flags);
	out->record.function = relaxed_load(&call->function);
	out->record.result = result;
	out->record.tid = self.tid;
}

static ALWAYS_INLINE void open_call_pop(struct ring_call *call)
{
	ordered_store(&call->token, 0);
	thread_end_record(call);
}

static ALWAYS_INLINE _Atomic uint64_t *count_of(uint16_t function)
{
	return &self.writer.ring->counts[function];
}

/* Returns the function's count. */
static ALWAYS_INLINE _Atomic uint64_t *open_call_start_counting(struct ring_call *call,
								uint16_t function)
{
	_Atomic uint64_t *count = count_of(function);

	ordered_store(&call->token, RING_COUNTED | relaxed_load(count));
	return count;
}

static ALWAYS_INLINE void open_call_count_and_pop(struct ring_call *call, _Atomic uint64_t *count)
{
	relaxed_store(count, relaxed_load(count) + 1);
	open_call_pop(call);
}

#endif
