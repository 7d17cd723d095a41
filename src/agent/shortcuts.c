/*
 * Where the stubs lead. Nearly every call is a query, a launch, a descriptor's or has only scalars,
 * and each of those has the general path with all that it does not need taken out. Between two
 * calls a framework evicts much of the agent from the caches, so what counts is how few lines and
 * pages a path touches: these read their binding, and no table. On anything unusual they rejoin the
 * general path. None takes a lock, allocates, formats or makes a system call.
 */
#include "agent/shortcuts.h"

#include "agent/stacks.h"
#include "agent/stubs.h"

#define SIMPLE_RECORD                                                                              \
	(sizeof(struct ring_record) + 8L * (NARROW_WORDS + 1) +                                    \
	 SIMPLE_MAX_OUTPUTS * capture_span(8))

int call_narrow(NARROW_PARAMS);
int call_wide(struct binding *binding, struct cpu_arguments *arguments);

static ALWAYS_INLINE int count_narrow(NARROW_PARAMS, uint16_t function)
{
	struct ring_call *call = push_narrow(function, a, b, c, d, e);
	_Atomic uint64_t *count = open_call_start_counting(call, function);

	return finish_counted(call, binding, count, call_real(binding, a, b, c, d, e));
}

HOT int shortcut_counted(NARROW_PARAMS)
{
	return count_narrow(NARROW_ARGUMENTS, binding->function);
}

static HOT NEVER_INLINE int shortcut_counted_wide(struct binding *binding,
						  const struct cpu_arguments *arguments)
{
	struct ring_call *call = push_wide(binding, arguments);
	_Atomic uint64_t *count = open_call_start_counting(call, binding->function);

	return finish_counted(
		call, binding, count,
		cpu_call(relaxed_load(&binding->target), arguments, binding->stack_words));
}

static ALWAYS_INLINE int record_outputs(NARROW_PARAMS, bool is_sited, uint64_t stack)
{
	struct ring_call *call = push_narrow(binding->function, a, b, c, d, e);
	struct ring_record *out;
	uint64_t end, *word;
	int result;

	if (is_sited)
		open_call_set_stack(call, stack);
	ordered_store(&call->token, cpu_ticks());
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
	if (is_sited)
		*word++ = stack;
	return finish_record(call, out, word);
}

HOT NEVER_INLINE int shortcut_simple(NARROW_PARAMS)
{
	return record_outputs(NARROW_ARGUMENTS, false, 0);
}

HOT NEVER_INLINE int shortcut_sited(NARROW_PARAMS)
{
	return record_outputs(NARROW_ARGUMENTS, true, stacks_take_with_caller(CPU_CALLER()));
}

HOT NEVER_INLINE int shortcut_queues(NARROW_PARAMS)
{
	return record_outputs(NARROW_ARGUMENTS, true, stacks_take_site(CPU_CALLER()));
}

static HOT int shortcut_passed(NARROW_PARAMS)
{
	return call_real(binding, a, b, c, d, e);
}

/* One jump, where a row of tests would be mispredicted several times. */
static narrow_shortcut *const narrow_shortcuts[PATHS] = {
	[PATH_SIMPLE] = shortcut_simple,     [PATH_SITED] = shortcut_sited,
	[PATH_SETTER] = shortcut_setter,     [PATH_CONFIGURED_LAUNCH] = shortcut_configured_launch,
	[PATH_CREATE] = shortcut_create,     [PATH_DESTROY] = shortcut_destroy,
	[PATH_FINALIZE] = shortcut_finalize, [PATH_QUEUES] = shortcut_queues,
	[PATH_PASSED] = shortcut_passed,
};

HOT int call_narrow(NARROW_PARAMS)
{
	enum path path = atomic_load_explicit(&binding->path, memory_order_acquire);

	if (unlikely(!thread_can_record()))
		return call_general_narrow(NARROW_ARGUMENTS);
	if (likely(path == PATH_COUNTED))
		return count_narrow(NARROW_ARGUMENTS, binding->function);
	if (likely(narrow_shortcuts[path]))
		return narrow_shortcuts[path](NARROW_ARGUMENTS);
	return call_general_narrow(NARROW_ARGUMENTS);
}

#define OWN_ENTRY(name)                                                                            \
	HOT int enter_##name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e)           \
	{                                                                                          \
		struct binding *binding = &bindings[API_##name];                                   \
                                                                                                   \
		if (likely(binding->path == PATH_COUNTED) && thread_can_record())                  \
			return count_narrow(NARROW_ARGUMENTS, API_##name);                         \
		return call_narrow(NARROW_ARGUMENTS);                                              \
	}                                                                                          \
	HOT __attribute__((alias("enter_" #name), visibility("default"))) cpu_narrow_function name;
OWN_ENTRIES(OWN_ENTRY)

HOT int call_wide(struct binding *binding, struct cpu_arguments *arguments)
{
	enum path path = atomic_load_explicit(&binding->path, memory_order_acquire);

	if (unlikely(!thread_can_record() || binding_is_spare(binding)))
		path = PATH_GENERAL;
	if (likely(path == PATH_LAUNCH))
		return shortcut_launch(binding, arguments);
	if (path == PATH_COUNTED)
		return shortcut_counted_wide(binding, arguments);
	if (path == PATH_SCALED)
		return shortcut_scaled(binding, arguments);
	if (path == PATH_PASSED)
		return cpu_call(relaxed_load(&binding->target), arguments, binding->stack_words);
	return call_general(binding, arguments, 0);
}
