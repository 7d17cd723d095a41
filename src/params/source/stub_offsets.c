/* void __device_stub__Z1kci(char a, int b){ ... __cudaSetupArgSimple(b, 4UL); __cudaLaunch(...) }
 */
#include "params/source/stub_offsets.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text_file.h"
#include "params/debug/debug_kernel.h"
#include "params/debug/debug_layout.h"
#include "params/debug/stubs.h"
#include "params/limit.h"
#include "symbols/demangle.h"

#define LARGEST_FILE (256 * MIB)

/* By symbol, and by the bare name that an extern "C" kernel has. Cuts the text into the stubs. */
static void index_stubs(struct map *bodies, char *at)
{
	while ((at = strstr(at, "void " STUB_MARK "_Z"))) {
		char *symbol = at + strlen("void " STUB_MARK), *list = strchrnul(symbol, '(');
		char *body = list + strcspn(list, ";{"), *name, *bare;

		at = *body == '{' ? strstr(body, "__cudaLaunch(") : NULL;
		if (!at) {
			at = body;
			continue;
		}
		*list = *at++ = '\0';
		name = demangle_function(symbol);
		bare = strrchr(name, ':');
		map_put(bodies, hash_string(0, symbol), 0, body);
		/* An overload of it with C++ linkage leaves it in doubt. */
		if (map_put(bodies, hash_string(0, bare ? bare + 1 : name), 0, body))
			map_put(bodies, hash_string(0, bare ? bare + 1 : name), 0, list);
		free(name);
	}
}

static bool next_offset(const char **at, uint64_t *offset)
{
	*at = strstr(*at, "__cudaSetupArg");
	*at = *at ? strchr(*at, ',') : NULL;
	if (*at)
		*offset = strtoull(*at + 1, NULL, 10);
	return *at;
}

void stub_offsets_load(struct stub_offsets *offsets, const char *path)
{
	struct error ignored;

	if (!text_file_load(path, LARGEST_FILE, &offsets->text, &ignored))
		index_stubs(&offsets->bodies, text_string(&offsets->text));
}

/* False if no alignment takes it from `end` to `offset`. After a plain number, any may. */
static bool align_to(struct layout_type *type, const struct layout_type *before, uint64_t end,
		     uint64_t offset)
{
	bool is_sure = before->kind != LAYOUT_OPAQUE && !before->fields;
	uint32_t align = MOST(type->align, 1);

	while (ROUND_UP(end, align) < offset && align < INT32_MAX &&
	       (is_sure || type->size % (2ULL * align) == 0))
		align *= 2;
	if (ROUND_UP(end, align) != offset)
		return false;
	type->align = align;
	return true;
}

void stub_offsets_apply(const struct stub_offsets *offsets, struct signature *kernel,
			struct arena *arena)
{
	const char *body =
		map_get(&offsets->bodies, hash_string(0, demangle_without_unit(kernel->symbol)), 0);
	struct layout_field *params = (struct layout_field *)kernel->params;
	uint64_t start = 0, end = 0, offset;

	for (uint32_t i = 0; body && i < kernel->param_count && next_offset(&body, &offset); i++) {
		struct layout_type type = *params[i].type;

		while (type.align > 1 &&
		       (offset % type.align || ROUND_UP(end, type.align) > offset))
			type.align /= 2;
		if (i && offset > start && !align_to(&type, params[i - 1].type, end, offset))
			debug_kernel_resize(kernel, i - 1, offset - start,
					    params[i - 1].type->align, arena);
		if (type.align != params[i].type->align)
			params[i].type = layout_copy(arena, &type);
		start = offset;
		end = offset + type.size;
	}
	kernel->size = params_place(params, kernel->param_count, kernel->target.sm);
}

void stub_offsets_free(struct stub_offsets *offsets)
{
	map_free(&offsets->bodies, NULL);
	text_free(&offsets->text);
}
