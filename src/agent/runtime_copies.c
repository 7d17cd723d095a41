/*
 * Wheels bring private copies of the runtime, with other names and the same symbol version, and
 * other libraries put functions of their own in front of it. An object has registered its kernels
 * with one copy, so its calls must go to that one. It is not always the one that the object needs
 * by name, since a global copy comes first.
 */
#include "agent/runtime_copies.h"

#include <stddef.h>

#include "agent/scopes.h"
#include "base/hash.h"
#include "base/macros.h"

#define MAX_DEFINERS 16

struct definer {
	struct object object;
	void *function;
	bool is_copy;
};

struct census {
	const char *name, *version;
	const void *caller, *looked_up;
	bool past_agent;
	struct definer definers[MAX_DEFINERS];
	size_t count, copies;
	bool importers_only;
	void *choice;
	bool is_divided;
	uint64_t parties;
};

/* A definition without a version satisfies a reference to any. */
static bool count_object(const struct object *object, void *context)
{
	struct census *census = context;
	void *function = census->past_agent ? object_symbol(object, census->name) : NULL;
	bool is_copy = function && object_has_version(object, census->version);

	census->past_agent |= object_is_agent(object);
	if (is_copy || (function && !object_symbol_has_version(object, census->name))) {
		census->definers[census->count++] = (struct definer){*object, function, is_copy};
		census->copies += is_copy;
	}
	return census->count == MAX_DEFINERS;
}

/* The agent does not export these, so the loader has bound them as it would have the rest. */
static const char *const witnesses[] = {"__cudaRegisterFatBinary", "cudaGetLastError",
					"cudaPeekAtLastError", "cudaGetErrorString",
					"cudaGetDevice"};

/* The scopes may have changed since. NULL if it has bound no witness. */
static const struct definer *copy_bound_by(const struct census *census, const struct object *user)
{
	for (size_t w = 0; census->copies > 1 && w < ARRAY_SIZE(witnesses); w++) {
		const void *const *bound = object_import(user, witnesses[w]);

		for (size_t i = 0; bound && *bound && i < census->count; i++)
			if (census->definers[i].is_copy &&
			    object_symbol(&census->definers[i].object, witnesses[w]) == *bound)
				return &census->definers[i];
	}
	return NULL;
}

/* NULL if the object is no user. */
static void *choice_of(const struct census *census, const struct object *user)
{
	const struct definer *needed = NULL, *bound, *best;
	uint32_t best_rank = SCOPE_UNSEEN;

	for (size_t i = census->count; i--;)
		if (object_is_needed_by(&census->definers[i].object, user))
			needed = &census->definers[i];
	if (!needed || (census->importers_only && !object_import(user, census->name)))
		return NULL;
	bound = copy_bound_by(census, user);
	best = bound ? bound : needed;
	for (size_t i = 0; i < census->count; i++) {
		const struct definer *definer = &census->definers[i];
		uint32_t rank = bound && definer->is_copy && definer != bound
					? SCOPE_UNSEEN
					: scopes_rank(user, &definer->object);

		if (rank < best_rank) {
			best = definer;
			best_rank = rank;
		}
	}
	return best->function;
}

static bool disagrees(const struct object *object, void *context)
{
	struct census *census = context;
	void *choice = choice_of(census, object);

	if (!census->choice)
		census->choice = choice;
	return choice && choice != census->choice;
}

/* Leaves the first choice: that of whoever looked the function up, or else of the first user. */
static bool users_disagree(struct census *census, bool importers_only)
{
	census->importers_only = importers_only;
	census->choice = NULL;
	for (size_t i = 0; i < census->count; i++)
		if (census->definers[i].function == census->looked_up)
			census->choice = census->definers[i].function;
	return objects_visit(disagrees, census);
}

static void *first_copy(const struct census *census)
{
	for (size_t i = 0; i < census->count; i++)
		if (census->definers[i].is_copy)
			return census->definers[i].function;
	return census->definers[0].function;
}

/* A visitor, so that no definer is unloaded meanwhile. */
static bool decide(const struct object *unused, void *context)
{
	struct census *census = context;
	struct object caller;
	void *own;

	(void)unused;
	objects_visit(count_object, census);
	/* To find an import takes a search, which is spared where it could not matter. */
	census->is_divided =
		census->count > 1 && users_disagree(census, false) && users_disagree(census, true);
	/* A caller that does not import the function came by a pointer, or through a tail call. */
	own = census->is_divided && census->caller && object_at(census->caller, &caller)
		      ? choice_of(census, &caller)
		      : NULL;
	if (own)
		census->choice = own;
	else if (!census->choice)
		census->choice = first_copy(census);
	return true;
}

void *runtime_copies_find(const char *name, const char *version, const void *caller,
			  const void *looked_up, bool *is_for_all)
{
	struct census census = {
		.name = name, .version = version, .caller = caller, .looked_up = looked_up};

	objects_visit(decide, &census);
	/* What stands in front may be the one that looks, and a stub would lead it back to itself.
	 */
	*is_for_all = !census.is_divided && (caller || census.copies == census.count);
	return census.choice;
}

static bool hash_if_user(const struct object *object, void *context)
{
	struct census *census = context;

	for (size_t i = 0; i < census->count; i++)
		if (object_is_needed_by(&census->definers[i].object, object))
			census->parties = hash_word(census->parties, (uintptr_t)object->dynamic);
	return false;
}

static bool hash_parties(const struct object *unused, void *context)
{
	struct census *census = context;

	(void)unused;
	objects_visit(count_object, census);
	for (size_t i = 0; i < census->count; i++)
		census->parties =
			hash_word(census->parties, (uintptr_t)census->definers[i].function);
	if (census->count > 1)
		objects_visit(hash_if_user, census);
	return true;
}

uint64_t runtime_copies_parties(const char *name, const char *version)
{
	struct census census = {.name = name, .version = version};

	objects_visit(hash_parties, &census);
	return census.parties | 1;
}
