#include "agent/hooks.h"

#include <errno.h>

#include "agent/code.h"
#include "agent/driver_log.h"
#include "agent/forks.h"
#include "agent/gpu_times.h"
#include "agent/guard.h"
#include "agent/kernels.h"
#include "agent/library_log.h"
#include "agent/proc_address.h"
#include "agent/thread.h"

int hooks_call(const struct binding *binding, void *real, struct cpu_arguments *arguments)
{
	const struct api_function *function = &api_builtin.functions[binding->function];

	if (function->hook == API_HOOK_SEARCH && image.epoch && image_settings.guard)
		return guard_search(binding->function, real, arguments);
	if (function->hook == API_HOOK_LIBRARY_LOG && !self.own_calls)
		return library_log_call(binding, real, arguments);
	if (function->hook == API_HOOK_CODE)
		return code_call(binding->function, real, arguments);
	if (function->hook == API_HOOK_UNLOAD)
		kernels_forget_all();
	else if (function->hook == API_HOOK_LOG_CALLBACK)
		driver_log_shield(&arguments->integer[0], &arguments->integer[1]);
	return cpu_call(real, arguments, function->stack_words);
}

void hooks_after(const struct api_function *function, const struct cpu_arguments *arguments,
		 int result)
{
	const uint64_t *word = arguments->integer;
	int error = errno;

	/* Again, for a kernel that another thread defined while the unload ran. */
	if (function->hook == API_HOOK_UNLOAD)
		kernels_forget_all();
	else if (function->hook == API_HOOK_INIT && result == 0)
		driver_log_subscribe();
	else if (function->hook == API_HOOK_PROC_ADDRESS && result == 0)
		proc_address_wrap((const char *)word[0], (void **)word[1], (int)word[2], word[3]);
	if (function->hook == API_HOOK_INIT && result == 0) {
		forks_see_init();
		gpu_times_start();
	}
	errno = error;
}
