#include "agent/hooks.h"

#include <errno.h>

#include "agent/driver_log.h"
#include "agent/kernels.h"
#include "agent/proc_address.h"

void hooks_before(const struct api_function *function, struct cpu_arguments *arguments)
{
	if (function->hook == API_HOOK_UNLOAD)
		kernels_forget_all();
	else if (function->hook == API_HOOK_LOG_CALLBACK)
		driver_log_shield(&arguments->integer[0], &arguments->integer[1]);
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
	errno = error;
}
