#include "model/kernel.h"

#include <stdlib.h>

#include "base/text.h"
#include "params/fingerprint.h"
#include "symbols/demangle.h"

static const struct {
	const char *name;
	enum layout_kind kind;
} builtin_types[] = {
	{"int", LAYOUT_SIGNED},
	{"long", LAYOUT_SIGNED},
	{"long long", LAYOUT_SIGNED},
	{"short", LAYOUT_SIGNED},
	{"char", LAYOUT_SIGNED},
	{"signed char", LAYOUT_SIGNED},
	{"unsigned int", LAYOUT_UNSIGNED},
	{"unsigned long", LAYOUT_UNSIGNED},
	{"unsigned long long", LAYOUT_UNSIGNED},
	{"unsigned short", LAYOUT_UNSIGNED},
	{"unsigned char", LAYOUT_UNSIGNED},
	{"float", LAYOUT_REAL},
	{"double", LAYOUT_REAL},
	{"bool", LAYOUT_BOOL},
};

static enum layout_kind kind_of(const char *type, size_t length, uint32_t size)
{
	if (length && type[length - 1] == '*' && size == 8)
		return LAYOUT_POINTER;
	for (size_t i = 0; i < ARRAY_SIZE(builtin_types); i++) {
		enum layout_kind kind = builtin_types[i].kind;

		if (strlen(builtin_types[i].name) == length &&
		    !memcmp(builtin_types[i].name, type, length) &&
		    (size == 4 || size == 8 || (kind != LAYOUT_REAL && (size == 1 || size == 2))))
			return kind;
	}
	return LAYOUT_OPAQUE;
}

/* `list` is the text inside the parentheses. Unless it has one type for each, none is believed. */
static void read_param_types(struct kernel *kernel, const char *list)
{
	uint32_t count = 0;
	size_t length;

	for (const char *type; (type = demangle_next_parameter(&list, &length)); count++)
		if (count < kernel->param_count)
			kernel->params[count].kind =
				kind_of(type, length, kernel->params[count].size);
	for (uint32_t i = 0; count != kernel->param_count && i < kernel->param_count; i++)
		kernel->params[i].kind = LAYOUT_OPAQUE;
}

struct kernel *kernel_create(const char *symbol, size_t length,
			     const struct record_kernel *definition)
{
	uint32_t count = definition ? record_kernel_params(definition) : 0;
	struct kernel *kernel = memory_zeroed(1, sizeof(*kernel) + count * sizeof(struct param));
	const char *types;

	kernel->symbol = memory_string(symbol, length);
	kernel->has_layout = definition && definition->param_count != KERNEL_NO_LAYOUT;
	kernel->handle = kernel->has_layout ? definition->handle : 0;
	kernel->fingerprint = kernel->has_layout ? kernel_fingerprint(definition) : 0;
	kernel->param_count = count;
	for (uint32_t i = 0; i < count; i++)
		kernel->params[i] = (struct param){definition->params[i].offset,
						   definition->params[i].size, LAYOUT_OPAQUE};
	kernel->name = demangle_kernel(kernel->symbol, &types);
	if (types)
		read_param_types(kernel, types);
	return kernel;
}

void kernel_destroy(void *kernel)
{
	if (!kernel)
		return;
	free(((struct kernel *)kernel)->symbol);
	free(((struct kernel *)kernel)->name);
	free(kernel);
}
