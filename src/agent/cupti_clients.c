#include "agent/cupti_clients.h"

#include <stdatomic.h>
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

static int forward(void *real, PARAMS)
{
	if (!real)
		return CUPTI_NOT_INITIALISED;
	gpu_times_step_aside();
	return ((watched_function *)real)(a, b, c, d);
}

static void *definition_for(const void *caller, const char *name)
{
	struct object object;
	void *real = object_at(caller, &object) ? objects_symbol_for(&object, name) : NULL;

	return real ? real : objects_next_symbol(name);
}

/* One entry for those who link to it, and one for those who look it up. */
#define ENTRIES(name)                                                                              \
	static void *_Atomic found_##name;                                                         \
	__attribute__((visibility("default"))) watched_function name;                              \
	int name(PARAMS)                                                                           \
	{                                                                                          \
		return forward(definition_for(__builtin_return_address(0), #name), a, b, c, d);    \
	}                                                                                          \
	static int enter_##name(PARAMS)                                                            \
	{                                                                                          \
		return forward(found_##name, a, b, c, d);                                          \
	}
WATCHED(ENTRIES)

#define ROW(name) {#name, enter_##name, &found_##name},
static const struct watched {
	const char *name;
	watched_function *entry;
	void *_Atomic *found;
} watched[] = {WATCHED(ROW)};

static const struct watched *find(const char *name)
{
	for (size_t i = 0; name && starts_with(name, "cupti") && i < ARRAY_SIZE(watched); i++)
		if (!strcmp(watched[i].name, name))
			return &watched[i];
	return NULL;
}

bool cupti_clients_watch(const char *name)
{
	return find(name);
}

void *cupti_clients_entry(const char *name, void *found)
{
	const struct watched *row = find(name);

	if (!found)
		return NULL;
	*row->found = found;
	return row->entry;
}
