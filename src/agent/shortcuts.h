/* What the shortcuts share. Each needs a thread that can record, and a binding on its path. */
#ifndef CULENS_AGENT_SHORTCUTS_H
#define CULENS_AGENT_SHORTCUTS_H

#include "agent/call.h"
#include "agent/open_call.h"
#include "agent/stacks.h"

#define NARROW_WORDS 5
#define NARROW_PARAMS                                                                              \
	uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, struct binding *binding
#define NARROW_ARGUMENTS a, b, c, d, e, binding

#define SIMPLE_RECORD                                                                              \
	(sizeof(struct ring_record) + 8L * (NARROW_WORDS + 1) +                                    \
	 SIMPLE_MAX_OUTPUTS * capture_span(8))

typedef int narrow_shortcut(NARROW_PARAMS);
typedef int wide_shortcut(struct binding *binding, struct cpu_arguments *arguments);

narrow_shortcut call_narrow, shortcut_simple, shortcut_sited, shortcut_queues;

/* In shortcuts_launch.c. */
narrow_shortcut shortcut_configured_launch;

/* In shortcuts_cudnn.c. */
wide_shortcut shortcut_scaled;
narrow_shortcut shortcut_setter, shortcut_create, shortcut_destroy, shortcut_finalize;

static ALWAYS_INLINE struct ring_call *push_narrow(uint16_t function, uint64_t a, uint64_t b,
						   uint64_t c, uint64_t d, uint64_t e)
{
	struct ring_call *call = open_call_push(function, 0);

	ordered_store(&call->words[0], a);
	ordered_store(&call->words[1], b);
	ordered_store(&call->words[2], c);
	ordered_store(&call->words[3], d);
	ordered_store(&call->words[4], e);
	return call;
}

/* Any words on the stack follow all six registers. */
static ALWAYS_INLINE struct ring_call *push_wide(const struct binding *binding,
						 const struct cpu_arguments *arguments)
{
	struct ring_call *call = open_call_push(binding->function, 0);

	open_call_set_words(call, arguments, ARRAY_SIZE(arguments->integer), binding->float_words,
			    binding->stack_words);
	return call;
}

static ALWAYS_INLINE int call_real(const struct binding *binding, uint64_t a, uint64_t b,
				   uint64_t c, uint64_t d, uint64_t e)
{
	return ((cpu_narrow_function *)relaxed_load(&binding->target))(a, b, c, d, e);
}

static ALWAYS_INLINE int finish_counted(struct ring_call *call, const struct binding *binding,
					_Atomic uint64_t *count, int result)
{
	if (unlikely(result != binding->usual_result) || unlikely(!thread_is_current()))
		return call_finish_counted(call, result);
	open_call_count_and_pop(call, count);
	return result;
}

/* The record of a success, or NULL where that takes the general path. */
static ALWAYS_INLINE struct ring_record *begin_record(const struct ring_call *call, uint64_t end,
						      int result, size_t size)
{
	struct ring_record *out;

	self.open = self.open_end;
	order_for_signals();
	if (unlikely(result) || unlikely(!thread_is_current()) ||
	    unlikely(!ring_has_room(&self.writer, size)))
		return NULL;
	out = (struct ring_record *)self.writer.cursor;
	open_call_describe(call, out, end, 0);
	return out;
}

/* `end` is past its last word. */
static ALWAYS_INLINE int finish_record(struct ring_call *call, struct ring_record *out,
				       const uint64_t *end)
{
	out->record.words = end - out->record.payload;
	thread_publish(out);
	open_call_pop(call);
	return 0;
}

static ALWAYS_INLINE int count_narrow(NARROW_PARAMS, uint16_t function)
{
	struct ring_call *call = push_narrow(function, a, b, c, d, e);
	_Atomic uint64_t *count = open_call_start_counting(call, function);

	return finish_counted(call, binding, count, call_real(binding, a, b, c, d, e));
}

/* The launches inside a call whose stack was taken with its caller share that walk. */
static ALWAYS_INLINE void start_timing(struct ring_call *call, bool has_walked)
{
	uint64_t start = cpu_ticks();

	ordered_store(&call->token, start);
	if (has_walked)
		self.walked.token = start;
}

enum site {
	NO_SITE,
	SITE,
	SITE_WITH_CALLER
};

static ALWAYS_INLINE int record_outputs(NARROW_PARAMS, uint16_t function, enum site site,
					uint64_t stack)
{
	struct ring_call *call = push_narrow(function, a, b, c, d, e);
	struct ring_record *out;
	uint64_t end, *word;
	int result;

	if (site != NO_SITE)
		open_call_set_stack(call, stack);
	start_timing(call, site == SITE_WITH_CALLER);
	result = call_real(binding, a, b, c, d, e);
	end = cpu_ticks();
	out = begin_record(call, end, result, SIMPLE_RECORD);
	if (unlikely(!out))
		return call_finish_recorded(call, end, result);

	memcpy(out->record.payload, open_call_words(call), 8L * NARROW_WORDS);
	word = out->record.payload + binding->words;
	for (int i = 0; unlikely(i < binding->followed_count); i++) {
		struct followed output = binding->followed[i];
		const void *written = (const void *)open_call_words(call)[output.word];

		if (unlikely(!written))
			continue;
		*(struct capture *)word++ = (struct capture){output.member, output.size, 0, 0};
		*word++ = output.size == 8 ? api_load(written, 8) : api_load(written, 4);
	}
	if (site != NO_SITE)
		*word++ = stack;
	return finish_record(call, out, word);
}

static ALWAYS_INLINE int record_sited(NARROW_PARAMS, uint16_t function)
{
	return record_outputs(NARROW_ARGUMENTS, function, SITE_WITH_CALLER,
			      stacks_take_with_caller(CPU_LINK()));
}

static ALWAYS_INLINE bool can_take(struct binding *binding, enum path path)
{
	return likely(atomic_load_explicit(&binding->path, memory_order_acquire) == path) &&
	       thread_can_record();
}

/* See stubs.h. */
#define NARROW_ENTRY(name, its_binding, path, shortcut)                                            \
	HOT int enter_##name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e)           \
	{                                                                                          \
		struct binding *binding = its_binding;                                             \
                                                                                                   \
		if (likely(can_take(binding, path)))                                               \
			return shortcut(NARROW_ARGUMENTS, API_##name);                             \
		return call_narrow(NARROW_ARGUMENTS);                                              \
	}

#endif
