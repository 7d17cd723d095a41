#include "agent/objects.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/peek.h"
#include "base/macros.h"
#include "base/prefix.h"
#include "base/x86_64.h"

#define VERSION_HIDDEN 0x8000

static const void *dynamic_table(const struct object *object, ElfW(Sxword) tag)
{
	/* The loader relocates these in place, unless the section is read-only. */
	for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < object->base
									   ? object->base
									   : 0));
	return NULL;
}

static void *definition(const struct object *object, uint32_t index, const char *name)
{
	const ElfW(Sym) *symbol = (const ElfW(Sym) *)dynamic_table(object, DT_SYMTAB) + index;
	const char *found = (const char *)dynamic_table(object, DT_STRTAB) + symbol->st_name;
	const ElfW(Half) *versions = dynamic_table(object, DT_VERSYM);
	void *address = (void *)(object->base + symbol->st_value);

	if (symbol->st_shndx == SHN_UNDEF || (versions && versions[index] & VERSION_HIDDEN) ||
	    !starts_with(found, name) || !starts_with(name, found))
		return NULL;
	return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)()
							       : address;
}

static void *find_by_gnu_hash(const struct object *object, const uint32_t *table, const char *name)
{
	uint32_t bucket_count = table[0], first_hashed = table[1], hash = 5381;
	const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(table + 4) + table[2]);
	const uint32_t *chain = buckets + bucket_count;

	for (const char *at = name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	for (uint32_t index = buckets[hash % bucket_count]; index && index >= first_hashed;
	     index++) {
		uint32_t link = chain[index - first_hashed];
		void *address = (link | 1) == (hash | 1) ? definition(object, index, name) : NULL;

		if (address || link & 1)
			return address;
	}
	return NULL;
}

static void *find_by_sysv_hash(const struct object *object, const uint32_t *table, const char *name)
{
	const uint32_t *buckets = table + 2, *chain = buckets + table[0];
	void *address = NULL;
	uint32_t hash = 0;

	for (const char *at = name; *at; at++) {
		hash = (hash << 4) + (unsigned char)*at;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	for (uint32_t index = buckets[hash % table[0]]; index && !address; index = chain[index])
		address = definition(object, index, name);
	return address;
}

void *object_symbol(const struct object *object, const char *name)
{
	const uint32_t *table = dynamic_table(object, DT_GNU_HASH);

	if (table && table[0])
		return find_by_gnu_hash(object, table, name);
	table = dynamic_table(object, DT_HASH);
	return table && table[0] ? find_by_sysv_hash(object, table, name) : NULL;
}

/* The object must define it. */
static uint32_t index_of_symbol(const struct object *object, const char *name)
{
	uint32_t index = 0;

	while (!definition(object, index, name))
		index++;
	return index;
}

bool object_symbol_has_version(const struct object *object, const char *name)
{
	const ElfW(Half) *versions = dynamic_table(object, DT_VERSYM);

	return versions && dynamic_table(object, DT_VERDEF) &&
	       versions[index_of_symbol(object, name)] > VER_NDX_GLOBAL;
}

static bool has_name(const struct object *object, ElfW(Sxword) tag, const char *prefix)
{
	const char *strings = dynamic_table(object, DT_STRTAB);

	for (const ElfW(Dyn) *entry = object->dynamic; strings && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag && starts_with(strings + entry->d_un.d_val, prefix))
			return true;
	return false;
}

bool object_is_named(const struct object *object, const char *prefix)
{
	return has_name(object, DT_SONAME, prefix);
}

bool object_needs(const struct object *object, const char *prefix)
{
	return has_name(object, DT_NEEDED, prefix);
}

bool object_has_version(const struct object *object, const char *version)
{
	const char *at = dynamic_table(object, DT_VERDEF);

	while (at) {
		const ElfW(Verdef) *defined = (const void *)at;
		const char *name = (const char *)dynamic_table(object, DT_STRTAB) +
				   ((const ElfW(Verdaux) *)(at + defined->vd_aux))->vda_name;

		if (starts_with(name, version) && starts_with(version, name))
			return true;
		at = defined->vd_next ? at + defined->vd_next : NULL;
	}
	return false;
}

bool object_is_needed_by(const struct object *object, const struct object *caller)
{
	const char *strings = dynamic_table(object, DT_STRTAB);

	for (const ElfW(Dyn) *entry = object->dynamic; strings && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_SONAME)
			return object_needs(caller, strings + entry->d_un.d_val);
	return false;
}

static size_t dynamic_value(const struct object *object, ElfW(Sxword) tag)
{
	for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

static const void *const *import_among(const struct object *object, const ElfW(Rela) * relocations,
				       size_t first, size_t size, const char *name)
{
	const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
	const char *strings = dynamic_table(object, DT_STRTAB);

	for (size_t i = first; relocations && i < size / sizeof(*relocations); i++) {
		const char *found = strings + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;

		if (cpu_is_import(ELF64_R_TYPE(relocations[i].r_info)) &&
		    starts_with(found, name) && starts_with(name, found))
			return (const void *const *)(object->base + relocations[i].r_offset);
	}
	return NULL;
}

const void *const *object_import(const struct object *object, const char *name)
{
	const void *const *called = import_among(object, dynamic_table(object, DT_JMPREL), 0,
						 dynamic_value(object, DT_PLTRELSZ), name);

	return called ? called
		      : import_among(object, dynamic_table(object, DT_RELA),
				     dynamic_value(object, DT_RELACOUNT),
				     dynamic_value(object, DT_RELASZ), name);
}

size_t object_build_id(const struct object *object, const uint8_t **id)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const ElfW(Phdr) *segment = &object->segments[i];
		uintptr_t at = object->base + segment->p_vaddr, end = at + segment->p_memsz;
		size_t step = MOST(segment->p_align, 4);

		while (segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= end) {
			const ElfW(Nhdr) *note = (const void *)at;

			*id = (const uint8_t *)(at +
						ROUND_UP(sizeof(*note) + note->n_namesz, step));
			at = (uintptr_t)*id + ROUND_UP(note->n_descsz, step);
			if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
			    starts_with((const char *)(note + 1), ELF_NOTE_GNU))
				return note->n_descsz;
		}
	}
	return 0;
}

bool object_is_agent(const struct object *object)
{
	return object->dynamic == _DYNAMIC;
}

static pid_t loaded_in;

__attribute__((constructor)) static void note_pid(void)
{
	loaded_in = getpid();
}

/*
 * The child of a fork inherits dl_iterate_phdr's lock as it was, perhaps held by a thread that is
 * not there. While it has one thread it needs no lock, and goes another way.
 */
static bool is_lone_child(void)
{
	struct stat threads;
	int error = errno;
	bool lone = loaded_in && loaded_in != getpid() && !stat("/proc/self/task", &threads) &&
		    threads.st_nlink == 2 + 1;

	errno = error;
	return lone;
}

struct object object_from_link_map(const struct link_map *map)
{
	return (struct object){map->l_addr, map->l_ld, map->l_name, NULL, 0};
}

struct symbol_search {
	const char *name;
	const char *version;	     /* Or NULL. */
	const struct object *caller; /* Or NULL. */
	bool past_agent;
	void *address;
};

static bool search_object(const struct object *object, void *context)
{
	struct symbol_search *search = context;

	if (search->past_agent &&
	    (!search->version || object_has_version(object, search->version)) &&
	    (!search->caller || object_is_needed_by(object, search->caller)))
		search->address = object_symbol(object, search->name);
	search->past_agent |= object_is_agent(object);
	return search->address;
}

/* The fork may have come during a dlclose, which unmaps an object before it unlists it. */
static bool visit_in_lone_child(object_visitor *visitor, void *context)
{
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		struct object object = object_from_link_map(map);

		if (peek_is_readable(object.dynamic, 1) && visitor(&object, context))
			return true;
	}
	return false;
}

static void *next_symbol_without_lock(struct symbol_search search)
{
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		struct object object = object_from_link_map(map);

		if (search_object(&object, &search))
			break;
	}
	return search.address;
}

static struct object describe(const struct dl_phdr_info *info)
{
	struct object object = {info->dlpi_addr, NULL, info->dlpi_name, info->dlpi_phdr,
				info->dlpi_phnum};

	for (int i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
			object.dynamic = (const void *)(object.base + info->dlpi_phdr[i].p_vaddr);
	return object;
}

/* The program's own segments need not be side by side, so its header may not be where it starts. */
static struct object with_segments(const struct link_map *map, const ElfW(Ehdr) * header)
{
	struct object object = object_from_link_map(map);

	if (map == _r_debug.r_map) {
		object.segments = (const void *)getauxval(AT_PHDR);
		object.segment_count = getauxval(AT_PHNUM);
	} else if (starts_with((const char *)header->e_ident, ELFMAG)) {
		object.segments = (const void *)((const char *)header + header->e_phoff);
		object.segment_count = header->e_phnum;
	}
	return object;
}

#ifndef DLFO_STRUCT_HAS_EH_DBASE
/* As glibc 2.35 declares them: a build for an older one mostly runs on a newer. */
struct dl_find_object {
	unsigned long long dlfo_flags;
	void *dlfo_map_start, *dlfo_map_end;
	struct link_map *dlfo_link_map;
	void *dlfo_eh_frame;
	unsigned long long reserved[7];
};

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
int _dl_find_object(void *address, struct dl_find_object *result);
#endif
#pragma weak _dl_find_object

struct address_search {
	uintptr_t address;
	struct object *out;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *context)
{
	struct address_search *search = context;

	(void)size;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    search->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			*search->out = describe(info);
			return 1;
		}
	}
	return 0;
}

static bool object_at_with_lock(const void *address, struct object *out)
{
	struct link_map *map;
	Dl_info info;

	if (!is_lone_child())
		return dl_iterate_phdr(match_address,
				       &(struct address_search){(uintptr_t)address, out});
	if (!dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP))
		return false;
	*out = with_segments(map, info.dli_fbase);
	return true;
}

/*
 * With no lock, where glibc allows. Stacks are taken inside malloc and under the GIL, which another
 * thread may be waiting for in a callback of dl_iterate_phdr.
 */
bool object_at(const void *address, struct object *out)
{
	struct dl_find_object found;

	if (!_dl_find_object)
		return object_at_with_lock(address, out);
	if (_dl_find_object((void *)address, &found))
		return false;
	*out = with_segments(found.dlfo_link_map, found.dlfo_map_start);
	return true;
}

static int read_unloads(struct dl_phdr_info *info, size_t size, void *unloads)
{
	(void)size;
	*(unsigned long long *)unloads = info->dlpi_subs;
	return 1;
}

bool objects_may_have_gone(void)
{
	static _Atomic unsigned long long seen;
	unsigned long long unloads = 0;

	if (is_lone_child())
		return true;
	dl_iterate_phdr(read_unloads, &unloads);
	return atomic_exchange(&seen, unloads) != unloads;
}

static int read_changes(struct dl_phdr_info *info, size_t size, void *changes)
{
	(void)size;
	*(uint64_t *)changes = info->dlpi_adds + info->dlpi_subs;
	return 1;
}

uint64_t objects_changes(void)
{
	uint64_t changes = 0;

	if (!is_lone_child())
		dl_iterate_phdr(read_changes, &changes);
	return changes;
}

struct visit {
	object_visitor *visitor;
	void *context;
};

static int visit_one(struct dl_phdr_info *info, size_t size, void *context)
{
	const struct visit *visit = context;
	struct object object = describe(info);

	(void)size;
	return visit->visitor(&object, visit->context);
}

bool objects_visit(object_visitor *visitor, void *context)
{
	return is_lone_child() ? visit_in_lone_child(visitor, context)
			       : dl_iterate_phdr(visit_one, &(struct visit){visitor, context});
}

static void *next_symbol(struct symbol_search search)
{
	objects_visit(search_object, &search);
	return search.address;
}

void *objects_next_symbol(const char *name)
{
	return next_symbol((struct symbol_search){.name = name});
}

void *objects_next_symbol_of(const char *name, const char *version)
{
	return next_symbol((struct symbol_search){.name = name, .version = version});
}

void *objects_symbol_for(const struct object *caller, const char *name)
{
	void *own = object_is_agent(caller) ? NULL : object_symbol(caller, name);

	return own ? own : next_symbol((struct symbol_search){.name = name, .caller = caller});
}

void *objects_libc_function(const char *name, void *_Atomic *cache)
{
	/* The walk ends at libc, among objects that were loaded at the start and never move. */
	if (!*cache)
		*cache = next_symbol_without_lock((struct symbol_search){.name = name});
	return *cache;
}

struct definition_search {
	const char *name;
	struct definition *out;
};

static bool take_definition(const struct object *object, void *context)
{
	struct definition_search *search = context;
	const char *address = object_symbol(object, search->name);
	const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);

	if (!address)
		return false;
	*search->out = (struct definition){*object, address,
					   symbols[index_of_symbol(object, search->name)].st_size};
	return true;
}

bool objects_first_definition(const char *name, struct definition *out)
{
	return objects_visit(take_definition, &(struct definition_search){name, out});
}
