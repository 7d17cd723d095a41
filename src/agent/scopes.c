/*
 * No function tells which objects are global without touching dlerror(), so this reads glibc's own
 * lists. Another thread's dlopen may be filling one, so their entries are compared, never followed.
 */
#include "agent/scopes.h"

#include "base/x86_64.h"

/* glibc's struct r_scope_elem. The program and each object that was given to dlopen have one. */
struct scope {
	const struct link_map *const *_Atomic maps;
	_Atomic unsigned count;
};

/* How _rtld_global begins. */
struct first_namespace {
	const struct link_map *program;
	unsigned count;
	const struct scope *global;
};

/* The global scope is the program's own, which shows where in a link_map any object's is; or 0. */
static size_t scope_offset(void)
{
	static const struct first_namespace *_Atomic first;
	size_t offset;

	if (!first)
		first = objects_next_symbol("_rtld_global");
	if (!first || first->program != _r_debug.r_map)
		return 0;
	offset = (uintptr_t)first->global - (uintptr_t)first->program;
	return offset < CPU_PAGE ? offset : 0;
}

static uint32_t place_in_scope_of(const struct link_map *root, size_t offset,
				  const struct link_map *map)
{
	const struct scope *scope = (const void *)((const char *)root + offset);
	/* First, since a list is replaced by a longer one before it grows. */
	unsigned count = scope->count;
	const struct link_map *const *maps = scope->maps;

	for (uint32_t place = 0; maps && place < count; place++)
		if (maps[place] == map)
			return place;
	return SCOPE_UNSEEN;
}

static const struct link_map *map_from(const struct link_map *map, const struct object *object)
{
	while (map && map->l_ld != object->dynamic)
		map = map->l_next;
	return map;
}

uint32_t scopes_rank(const struct object *user, const struct object *candidate)
{
	const struct link_map *program = _r_debug.r_map, *root = program;
	const struct link_map *user_map = map_from(program, user);
	const struct link_map *map = map_from(program, candidate);
	size_t offset = scope_offset();
	uint32_t global, local;

	if (!offset || !user_map || !map)
		return 0;
	while (root && place_in_scope_of(root, offset, user_map) == SCOPE_UNSEEN)
		root = root->l_next;
	local = root ? place_in_scope_of(root, offset, map) : SCOPE_UNSEEN;
	global = place_in_scope_of(program, offset, map);
	/* What a later dlopen brought in was not there when the user was bound. */
	if (global != SCOPE_UNSEEN && (local != SCOPE_UNSEEN || map_from(map, user)))
		return global;
	return local == SCOPE_UNSEEN ? local : SCOPE_UNSEEN / 2 + local;
}
