#include "agent/cupti_clients.h"

#include <string.h>

#include "agent/cupti_api.h"
#include "agent/gpu_times.h"
#include "agent/objects.h"
#include "base/macros.h"
#include "base/prefix.h"

#define WATCHED(F)                                                                                 \
	F(cuptiSubscribe)                                                                          \
	F(cuptiSubscribe_v2)                                                                       \
	F(cuptiActivityRegisterCallbacks)                                                          \
	F(cuptiActivityRegisterTimestampCallback)                                                  \
	F(cuptiActivityEnable)                                                                     \
	F(cuptiFinalize)

/* None of them takes more. */
#define PARAMS uint64_t a, uint64_t b, uint64_t c, uint64_t d
typedef int watched_function(PARAMS);

static int forward(const void *caller, const char *name, PARAMS)
{
	struct object object;
	void *real = object_at(caller, &object) ? objects_symbol_for(&object, name) : NULL;

	if (!real)
		real = objects_next_symbol(name);
	if (!real)
		return CUPTI_NOT_INITIALISED;
	gpu_times_step_aside();
	return ((watched_function *)real)(a, b, c, d);
}

#define EXPORT(name)                                                                               \
	__attribute__((visibility("default"))) watched_function name;                              \
	int name(PARAMS)                                                                           \
	{                                                                                          \
		return forward(__builtin_return_address(0), #name, a, b, c, d);                    \
	}
WATCHED(EXPORT)

bool cupti_clients_watch(const char *name)
{
#define NAME(function) #function,
	static const char names[][40] = {WATCHED(NAME)};

	for (size_t i = 0; name && starts_with(name, "cupti") && i < ARRAY_SIZE(names); i++)
		if (!strcmp(names[i], name))
			return true;
	return false;
}
