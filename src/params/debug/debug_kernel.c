#include "params/debug/debug_kernel.h"

#include <errno.h>
#include <stdlib.h>

#include "base/prefix.h"

#define LARGEST_ALWAYS_DESCRIBED 128

static const char unused_caveat[] =
	"-G does not describe a large parameter that is never used: build with -g too.";
const char debug_captures_caveat[] = "A lambda's captures are numbered in the order of their first "
				     "use: build with -G, or give the source, for their names.";

const char *debug_undefined_caveat(struct arena *arena, const char *type)
{
	return arena_format(arena,
			    "The debug information only declares '%.200s': build with -Xcompiler "
			    "-femit-class-debug-always, or with clang -fstandalone-debug.",
			    type);
}

static void read_place(struct debug_kernels *kernels, Dwarf_Die *die, struct signature *signature)
{
	Dwarf_Attribute file;
	const char *path;
	Dwarf_Die unit;
	int line;

	if (!dwarf_attr_integrate(die, DW_AT_decl_file, &file) || dwarf_decl_line(die, &line) ||
	    !dwarf_cu_die(file.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
		return;
	path = dwarf_file_numbered_source(kernels->layouts.file, &unit, &file);
	if (!path)
		return;
	if (!map_get(&kernels->paths, (uintptr_t)path, 0))
		map_put(&kernels->paths, (uintptr_t)path, 0,
			arena_string(kernels->layouts.arena, path));
	signature->file = map_get(&kernels->paths, (uintptr_t)path, 0);
	signature->line = line;
}

/* The parameters of a pack share its name, and become "rest[0]" and "rest[1]". */
static void number_packs(struct arena *arena, struct layout_field *params, uint32_t count)
{
	for (uint32_t first = 0, end; first < count; first = end) {
		const char *name = params[first].name;

		for (end = first + 1;
		     name && end < count && params[end].name && !strcmp(params[end].name, name);)
			end++;
		for (uint32_t i = first; end > first + 1 && i < end; i++)
			params[i].name = arena_format(arena, "%s[%u]", name, i - first);
	}
}

static void read_names(struct debug_kernels *kernels, struct stub *stub,
		       const struct signature *signature, struct layout_field *params)
{
	struct arena *arena = kernels->layouts.arena;
	uint32_t count = signature->param_count, named = 0;

	for (uint32_t i = 0; i < kernels->parameters.count; i++) {
		const char *name = entry_string(&kernels->parameters.items[i], DW_AT_name);

		if (!name || starts_with(name, "__cuda_"))
			continue;
		/* gcc calls those of a pack "rest#0". */
		params[i].name = arena_bytes(arena, name, strcspn(name, "#"));
		named++;
	}
	if (named < count && stub->identifier && signature->file)
		declaration_name_params(&kernels->sources, signature, stub->identifier, params,
					arena);
	number_packs(arena, params, count);
}

/* nvcc's stub takes a reference as a pointer. */
static void restore_references(struct debug_kernels *kernels, struct layout_field *params)
{
	for (size_t i = 0; i < kernels->parameters.count; i++) {
		const struct debug_layout *layout;
		Dwarf_Die type;

		if (entry_type(&kernels->parameters.items[i], &type) &&
		    dwarf_tag(&type) == DW_TAG_reference_type &&
		    (layout = debug_layout_of(&kernels->layouts, &type)))
			params[i].type = layout->type;
	}
}

static bool read_types(struct debug_kernels *kernels, struct stub *stub,
		       struct debug_kernel *described, struct layout_field *params)
{
	struct debug_layouts *layouts = &kernels->layouts;
	struct signature *signature = &described->signature;
	const char *undefined = NULL;

	for (uint32_t i = 0; i < signature->param_count; i++) {
		const struct debug_layout *layout;
		Dwarf_Die type;

		if (!stub_parameter_type(stub, &kernels->parameters.items[i], &type)) {
			error_explain(&layouts->why, EINVAL,
				      "a parameter of %.200s has no type that can be read",
				      stub->symbol);
			return false;
		}
		layout = debug_layout_of(layouts, &type);
		if (!layout)
			return false;
		params[i].type = layout->type;
		undefined = undefined ? undefined : layout->undefined;
		if (layout->is_unsized)
			described->unsized = layout->undefined;
		if (layout->has_unnamed_captures)
			signature->caveat = debug_captures_caveat;
	}
	if (undefined)
		signature->caveat = debug_undefined_caveat(layouts->arena, undefined);
	return true;
}

const struct debug_kernel *debug_kernel_of(struct debug_kernels *kernels, struct stub *stub)
{
	struct debug_kernel *described = map_get_or_add(
		&kernels->described, (uintptr_t)stub->function.addr, 0, sizeof(*described));
	struct signature *signature = &described->signature;
	struct layout_field *params;

	if (signature->is_typed || described->has_failed)
		return signature->is_typed ? described : NULL;
	stub_parameters(&stub->function, &kernels->parameters);
	signature->param_count = kernels->parameters.count;
	signature->params = params =
		arena_take(kernels->layouts.arena, signature->param_count, sizeof(*params));
	if (!read_types(kernels, stub, described, params)) {
		described->has_failed = true;
		return NULL;
	}
	if (stub->kernel.cu) {
		read_place(kernels, &stub->kernel, signature);
		stub_parameters(&stub->kernel, &kernels->parameters);
		if (kernels->parameters.count != signature->param_count)
			kernels->parameters.count = 0;
		restore_references(kernels, params);
		read_names(kernels, stub, signature, params);
	}
	signature->is_typed = true;
	return described;
}

const struct debug_kernel *debug_kernel_of_type(struct debug_kernels *kernels, Dwarf_Die *type)
{
	const struct debug_layout *layout = debug_layout_of(&kernels->layouts, type);
	struct arena *arena = kernels->layouts.arena;
	struct debug_kernel *described;
	struct layout_field *only;

	if (!layout)
		return NULL;
	only = arena_take(arena, 1, sizeof(*only));
	only->type = layout->type;
	described =
		map_get_or_add(&kernels->described, (uintptr_t)type->addr, 0, sizeof(*described));
	described->unsized = layout->is_unsized ? layout->undefined : NULL;
	described->signature = (struct signature){
		.name = layout->type->name ? layout->type->name : "(unnamed)",
		.form = FORM_TYPE,
		.size = layout->type->size,
		.param_count = 1,
		.params = only,
		.is_typed = true,
		.caveat =
			layout->undefined ? debug_undefined_caveat(arena, layout->undefined) : NULL,
	};
	read_place(kernels, type, &described->signature);
	return described;
}

void debug_kernels_free(struct debug_kernels *kernels)
{
	debug_layouts_free(&kernels->layouts);
	source_files_free(&kernels->sources);
	map_free(&kernels->described, free);
	map_free(&kernels->paths, NULL);
	free(kernels->parameters.items);
}

static bool is_unsized(const struct layout_type *type)
{
	return type->kind == LAYOUT_OPAQUE && !type->size;
}

bool debug_kernel_fits(const struct signature *ours, const struct signature *kernel)
{
	if (ours->param_count != kernel->param_count)
		return false;
	for (uint32_t i = 0; i < ours->param_count; i++)
		if (ours->params[i].type->size != kernel->params[i].type->size &&
		    !is_unsized(ours->params[i].type))
			return false;
	return true;
}

static const char *mismatch_caveat(struct arena *arena, const struct layout_type *described,
				   const struct layout_type *compiled)
{
	return arena_format(
		arena,
		"'%.200s' has %lu bytes in the debug information but %lu on the device, so its "
		"fields are not shown: look for long double, __CUDA_ARCH__ or host flags that "
		"change layouts.",
		described->name ? described->name : "(unnamed)", described->size, compiled->size);
}

void debug_kernel_resize(struct signature *kernel, uint32_t index, uint64_t size, uint32_t align,
			 struct arena *arena)
{
	struct layout_field *param = (struct layout_field *)&kernel->params[index];
	struct layout_type type = *param->type;

	if (type.size == size && type.align == align)
		return;
	if (type.size != size) {
		type = (struct layout_type){.name = type.name, .size = size};
		kernel->caveat = mismatch_caveat(arena, param->type, &type);
	}
	type.align = align;
	param->type = layout_copy(arena, &type);
}

/* PTX states alignments. A cubin's offset shows only that one was guessed too high. */
static const struct layout_type *as_compiled(struct arena *arena, const struct layout_type *type,
					     const struct layout_field *compiled,
					     enum kernel_form form)
{
	struct layout_type wanted = *type;

	if (type->size != compiled->type->size)
		wanted = (struct layout_type){.name = type->name, .size = compiled->type->size};
	if (form == FORM_PTX && compiled->type->align)
		wanted.align = compiled->type->align;
	while (wanted.align && compiled->offset % LEAST(wanted.align, 16))
		wanted.align /= 2;
	if (wanted.size == type->size && wanted.align == type->align)
		return type;
	return layout_copy(arena, &wanted);
}

/*
 * nvcc's -G leaves out a large parameter that is not used. Pairs the others by size, from one end.
 * `pairs` gets each compiled parameter's own, or NULL.
 */
static bool pair_up(const struct signature *ours, const struct signature *kernel, bool backwards,
		    const struct layout_field **pairs)
{
	uint32_t paired = 0;

	for (uint32_t n = 0; n < kernel->param_count; n++) {
		uint32_t i = backwards ? kernel->param_count - 1 - n : n;
		const struct layout_field *next =
			paired == ours->param_count
				? NULL
				: &ours->params[backwards ? ours->param_count - 1 - paired
							  : paired];

		if (next && next->type->size != kernel->params[i].type->size &&
		    ours->param_count != kernel->param_count)
			next = NULL;
		if ((!next && kernel->params[i].type->size <= LARGEST_ALWAYS_DESCRIBED) ||
		    (backwards && pairs[i] != next))
			return false;
		pairs[i] = next;
		paired += !!next;
	}
	return paired == ours->param_count;
}

static void lay_over(const struct layout_field **pairs, struct signature *kernel,
		     struct arena *arena)
{
	struct layout_field *params = arena_take(arena, kernel->param_count, sizeof(*params));

	for (uint32_t i = kernel->param_count; i--;) {
		const struct layout_field *compiled = &kernel->params[i];
		const struct layout_type *type = pairs[i] ? pairs[i]->type : NULL;

		params[i] = *compiled;
		if (!type)
			continue;
		params[i].name = pairs[i]->name;
		params[i].type = as_compiled(arena, type, compiled, kernel->form);
		if (type->size != compiled->type->size && !is_unsized(type))
			kernel->caveat = mismatch_caveat(arena, type, compiled->type);
	}
	kernel->params = params;
	kernel->is_typed = true;
}

void debug_kernel_apply(const struct signature *described, struct signature *kernel,
			struct arena *arena)
{
	const struct layout_field **pairs = memory_zeroed(kernel->param_count, sizeof(void *));

	if (described->file) {
		kernel->file = described->file;
		kernel->line = described->line;
	}
	if ((described->param_count || !kernel->param_count) &&
	    pair_up(described, kernel, false, pairs) && pair_up(described, kernel, true, pairs)) {
		kernel->caveat = described->param_count < kernel->param_count ? unused_caveat
									      : described->caveat;
		lay_over(pairs, kernel, arena);
	}
	free(pairs);
}

bool debug_kernel_lacks_types(const struct signature *kernel)
{
	return !kernel->is_typed || kernel->caveat == unused_caveat;
}
