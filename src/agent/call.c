#include "agent/call.h"

#include "agent/capture.h"
#include "agent/evidence.h"
#include "agent/hooks.h"
#include "agent/inject.h"
#include "agent/inquiry.h"
#include "agent/kernels.h"
#include "agent/library_log.h"
#include "agent/objects.h"
#include "agent/open_call.h"
#include "agent/sample.h"
#include "agent/stacks.h"
#include "agent/sync.h"

#define ERROR_INVALID_CONTEXT 201

static ALWAYS_INLINE void attach_stack(struct ring_call *call, const struct api_function *function)
{
	if (function->flags & API_ORDERED)
		open_call_set_stack(call, stacks_take(CPU_LINK()));
	else if (function->flags & API_SITED)
		open_call_set_stack(call, stacks_take_with_caller(CPU_LINK()));
	else if (function->flags & API_QUEUES)
		open_call_set_stack(call, stacks_take_site(CPU_LINK()));
}

static NEVER_INLINE void look_into_failure(struct ring_call *call,
					   const struct api_function *function, int result)
{
	/* The runtime learns like that of a thread with no context yet, and goes on. */
	if (!(function->flags & API_QUERY) || result != ERROR_INVALID_CONTEXT)
		self.failures += !(relaxed_load(&call->flags) & RECORD_OWN);
	/* The whole stack, in the place of a cheap one. */
	if (!(relaxed_load(&call->flags) & RECORD_OWN) &&
	    (!(function->flags & API_ORDERED) || !(relaxed_load(&call->flags) & RECORD_STACKED)))
		open_call_set_stack(call, stacks_take(CPU_LINK()));
	if (!(relaxed_load(&call->flags) & RECORD_OWN))
		inquiry_hold(call, result);
	if (function->library != LIBRARY_CUDNN)
		return;
	/* A shortcut has already begun on the record. */
	thread_end_record(call + 1);
	cudnn_log_explain_failure();
}

int call_finish_recorded(struct ring_call *call, uint64_t end, int result)
{
	const struct api_function *function;
	struct ring_record *out;
	bool define_kernels = true, failed;

	if (unlikely(!thread_is_current()))
		return result;
	function = &api_builtin.functions[relaxed_load(&call->function)];
	failed = api_result_failed(function, result);
	if (unlikely(failed))
		look_into_failure(call, function, result);
	while ((out = thread_begin_record(RING_MAX_RECORD))) {
		uint64_t unknown_kernel;

		open_call_describe(call, out, end, result);
		unknown_kernel = capture_call(&out->record, function, open_call_words(call));
		if (likely(!unknown_kernel) || !define_kernels) {
			if (unlikely(failed) && !(out->record.flags & RECORD_OWN))
				evidence_attach(&out->record, call);
			if (out->record.flags & RECORD_STACKED)
				out->record.payload[out->record.words++] =
					relaxed_load(&call->stack);
			thread_publish(out);
			break;
		}
		/* A definition goes first in the ring, so this record is made again after it. */
		thread_end_record(call + 1);
		define_kernels = kernels_define(unknown_kernel, relaxed_load(&call->token));
	}
	if (unlikely(!out) && !(relaxed_load(&call->flags) & RECORD_OWN)) {
		thread_count_drop();
		evidence_drop_facts();
	}
	open_call_pop(call);
	return result;
}

/* Whether this success only repeats the last one, with no other news in between. */
static bool poll_repeats(const struct ring_call *call, uint64_t count)
{
	return self.last_poll.handle == open_call_words(call)[0] && self.last_poll.count == count &&
	       self.last_poll.head == relaxed_load(&self.writer.ring->head);
}

int call_finish_counted(struct ring_call *call, int result)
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
		open_call_count_and_pop(call, count);
		return result;
	}
	now = image_now(false);
	ordered_store(&call->flags, RECORD_UNTIMED);
	ordered_store(&call->token, now);
	self.last_poll.handle = completes ? open_call_words(call)[0] : UINT64_MAX;
	self.last_poll.count = relaxed_load(count);
	call_finish_recorded(call, now, result);
	self.last_poll.head = relaxed_load(&self.writer.ring->head);
	return result;
}

static ALWAYS_INLINE int make_call(const struct binding *binding, void *real,
				   struct cpu_arguments *arguments)
{
	const struct api_function *function = &api_builtin.functions[binding->function];

	if (unlikely(function->hook))
		return hooks_call(binding, real, arguments);
	return cpu_call(real, arguments, function->stack_words);
}

static ALWAYS_INLINE int record_call(struct binding *binding, void *real,
				     struct cpu_arguments *arguments, uint16_t flags)
{
	const struct api_function *function = &api_builtin.functions[binding->function];
	bool ordered = function->flags & API_ORDERED;
	struct ring_call *call;
	int result = 0;
	bool changed;

	if (unlikely(atomic_load_explicit(&binding->path, memory_order_acquire) == PATH_UNCHOSEN))
		binding_choose_path(binding);
	if (unlikely(relaxed_load(&binding->path) == PATH_PASSED) && !flags)
		return make_call(binding, real, arguments);
	changed = relaxed_load(&binding->path) == PATH_CHANGED;
	if (unlikely(changed) && (result = inject_next(binding->function)))
		flags |= RECORD_INJECTED;
	if (binding->launched_word && !kernels_find(arguments->integer[binding->launched_word - 1]))
		kernels_announce(arguments->integer[binding->launched_word - 1]);
	call = open_call_push(binding->function, flags);
	open_call_set_words(call, arguments, function->integer_words, function->float_words,
			    function->stack_words);
	if (function->flags & API_QUERY && !image.all_calls && !flags) {
		open_call_start_counting(call, binding->function);
		return call_finish_counted(call, make_call(binding, real, arguments));
	}
	if (!(flags & RECORD_OWN))
		attach_stack(call, function);
	if (ordered)
		capture_before(function, open_call_words(call));
	ordered_store(&call->token, image_now(ordered));
	if (likely(!result))
		result = make_call(binding, real, arguments);
	if (unlikely(changed) && !result && sync_applies_to(binding->function))
		result = sync_await(call, binding);
	return call_finish_recorded(call, image_now(ordered), result);
}

void call_record_failure(enum api_row row, const struct cpu_arguments *arguments, int result)
{
	const struct api_function *function = &api_builtin.functions[row];
	bool attached = thread_enter();

	if (thread_can_record()) {
		struct ring_call *call = open_call_push(row, RECORD_UNTIMED);
		uint64_t now = image_now(false);

		open_call_set_words(call, arguments, function->integer_words, function->float_words,
				    function->stack_words);
		ordered_store(&call->token, now);
		call_finish_recorded(call, now, result);
	} else {
		thread_count_drop();
	}
	thread_leave(attached);
}

/* A shim in front of a library forwards to the function that is already being recorded. */
static inline bool is_forwarded(const struct binding *binding)
{
	return binding_is_spare(binding) && open_call_current() &&
	       relaxed_load(&open_call_current()->function) == binding->function;
}

int call_general(struct binding *binding, struct cpu_arguments *arguments, uint16_t flags)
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
	if (unlikely(binding_goes_by_caller(binding))) {
		binding = binding_for_caller(binding, cpu_caller_of(arguments));
		real = binding->real;
	}
	if (unlikely(is_forwarded(binding)))
		return cpu_call(real, arguments, function->stack_words);

	attached = thread_enter();
	if (thread_can_record()) {
		result = record_call(binding, real, arguments, flags);
		if (unlikely(function->flags & API_SAMPLED) && !result)
			sample_device(function->flags & API_ORDERED);
	} else {
		if (!flags)
			thread_count_drop();
		result = make_call(binding, real, arguments);
	}
	if (unlikely(function->hook))
		hooks_after(function, arguments, result);
	thread_leave(attached);
	return result;
}

static const uint64_t no_stack[CPU_MAX_STACK_WORDS];

int call_general_narrow(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e,
			struct binding *binding)
{
	struct cpu_arguments arguments = {.integer = {a, b, c, d, e}, .stack = no_stack};

	return call_general(binding, &arguments, 0);
}

bool call_own_is_possible(enum api_row function)
{
	struct binding *binding = &bindings[function];

	if (!binding->absent && !binding_resolve(binding))
		binding->absent = true;
	return !binding->absent;
}

static int call_as_own(struct binding *binding, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
	struct cpu_arguments arguments = {.integer = {a, b, c, d}, .stack = no_stack};
	int result;

	self.own_calls++;
	result = call_general(binding, &arguments, RECORD_OWN);
	self.own_calls--;
	return result;
}

int call_own(enum api_row function, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
	return call_own_is_possible(function) ? call_as_own(&bindings[function], a, b, c, d) : -1;
}

int call_own_beside(const void *other, enum api_row function, uint64_t a, uint64_t b, uint64_t c)
{
	void *real = object_symbol_beside(other, api_function_name(&api_builtin, function));
	struct binding *binding = real ? binding_for(function, real) : NULL;

	return binding ? call_as_own(binding, a, b, c, 0) : -1;
}
