#include "params/debug/debug_types.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/unpacking.h"
#include "params/debug/debug_kernel.h"
#include "params/debug/debug_search.h"
#include "params/debug/stub_index.h"
#include "params/limit.h"
#include "symbols/debug_file.h"

/* How many stubs of one symbol are tried for a kernel whose own unit cannot be told. */
#define MOST_TRIED 64

struct reading {
	const char *origin;
	struct catalog *catalog;
	struct elf_file *file, *debug_file; /* The second is NULL unless it was stripped. */
	struct dwarf_file dwarf;
	struct debug_kernels kernels;
	struct map seen; /* Has a key for each kernel or type that is in the catalog. */
	struct error *err;
	int rc; /* Of the first failure. */
};

static void fail(struct reading *reading, const char *why)
{
	if (!reading->rc)
		reading->rc = error_explain(reading->err, EINVAL,
					    "cannot use the debug information of '%s': %s",
					    reading->origin, why);
}

static bool holds(const Elf_Data *data, const char *string)
{
	return memmem(data->d_buf, data->d_size, string, strlen(string));
}

/* Its strings are a small part of a large library's DWARF, and tell whether to read the rest. */
static bool may_mention(struct reading *reading, struct elf_file *file, const char *word)
{
	Elf_Scn *section = elf_file_section(file, "debug_str");
	Elf_Data *strings = elf_file_contents(file, section);
	GElf_Shdr header;

	if (!strings && gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED) {
		catalog_note(reading->catalog,
			     "the debug information of '%s' cannot be decompressed (%s): build "
			     "without -gz, or with -gz=zlib",
			     reading->origin, elf_errmsg(-1));
		return false;
	}
	return !word || !strings || holds(strings, word) || holds(strings, ".dwo") ||
	       elf_file_section(file, "gnu_debugaltlink");
}

/* Whether there is DWARF that may have the word, if that is not NULL. Finish it either way. */
static bool start(struct reading *reading, const struct elf_image *image, const char *word)
{
	struct elf_file *file;
	GElf_Ehdr header;

	reading->origin = image->origin;
	if (image->path)
		file = elf_file_open(
			open(image->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY),
			image->path);
	else
		file = elf_file_copy(image->bytes, image->size, image->origin, "debug_info");
	reading->file = file;
	if (file && !elf_file_section(file, "debug_info"))
		file = reading->debug_file = debug_file_find(file);
	if (!file || !elf_file_section(file, "debug_info") || !gelf_getehdr(file->elf, &header))
		return false;
	if (file->is_bloated)
		fail(reading, arena_format(&reading->catalog->arena,
					   "its sections come to more than the limit of %d times "
					   "its size and %ld MiB more",
					   UNPACK_RATIO, UNPACK_FREELY / MIB));
	if (file->is_bloated || !may_mention(reading, file, word))
		return false;
	reading->kernels.layouts = (struct debug_layouts){.file = &reading->dwarf,
							  .arena = &reading->catalog->arena,
							  .on_device = header.e_machine == EM_CUDA};
	if (!dwarf_file_open(&reading->dwarf, file))
		fail(reading, dwarf_errmsg(-1));
	return !reading->rc;
}

static int finish(struct reading *reading)
{
	map_free(&reading->seen, NULL);
	debug_kernels_free(&reading->kernels);
	dwarf_file_close(&reading->dwarf);
	elf_file_close(reading->debug_file);
	elf_file_close(reading->file);
	return reading->rc;
}

static void check_walk(struct reading *reading, bool was_sound)
{
	if (!was_sound)
		fail(reading, "its entries are damaged or cut short");
}

static const struct debug_kernel *describe(struct reading *reading, struct stub *stub)
{
	const struct debug_kernel *described = debug_kernel_of(&reading->kernels, stub);

	if (!described)
		fail(reading, reading->kernels.layouts.why.message);
	return described;
}

static bool is_new(struct reading *reading, uint64_t major, uint64_t minor)
{
	return !map_put(&reading->seen, major, minor, reading);
}

struct device_search {
	struct reading *reading;
	struct map untyped; /* By symbol. */
};

static bool visit_device_function(void *context, Dwarf_Die *die, uint64_t scope)
{
	struct device_search *search = context;
	struct stub stub = {.function = *die, .kernel = *die};
	const struct debug_kernel *described;
	struct signature *kernel;

	(void)scope;
	if (dwarf_tag(die) != DW_TAG_subprogram || dwarf_hasattr(die, DW_AT_declaration))
		return dwarf_tag(die) == DW_TAG_namespace;
	stub.symbol = entry_linkage_name(die);
	stub.symbol = stub.symbol ? stub.symbol : entry_string(die, DW_AT_name);
	kernel = map_get(&search->untyped, hash_string(0, stub.symbol), 0);
	described = kernel && !kernel->is_typed ? describe(search->reading, &stub) : NULL;
	if (described)
		debug_kernel_apply(&described->signature, kernel, &search->reading->catalog->arena);
	return false;
}

int debug_types_of_cubin(const struct elf_image *cubin, struct catalog *catalog, size_t first,
			 struct error *err)
{
	struct reading reading = {.catalog = catalog, .err = err};
	struct device_search search = {.reading = &reading};

	if (first < catalog->kernels.count && start(&reading, cubin, NULL)) {
		for (size_t i = first; i < catalog->kernels.count; i++) {
			struct signature *kernel = &catalog->kernels.items[i];

			if (kernel->symbol)
				map_put(&search.untyped, hash_string(0, kernel->symbol), 0, kernel);
		}
		check_walk(&reading,
			   dwarf_file_walk(&reading.dwarf, visit_device_function, &search));
	}
	map_free(&search.untyped, NULL);
	return finish(&reading);
}

/* The kernels of one group of stubs, for one target. */
struct namesakes {
	size_t count, matched;
};

static struct namesakes *namesakes_of(struct map *all, const stub_group *group,
				      const struct signature *kernel)
{
	uint64_t target =
		kernel->target.sm << 16 | (uint8_t)kernel->target.variant << 8 | kernel->form;

	return map_get_or_add(all, (uintptr_t)group, target, sizeof(struct namesakes));
}

/* Static kernels of several units may share a symbol. Code and DWARF are linked in one order. */
static struct stub *choose_stub(struct reading *reading, const stub_group *group,
				struct namesakes *namesakes, const struct signature *kernel)
{
	size_t own = namesakes->matched++ % group->count;

	for (size_t i = 0; i < LEAST(group->count, MOST_TRIED); i++) {
		struct stub *stub = group->items[(own + i) % group->count];
		const struct debug_kernel *described = describe(reading, stub);

		if (described && debug_kernel_fits(&described->signature, kernel))
			return stub;
	}
	/* With fewer stubs than kernels, this one's unit may have no debug information. */
	return namesakes->count <= group->count ? group->items[own] : NULL;
}

/* Instances of a template in several units are one kernel. */
static bool is_new_kernel(struct reading *reading, const struct stub *stub,
			  const struct signature *described)
{
	uint64_t hash = hash_word(hash_string(0, described->file), described->line);

	for (uint32_t i = 0; i < described->param_count; i++)
		hash = hash_word(hash, described->params[i].type->size);
	return is_new(reading, hash_string(0, stub->symbol), hash);
}

static void type_kernels(struct reading *reading, const struct stub_index *index, size_t first)
{
	struct signature *kernels = reading->catalog->kernels.items + first;
	size_t count = reading->catalog->kernels.count - first;
	const stub_group **groups = memory_zeroed(count, sizeof(void *));
	struct map namesakes = {0};

	for (size_t i = 0; i < count; i++) {
		groups[i] = kernels[i].symbol ? stub_index_find(index, kernels[i].symbol) : NULL;
		if (groups[i])
			namesakes_of(&namesakes, groups[i], &kernels[i])->count++;
	}
	for (size_t i = 0; i < count; i++) {
		struct signature *kernel = &kernels[i];
		struct stub *stub =
			groups[i] ? choose_stub(reading, groups[i],
						namesakes_of(&namesakes, groups[i], kernel), kernel)
				  : NULL;
		const struct debug_kernel *described = stub ? describe(reading, stub) : NULL;

		if (!described)
			continue;
		is_new_kernel(reading, stub, &described->signature);
		if (debug_kernel_lacks_types(kernel))
			debug_kernel_apply(&described->signature, kernel, &reading->catalog->arena);
	}
	map_free(&namesakes, free);
	free(groups);
}

/* -g1 leaves out parameters. The mangling shows whether there are none, or only an empty pack. */
static bool lacks_parameters(struct stub *stub, const struct signature *described)
{
	const char *name =
		stub->by_reference ? entry_string(&stub->function, DW_AT_name) : stub->symbol;

	return !described->param_count && !fnmatch("*_Z*", name, 0) && fnmatch("*v", name, 0) &&
	       fnmatch("*JE*EvDpT*_", name, 0);
}

static void add_from_stub(struct reading *reading, struct stub *stub,
			  const struct device_code *code, const char *origin)
{
	const struct debug_kernel *described = describe(reading, stub);
	struct arena *arena = &reading->catalog->arena;
	struct signature kernel;

	if (!described || lacks_parameters(stub, &described->signature) ||
	    !is_new_kernel(reading, stub, &described->signature))
		return;
	if (described->unsized) {
		catalog_note(reading->catalog, "a kernel of '%s' is left out. %s", origin,
			     debug_undefined_caveat(arena, described->unsized));
		return;
	}
	kernel = described->signature;
	kernel.symbol = arena_string(arena, stub->symbol);
	kernel.origin = origin;
	kernel.form = FORM_SOURCE;
	for (size_t i = 0; i < MOST(code->target_count, 1); i++) {
		struct layout_field *params =
			arena_take(arena, kernel.param_count, sizeof(*params));

		if (code->target_count)
			kernel.target = code->targets[i];
		kernel.params = memcpy(params, kernel.params, kernel.param_count * sizeof(*params));
		kernel.size = params_place(params, kernel.param_count, kernel.target.sm);
		*list_push(&reading->catalog->kernels) = kernel;
	}
}

static bool has_untyped(const struct catalog *catalog, size_t first)
{
	for (size_t i = first; i < catalog->kernels.count; i++)
		if (debug_kernel_lacks_types(&catalog->kernels.items[i]))
			return true;
	return false;
}

int debug_types_of_host(const struct elf_image *host, const struct device_code *code,
			struct catalog *catalog, size_t first, struct error *err)
{
	struct reading reading = {.catalog = catalog, .err = err};
	struct stubs stubs = {0};
	struct stub_index index;
	const char *origin;

	if ((!code->is_unread && !has_untyped(catalog, first)) || !start(&reading, host, STUB_MARK))
		return finish(&reading);
	check_walk(&reading, stubs_find(&stubs, &reading.dwarf));
	stub_index_build(&index, &stubs);
	if (code->is_unread)
		stub_index_learn_symbols(&index, reading.file);
	if (first < catalog->kernels.count)
		type_kernels(&reading, &index, first);
	origin = arena_string(&catalog->arena, host->origin);
	for (size_t i = 0; code->is_unread && i < stubs.all.count; i++)
		add_from_stub(&reading, &stubs.all.items[i], code, origin);
	stub_index_free(&index);
	stubs_free(&stubs);
	return finish(&reading);
}

/* Each unit describes a type anew. Names and sizes stand for what lies deeper. */
uint64_t debug_types_hash(const struct signature *named)
{
	const struct layout_type *type = named->params->type;
	uint64_t hash = hash_word(hash_string(type->nodes, named->name), type->size);

	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct layout_field *field = &type->fields[i];

		hash = hash_word(hash_string(hash, field->name), field->offset);
		hash = hash_word(hash_word(hash, field->type->kind), layout_field_size(field));
	}
	return hash;
}

int debug_types_named(const struct elf_image *image, const char *name, struct catalog *catalog,
		      struct error *err)
{
	struct reading reading = {.catalog = catalog, .err = err};
	const char *origin;
	entry_list found = {0};

	if (!start(&reading, image, NULL))
		return finish(&reading);
	check_walk(&reading, debug_search_type(&reading.kernels.layouts, name, &found));
	origin = arena_string(&catalog->arena, image->origin);
	for (size_t i = 0; i < found.count; i++) {
		const struct debug_kernel *described =
			debug_kernel_of_type(&reading.kernels, &found.items[i]);
		struct signature type;

		if (!described) {
			fail(&reading, reading.kernels.layouts.why.message);
			continue;
		}
		type = described->signature;
		type.origin = origin;
		if (described->unsized)
			catalog_note(catalog, "%s", type.caveat);
		else if (is_new(&reading, debug_types_hash(&type), 0))
			*list_push(&catalog->kernels) = type;
	}
	free(found.items);
	return finish(&reading);
}
