/* void __device_stub__Z1kci(char a, int b){ ... __cudaSetupArgSimple(b, 4UL); __cudaLaunch(...) }
 */
#include "params/stub_offsets.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text_file.h"
#include "params/debug_layout.h"
#include "params/limit.h"
#include "params/stubs.h"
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

static void correct(struct signature *kernel, const char *body, struct arena *arena)
{
	struct layout_field *params = (struct layout_field *)kernel->params;
	uint64_t end = 0, offset;

	for (uint32_t i = 0; i < kernel->param_count && next_offset(&body, &offset); i++) {
		struct layout_type type = *params[i].type;

		while (type.align > 1 && ROUND_UP(end, type.align) > offset)
			type.align /= 2;
		if (ROUND_UP(end, MOST(type.align, 1)) != offset) {
			kernel->caveat =
				"These are the host's sizes, and the device's differ: look for "
				"__CUDA_ARCH__, or host flags that change layouts.";
			break;
		}
		if (type.align != params[i].type->align)
			params[i].type = layout_copy(arena, &type);
		end = offset + type.size;
	}
	kernel->size = params_place(params, kernel->param_count, kernel->target.sm);
}

void stub_offsets_apply(const char *path, struct catalog *catalog, size_t first)
{
	struct map bodies = {0};
	struct text text = {0};
	struct error ignored;

	if (!text_file_load(path, LARGEST_FILE, &text, &ignored))
		index_stubs(&bodies, text_string(&text));
	for (size_t i = first; i < catalog->kernels.count; i++) {
		struct signature *kernel = &catalog->kernels.items[i];
		const char *body =
			kernel->form == FORM_SOURCE
				? map_get(&bodies,
					  hash_string(0, demangle_without_unit(kernel->symbol)), 0)
				: NULL;

		if (body)
			correct(kernel, body, &catalog->arena);
	}
	map_free(&bodies, NULL);
	text_free(&text);
}
