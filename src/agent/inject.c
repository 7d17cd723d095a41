#include "agent/inject.h"

#include "agent/thread.h"

static_assert(LIBRARIES <= INJECTION_LIBRARIES, "each needs a result");

bool inject_applies_to(enum api_row function)
{
	for (uint32_t i = 0; i < image_settings.injection_count; i++)
		if (injection_has_function(&image_settings.injections[i], function))
			return true;
	return false;
}

/* Every option counts the call, so that none shifts another's. The first that is due has it. */
int inject_next(enum api_row function)
{
	int result = 0;

	for (uint32_t i = 0; !self.own_calls && i < image_settings.injection_count; i++) {
		const struct injection *injection = &image_settings.injections[i];
		struct injection_tally *tally = &image_control->injection_tallies[i];

		if (!injection_has_function(injection, function))
			continue;
		tally->matched++;
		if (injection_is_due(injection, ++image.injection_calls[i]) && !result) {
			result = injection->results[api_builtin.functions[function].library];
			tally->injected++;
		}
	}
	return result;
}
