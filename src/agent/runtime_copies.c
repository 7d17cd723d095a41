/*
 * Wheels bring private copies of the runtime, with other names and the same symbol version. An
 * object has registered its kernels with one of them, so its calls must go to that one. It is not
 * always the one that the object needs by name, since a global copy comes first.
 */
#include "agent/runtime_copies.h"

#include <stddef.h>

#include "agent/objects.h"
#include "base/macros.h"

#define MAX_COPIES 16
#define RUNTIME_NAME "libcudart"

struct census {
	const char *name, *version;
	bool past_agent, past_libc;
	void *interposed;
	struct object copies[MAX_COPIES];
	size_t count;
	bool is_divided;
};

/* What is loaded before libc is global, so a preload's definition there comes before any copy. */
static bool count_object(const struct object *object, void *context)
{
	struct census *census = context;

	census->past_libc |= object_is_named(object, "libc.so");
	if (!census->past_agent)
		census->past_agent = object_is_agent(object);
	else if (!census->past_libc && !census->count && !object_is_named(object, RUNTIME_NAME))
		census->interposed = object_symbol(object, census->name);
	else if (census->count < MAX_COPIES && object_has_version(object, census->version))
		census->copies[census->count++] = *object;
	return census->interposed;
}

/* The agent does not export these, so the loader has bound them as it would have the rest. */
static const char *const witnesses[] = {"__cudaRegisterFatBinary", "cudaGetLastError",
					"cudaPeekAtLastError", "cudaGetErrorString"};

static const struct object *copy_used_by(const struct census *census, const struct object *user)
{
	const struct object *needed = NULL;

	for (size_t i = census->count; i--;)
		if (object_is_needed_by(&census->copies[i], user))
			needed = &census->copies[i];
	for (size_t w = 0; needed && w < ARRAY_SIZE(witnesses); w++) {
		const void *bound = object_import(user, witnesses[w]);

		for (size_t i = 0; bound && i < census->count; i++)
			if (object_symbol(&census->copies[i], witnesses[w]) == bound)
				return &census->copies[i];
	}
	return needed ? needed : census->copies;
}

static bool uses_another_copy(const struct object *object, void *context)
{
	struct census *census = context;

	census->is_divided = copy_used_by(census, object) != census->copies;
	return census->is_divided;
}

void *runtime_copies_find(const char *name, const char *version, const void *caller,
			  bool *is_for_all)
{
	struct census census = {.name = name, .version = version};
	struct object user;

	*is_for_all = true;
	objects_visit(count_object, &census);
	if (census.interposed)
		return census.interposed;
	/* A runtime without versions satisfies a reference to any. */
	if (!census.count)
		return caller ? objects_next_symbol(name) : NULL;
	if (census.count > 1)
		objects_visit(uses_another_copy, &census);
	*is_for_all = !census.is_divided;
	return object_symbol(census.is_divided && caller && object_at(caller, &user)
				     ? copy_used_by(&census, &user)
				     : census.copies,
			     name);
}
