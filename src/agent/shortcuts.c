/*
 * Where the stubs lead. Nearly every call is a query, a launch, a descriptor's or has only scalars,
 * and each of those has the general path with all that it does not need taken out. Between two
 * calls a framework evicts much of the agent from the caches, so what counts is how few lines and
 * pages a path touches: these read their binding, and no table. On anything unusual they rejoin the
 * general path. None takes a lock, allocates, formats or makes a system call.
 */
#include "agent/shortcuts.h"

#include "agent/stubs.h"

int call_wide(struct binding *binding, struct cpu_arguments *arguments);

static HOT NEVER_INLINE int shortcut_counted_wide(struct binding *binding,
						  const struct cpu_arguments *arguments)
{
	struct ring_call *call = push_wide(binding, arguments);
	_Atomic uint64_t *count = open_call_start_counting(call, binding->function);

	return finish_counted(
		call, binding, count,
		cpu_call(relaxed_load(&binding->target), arguments, binding->stack_words));
}

HOT NEVER_INLINE int shortcut_simple(NARROW_PARAMS)
{
	return record_outputs(NARROW_ARGUMENTS, binding->function, NO_SITE, 0);
}

NEVER_INLINE int shortcut_sited(NARROW_PARAMS)
{
	return record_sited(NARROW_ARGUMENTS, binding->function);
}

HOT NEVER_INLINE int shortcut_queues(NARROW_PARAMS)
{
	return record_outputs(NARROW_ARGUMENTS, binding->function, SITE,
			      stacks_take_site(CPU_LINK()));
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

#define OWN_ENTRY(name, path, shortcut)                                                            \
	NARROW_ENTRY(name, &bindings[API_##name], path, shortcut)                                  \
	HOT __attribute__((alias("enter_" #name), visibility("default"))) cpu_narrow_function name;
OWN_DRIVER_ENTRIES(OWN_ENTRY)

HOT int call_wide(struct binding *binding, struct cpu_arguments *arguments)
{
	enum path path = atomic_load_explicit(&binding->path, memory_order_acquire);

	if (unlikely(!thread_can_record() || binding_is_spare(binding)))
		path = PATH_GENERAL;
	if (path == PATH_COUNTED)
		return shortcut_counted_wide(binding, arguments);
	if (path == PATH_SCALED)
		return shortcut_scaled(binding, arguments);
	if (path == PATH_PASSED)
		return cpu_call(relaxed_load(&binding->target), arguments, binding->stack_words);
	return call_general(binding, arguments, 0);
}
