/*
 * Where the stubs lead. Nearly every call is a query, a launch or has only scalars, and each of
 * those has the general path with all that it does not need taken out. Between two calls a
 * framework evicts much of the agent from the caches, so what counts is how few lines and pages
 * a path touches: these read their binding, and no table. On anything unusual they rejoin the
 * general path. None takes a lock, allocates, formats or makes a system call.
 */
#include "agent/call.h"
#include "agent/kernels.h"
#include "agent/open_call.h"
#include "agent/stacks.h"

#define NARROW_WORDS 5
#define NARROW_RECORD(followed)                                                                    \
	(sizeof(struct ring_record) + 8L * (NARROW_WORDS + 1) +                                    \
	 SIMPLE_MAX_OUTPUTS * capture_span(followed))
#define LAUNCH_RECORD(size) (sizeof(struct ring_record) + 8L * LAUNCH_WORDS + capture_span(size))

int call_narrow(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
		struct binding *binding);
int call_wide(struct binding *binding, struct cpu_arguments *arguments);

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

static ALWAYS_INLINE int finish_counted(struct ring_call *call, const struct binding *binding,
					_Atomic uint64_t *count, int result)
{
	if (unlikely(result != binding->usual_result) || unlikely(!thread_is_current()))
		return call_finish_counted(call, result);
	open_call_count_and_pop(call, count);
	return result;
}

static HOT NEVER_INLINE int call_counted(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
					 struct binding *binding)
{
	struct ring_call *call = push_narrow(binding->function, a, b, c, d, e);
	_Atomic uint64_t *count = count_of(binding->function);

	ordered_store(&call->token, RING_COUNTED | relaxed_load(count));
	return finish_counted(call, binding, count,
			      ((cpu_narrow_function *)relaxed_load(&binding->real))(a, b, c, d, e));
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

static ALWAYS_INLINE uint64_t *copy_outputs(uint64_t *word, const struct binding *binding,
					    const uint64_t *arguments)
{
	for (int i = 0; i < binding->followed_count; i++) {
		struct followed output = binding->followed[i];
		const void *written = (const void *)arguments[output.word];

		if (unlikely(!written))
			continue;
		*(struct capture *)word++ = (struct capture){output.member, output.size, 0, 0};
		*word++ = output.size == 8 ? api_load(written, 8) : api_load(written, 4);
	}
	return word;
}

/* Returns NULL where they are not short arrays of whole 4-byte units. */
static ALWAYS_INLINE uint64_t *copy_arrays(uint64_t *word, const struct binding *binding,
					   const uint64_t *arguments)
{
	uint32_t length = arguments[binding->length_word - 1];
	uint32_t selected = binding->selector_word ? arguments[binding->selector_word - 1] : 0;

	if (unlikely(length - 1 >= SETTER_MAX_ELEMENTS || selected >= sizeof(element_sizes)))
		return NULL;
	for (int i = 0; i < binding->followed_count; i++) {
		struct followed array = binding->followed[i];
		const volatile uint32_t *from = (const uint32_t *)arguments[array.word];
		uint32_t each = binding->selector_word ? element_sizes[selected] : array.size;
		uint32_t size = length * each, *to = (uint32_t *)(word + 1);

		if (unlikely(!from || (each != 4 && each != 8)))
			return NULL;
		*(struct capture *)word = (struct capture){array.member, size, 0, 0};
		word += capture_span(size) / 8;
		word[-1] = 0;
		for (uint32_t unit = 0; unit < size / 4; unit++)
			to[unit] = from[unit];
	}
	return word;
}

static ALWAYS_INLINE int call_recorded(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
				       struct binding *binding, enum path path, uint64_t stack)
{
	struct ring_call *call = push_narrow(binding->function, a, b, c, d, e);
	struct ring_record *out;
	uint64_t end, *word;
	int result;

	if (path == PATH_SITED)
		open_call_set_stack(call, stack);
	ordered_store(&call->token, cpu_ticks());
	result = ((cpu_narrow_function *)relaxed_load(&binding->real))(a, b, c, d, e);
	end = cpu_ticks();
	out = begin_record(call, end, result,
			   NARROW_RECORD(path == PATH_SETTER ? 8 * SETTER_MAX_ELEMENTS : 8));
	if (unlikely(!out))
		return call_finish_recorded(call, end, result);

	memcpy(out->record.payload, open_call_words(call), 8L * NARROW_WORDS);
	word = (path == PATH_SETTER ? copy_arrays : copy_outputs)(
		out->record.payload + binding->words, binding, open_call_words(call));
	if (path == PATH_SETTER && unlikely(!word))
		return call_finish_recorded(call, end, result);
	if (path == PATH_SITED)
		*word++ = stack;
	out->record.words = word - out->record.payload;
	thread_publish(out);
	open_call_pop(call);
	return 0;
}

static HOT NEVER_INLINE int call_simple(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
					struct binding *binding)
{
	return call_recorded(a, b, c, d, e, binding, PATH_SIMPLE, 0);
}

static HOT NEVER_INLINE int call_sited(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
				       struct binding *binding)
{
	return call_recorded(a, b, c, d, e, binding, PATH_SITED,
			     stacks_take_with_caller(CPU_CALLER()));
}

static HOT NEVER_INLINE int call_setter(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
					struct binding *binding)
{
	return call_recorded(a, b, c, d, e, binding, PATH_SETTER, 0);
}

HOT int call_narrow(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
		    struct binding *binding)
{
	enum path path = atomic_load_explicit(&binding->path, memory_order_acquire);

	if (likely(path == PATH_COUNTED) && thread_can_record())
		return call_counted(a, b, c, d, e, binding);
	if (path == PATH_SIMPLE && thread_can_record())
		return call_simple(a, b, c, d, e, binding);
	if (path == PATH_SETTER && thread_can_record())
		return call_setter(a, b, c, d, e, binding);
	if (path == PATH_SITED && thread_can_record())
		return call_sited(a, b, c, d, e, binding);
	return call_general_narrow(a, b, c, d, e, binding);
}

static ALWAYS_INLINE int call_launch(struct binding *binding, const struct cpu_arguments *arguments,
				     const struct record_kernel *kernel)
{
	const uint32_t registers = ARRAY_SIZE(arguments->integer), size = kernel_size(kernel);
	struct ring_call *call = open_call_push(binding->function, 0);
	const void *const *values;
	struct ring_record *out;
	struct capture *params;
	uint64_t end;
	int result;

	open_call_set_words(call, arguments, registers, 0, LAUNCH_WORDS - registers);
	thread_prefetch_record(LAUNCH_RECORD(size));
	ordered_store(&call->token, cpu_ticks());
	result = cpu_call(relaxed_load(&binding->real), arguments, LAUNCH_WORDS - registers);
	end = cpu_ticks();
	out = begin_record(call, end, result, LAUNCH_RECORD(size) + KERNEL_COPY_SLACK);
	values = (const void *const *)open_call_words(call)[binding->followed[0].word];
	/* A call nested in this one may have changed the cache. */
	if (unlikely(!out) || unlikely(size && !values) ||
	    unlikely(kernels_find(arguments->integer[binding->launched_word - 1]) != kernel))
		return call_finish_recorded(call, end, result);

	memcpy(out->record.payload, open_call_words(call), 8L * LAUNCH_WORDS);
	params = (struct capture *)(out->record.payload + LAUNCH_WORDS);
	*params = (struct capture){binding->followed[0].member, size, 0, 0};
	kernel_copy_params(params->bytes, kernel, values);
	out->record.words = LAUNCH_WORDS + capture_span(size) / 8;
	thread_publish(out);
	open_call_pop(call);
	return 0;
}

static HOT NEVER_INLINE int call_counted_wide(struct binding *binding,
					      const struct cpu_arguments *arguments)
{
	struct ring_call *call = open_call_push(binding->function, 0);
	_Atomic uint64_t *count = count_of(binding->function);

	open_call_set_words(call, arguments, ARRAY_SIZE(arguments->integer), 0,
			    binding->stack_words);
	ordered_store(&call->token, RING_COUNTED | relaxed_load(count));
	return finish_counted(
		call, binding, count,
		cpu_call(relaxed_load(&binding->real), arguments, binding->stack_words));
}

HOT int call_wide(struct binding *binding, struct cpu_arguments *arguments)
{
	enum path path = atomic_load_explicit(&binding->path, memory_order_acquire);
	const struct record_kernel *kernel = NULL;

	if (unlikely(!thread_can_record() || binding_is_spare(binding)))
		path = PATH_GENERAL;
	if (path == PATH_COUNTED)
		return call_counted_wide(binding, arguments);
	if (path == PATH_LAUNCH)
		kernel = kernels_find(arguments->integer[binding->launched_word - 1]);
	return likely(kernel) ? call_launch(binding, arguments, kernel)
			      : call_general(binding, arguments, 0);
}
