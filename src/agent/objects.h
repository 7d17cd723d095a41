/*
 * The objects that the loader has mapped, read straight from their ELF tables. Asking the loader
 * would clear or set the program's dlerror(), and would not see RTLD_LOCAL libraries.
 */
#ifndef CULENS_AGENT_OBJECTS_H
#define CULENS_AGENT_OBJECTS_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>

struct object {
	uintptr_t base;
	const ElfW(Dyn) * dynamic;
	const char *path;
	const ElfW(Phdr) * segments; /* From object_at alone. */
	size_t segment_count;
};

struct object object_from_link_map(const struct link_map *map);
bool object_at(const void *address, struct object *out);
bool object_is_agent(const struct object *object);
void *object_symbol(const struct object *object, const char *name);

/* In the object that has this address in it. */
static inline void *object_symbol_beside(const void *address, const char *name)
{
	struct object object;

	return object_at(address, &object) ? object_symbol(&object, name) : NULL;
}

/* Returns its size, or 0 if there is none. */
size_t object_build_id(const struct object *object, const uint8_t **id);

/* Whether its DT_SONAME, or one of its DT_NEEDED, starts with `prefix`. */
bool object_is_named(const struct object *object, const char *prefix);
bool object_needs(const struct object *object, const char *prefix);

bool object_has_version(const struct object *object, const char *version);

/* The object must define it. */
bool object_symbol_has_version(const struct object *object, const char *name);

bool object_is_needed_by(const struct object *object, const struct object *caller);

/* Where it keeps a function's address, which leads to its own code until it is bound; or NULL. */
const void *const *object_import(const struct object *object, const char *name);

/* Takes the objects in load order, until the visitor returns true. Returns whether it did. */
typedef bool object_visitor(const struct object *object, void *context);
bool objects_visit(object_visitor *visitor, void *context);

/* How often one has been loaded or unloaded; or 0 where that cannot be asked. */
uint64_t objects_changes(void);

/* Whether any may have been unloaded since this was last asked. */
bool objects_may_have_gone(void);

/* The first definition after the agent's own, in load order. */
void *objects_next_symbol(const char *name);

/* The same, among objects that define that version of their symbols, unless it is NULL. */
void *objects_next_symbol_of(const char *name, const char *version);

/* The definition in `caller` itself, or else in an object that it names as needed; or NULL. */
void *objects_symbol_for(const struct object *caller, const char *name);

/*
 * The same as objects_next_symbol for a function of libc, kept in *cache. It takes no lock and
 * calls nothing, since allocators and sanitizers use dlsym before libc is ready.
 */
void *objects_libc_function(const char *name, void *_Atomic *cache);

struct definition {
	struct object object;
	const char *address;
	size_t size;
};

/* The first among all objects, the main program too. That object may not be relocated yet. */
bool objects_first_definition(const char *name, struct definition *out);

#endif
