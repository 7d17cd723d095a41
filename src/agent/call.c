/*
 * The life of a call: open it, make it, publish it, close it. The counted and simple paths are
 * the general one with all that they do not need taken out; on anything unusual they rejoin it.
 * None takes a lock, allocates, formats or makes a system call once its thread is warm.
 */
#include "agent/call.h"

#include "agent/capture.h"
#include "agent/hooks.h"
#include "agent/kernels.h"
#include "agent/thread.h"

#define NARROW_WORDS 5
#define LAUNCH_RECORD_HEAD (4L * CPU_CACHE_LINE)
#define SIMPLE_MAX_RECORD                                                                          \
	(sizeof(struct ring_record) + 8L * NARROW_WORDS + SIMPLE_MAX_OUTPUTS * capture_span(8))

/* Costs nothing here, and keeps a slot's fields after the store that cleared its last token. */
#define ordered_store(object, value) atomic_store_explicit(object, value, memory_order_release)

static ALWAYS_INLINE struct ring_call *push(uint16_t function, uint16_t flags)
{
	struct ring_call *call = self.open++;

	order_for_signals();
	ordered_store(&call->function, function);
	ordered_store(&call->flags, flags);
	return call;
}

static ALWAYS_INLINE struct ring_call *push_narrow(uint16_t function, uint64_t a, uint64_t b,
						   uint64_t c, uint64_t d, uint64_t e)
{
	struct ring_call *call = push(function, 0);

	ordered_store(&call->words[0], a);
	ordered_store(&call->words[1], b);
	ordered_store(&call->words[2], c);
	ordered_store(&call->words[3], d);
	ordered_store(&call->words[4], e);
	return call;
}

static ALWAYS_INLINE void pop(struct ring_call *call)
{
	ordered_store(&call->token, 0);
	thread_end_record(call);
}

static ALWAYS_INLINE _Atomic uint64_t *count_of(uint16_t function)
{
	return &self.writer.ring->counts[function];
}

static ALWAYS_INLINE void count_and_pop(struct ring_call *call, _Atomic uint64_t *count)
{
	relaxed_store(count, relaxed_load(count) + 1);
	pop(call);
}

/* Only this thread stores to its slot, so it may read it as plain memory. */
static ALWAYS_INLINE const uint64_t *words_of(const struct ring_call *call)
{
	return (const uint64_t *)call->words;
}

static ALWAYS_INLINE void fill_header(struct ring_record *out, const struct ring_call *call,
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

static NEVER_INLINE int finish_recorded(struct ring_call *call, uint64_t end, int result)
{
	const struct api_function *function;
	struct ring_record *out;
	bool define_kernels = true;

	if (unlikely(!thread_is_current()))
		return result;
	function = &api_builtin.functions[relaxed_load(&call->function)];
	while ((out = thread_begin_record(RING_MAX_RECORD))) {
		uint64_t unknown_kernel;

		fill_header(out, call, end, result);
		unknown_kernel = capture_call(&out->record, function, words_of(call));
		if (likely(!unknown_kernel) || !define_kernels) {
			thread_publish(out);
			break;
		}
		/* A definition goes first in the ring, so this record is made again after it. */
		thread_end_record(call + 1);
		define_kernels = kernels_define(unknown_kernel, relaxed_load(&call->token));
	}
	if (unlikely(!out) && !(relaxed_load(&call->flags) & RECORD_OWN))
		thread_count_drop();
	pop(call);
	return result;
}

/* Whether this success only repeats the last one, with no other news in between. */
static bool poll_repeats(const struct ring_call *call, uint64_t count)
{
	return self.last_poll.handle == words_of(call)[0] && self.last_poll.count == count &&
	       self.last_poll.head == relaxed_load(&self.writer.ring->head);
}

static NEVER_INLINE int finish_counted(struct ring_call *call, int result)
{
	const struct api_function *function;
	_Atomic uint64_t *count;
	bool completes;
	uint64_t now;

	if (!thread_is_current())
		return result;
	function = &api_builtin.functions[relaxed_load(&call->function)];
	count = count_of(relaxed_load(&call->function));
	completes = function->flags & API_POLL && result == 0;
	if (completes ? poll_repeats(call, relaxed_load(count))
		      : !api_result_failed(function, result)) {
		self.last_poll.count += completes;
		count_and_pop(call, count);
		return result;
	}
	now = image_now(false);
	ordered_store(&call->flags, RECORD_UNTIMED);
	ordered_store(&call->token, now);
	self.last_poll.handle = completes ? words_of(call)[0] : UINT64_MAX;
	self.last_poll.count = relaxed_load(count);
	finish_recorded(call, now, result);
	self.last_poll.head = relaxed_load(&self.writer.ring->head);
	return result;
}

static NEVER_INLINE int call_counted(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
				     struct binding *binding)
{
	struct ring_call *call = push_narrow(binding->function, a, b, c, d, e);
	_Atomic uint64_t *count = count_of(binding->function);
	int result;

	ordered_store(&call->token, RING_COUNTED | relaxed_load(count));
	result = ((cpu_narrow_function *)relaxed_load(&binding->real))(a, b, c, d, e);
	if (unlikely(result != binding->usual_result) || unlikely(!thread_is_current()))
		return finish_counted(call, result);
	count_and_pop(call, count);
	return result;
}

static NEVER_INLINE int call_simple(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
				    struct binding *binding)
{
	struct ring_call *call = push_narrow(binding->function, a, b, c, d, e);
	struct ring_record *out;
	uint64_t end, *word;
	int result;

	ordered_store(&call->token, cpu_ticks());
	result = ((cpu_narrow_function *)relaxed_load(&binding->real))(a, b, c, d, e);
	end = cpu_ticks();
	self.open = self.open_end;
	order_for_signals();
	if (unlikely(result) || unlikely(!thread_is_current()) ||
	    unlikely(!ring_has_room(&self.writer, SIMPLE_MAX_RECORD)))
		return finish_recorded(call, end, result);

	out = (struct ring_record *)self.writer.cursor;
	fill_header(out, call, end, 0);
	memcpy(out->record.payload, words_of(call), 8L * NARROW_WORDS);
	word = out->record.payload + binding->words;
	for (int i = 0; i < binding->output_count; i++) {
		struct simple_output output = binding->outputs[i];
		const void *written = (const void *)words_of(call)[output.word];

		if (unlikely(!written))
			continue;
		*(struct capture *)word++ = (struct capture){output.member, output.size, 0, 0};
		*word++ = output.size == 8 ? api_load(written, 8) : api_load(written, 4);
	}
	out->record.words = word - out->record.payload;
	thread_publish(out);
	pop(call);
	return 0;
}

static ALWAYS_INLINE struct ring_call *push_general(const struct binding *binding,
						    const struct api_function *function,
						    const struct cpu_arguments *arguments,
						    uint16_t flags)
{
	struct ring_call *call = push(binding->function, flags);
	_Atomic uint64_t *word = call->words + function->integer_words;

	for (size_t i = 0; i < ARRAY_SIZE(arguments->integer); i++)
		ordered_store(&call->words[i], arguments->integer[i]);
	for (uint32_t i = 0; i < function->float_words; i++)
		ordered_store(word++, api_load(&arguments->floating[i], 8));
	for (uint32_t i = 0; i < function->stack_words; i++)
		ordered_store(word++, arguments->stack[i]);
	return call;
}

static ALWAYS_INLINE int make_call(void *real, const struct api_function *function,
				   struct cpu_arguments *arguments)
{
	if (unlikely(function->hook))
		hooks_before(function, arguments);
	return cpu_call(real, arguments, function->stack_words);
}

static ALWAYS_INLINE void prepare_launch(uint64_t handle)
{
	const struct record_kernel *kernel = kernels_find(handle);
	long size;

	if (unlikely(!kernel)) {
		kernels_announce(handle);
		return;
	}
	/* The record's lines then come back from the recorder's core while the driver works. */
	size = LAUNCH_RECORD_HEAD + LEAST(kernel_size(kernel), 4 * KIB);
	for (long at = 0; at < size; at += CPU_CACHE_LINE)
		cpu_prefetch_for_write(self.writer.cursor + at);
}

static ALWAYS_INLINE int record_call(struct binding *binding, void *real,
				     struct cpu_arguments *arguments, uint16_t flags)
{
	const struct api_function *function = &api_builtin.functions[binding->function];
	bool ordered = function->flags & API_ORDERED;
	struct ring_call *call;
	int result;

	if (unlikely(atomic_load_explicit(&binding->path, memory_order_acquire) == PATH_UNCHOSEN))
		binding_choose_path(binding, image_control);
	if (binding->launched_word)
		prepare_launch(arguments->integer[binding->launched_word - 1]);
	call = push_general(binding, function, arguments, flags);
	if (function->flags & API_QUERY && !image_control->all_calls && !flags) {
		ordered_store(&call->token,
			      RING_COUNTED | relaxed_load(count_of(binding->function)));
		return finish_counted(call, make_call(real, function, arguments));
	}
	ordered_store(&call->token, image_now(ordered));
	result = make_call(real, function, arguments);
	return finish_recorded(call, image_now(ordered), result);
}

/* A shim in front of a library forwards to the function that is already being recorded. */
static inline bool is_forwarded(const struct binding *binding)
{
	return binding_is_spare(binding) && thread_can_record() &&
	       self.open > self.writer.ring->calls &&
	       relaxed_load(&self.open[-1].function) == binding->function;
}

static int call_general(struct binding *binding, struct cpu_arguments *arguments, uint16_t flags)
{
	void *real = binding->real;
	const struct api_function *function;
	bool attached;
	int result;

	if (unlikely(!real))
		real = binding_resolve(binding);
	function = &api_builtin.functions[binding->function];
	if (unlikely(!real))
		return (int)api_builtin.libraries[function->library].missing_result;
	if (unlikely(is_forwarded(binding)))
		return cpu_call(real, arguments, function->stack_words);

	attached = !thread_can_record() && thread_attach();
	if (thread_can_record()) {
		result = record_call(binding, real, arguments, flags);
	} else {
		if (!flags)
			thread_count_drop();
		result = make_call(real, function, arguments);
	}
	if (unlikely(function->hook))
		hooks_after(function, arguments, result);
	if (unlikely(attached))
		thread_detach_if_exiting();
	return result;
}

static const uint64_t no_stack[CPU_MAX_STACK_WORDS];

static NEVER_INLINE int call_narrow_general(uint64_t a, uint64_t b, uint64_t c, uint64_t d,
					    uint64_t e, struct binding *binding)
{
	struct cpu_arguments arguments = {.integer = {a, b, c, d, e}, .stack = no_stack};

	return call_general(binding, &arguments, 0);
}

int call_narrow(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, struct binding *binding)
{
	enum path path = atomic_load_explicit(&binding->path, memory_order_acquire);

	if (likely(path == PATH_COUNTED) && thread_can_record())
		return call_counted(a, b, c, d, e, binding);
	if (path == PATH_SIMPLE && thread_can_record())
		return call_simple(a, b, c, d, e, binding);
	return call_narrow_general(a, b, c, d, e, binding);
}

int call_wide(struct binding *binding, struct cpu_arguments *arguments)
{
	return call_general(binding, arguments, 0);
}

int call_own(enum api_row function, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
	struct cpu_arguments arguments = {.integer = {a, b, c, d}, .stack = no_stack};
	int result;

	self.own_calls++;
	result = call_general(&bindings[function], &arguments, RECORD_OWN);
	self.own_calls--;
	return result;
}
