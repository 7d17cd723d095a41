#include "params/compiler_errors.h"

#include <ctype.h>
#include <stdlib.h>

#define ALL_PARAMETERS "(all parameters)"

enum part {
	SIZE = 1,
	LIMIT,
	SYMBOL,
	PARTS,
};

/* The front end's, and ptxas's. A control character stands for that part. */
static const char *const messages[] = {
	"Formal parameter space overflowed (\1 bytes required, max \2 bytes allowed) in function \3",
	"Entry function '\3' uses too much parameter space (\1 bytes, \2 max)",
};

struct word {
	const char *start;
	size_t length;
};

static bool matches(const char *at, const char *message, struct word parts[PARTS])
{
	for (; *message; message++) {
		const char *start = at;

		if (*message >= PARTS) {
			if (*at++ != *message)
				return false;
			continue;
		}
		while (isalnum((unsigned char)*at) || *at == '_' || *at == '$')
			at++;
		parts[(int)*message] = (struct word){start, at - start};
		if (at == start)
			return false;
	}
	return true;
}

static void add_kernel(struct catalog *catalog, const struct word parts[PARTS])
{
	uint64_t size = strtoull(parts[SIZE].start, NULL, 0);
	uint64_t limit = strtoull(parts[LIMIT].start, NULL, 0);
	struct signature kernel = {.form = FORM_LAYOUT, .size = size, .stated_limit = limit};
	struct layout_type *all = arena_take(&catalog->arena, 1, sizeof(*all));
	struct layout_field *param = arena_take(&catalog->arena, 1, sizeof(*param));

	if (!limit || limit >= size || limit > UINT32_MAX || size > LAYOUT_MAX_SIZE)
		return;
	all->size = size;
	*param = (struct layout_field){.name = ALL_PARAMETERS, .type = all};
	kernel.params = param;
	kernel.param_count = 1;
	kernel.symbol = arena_bytes(&catalog->arena, parts[SYMBOL].start, parts[SYMBOL].length);
	*list_push(&catalog->kernels) = kernel;
}

bool compiler_errors_gave(const struct signature *kernel)
{
	return kernel->param_count == 1 && kernel->params->name &&
	       !strcmp(kernel->params->name, ALL_PARAMETERS);
}

void compiler_errors_read(const char *log, size_t length, struct catalog *catalog)
{
	char *text = memory_string(log, length);
	struct word parts[PARTS] = {{"", 0}, {"", 0}, {"", 0}, {"", 0}};

	for (const char *at = text; *at; at++)
		for (size_t i = 0; i < ARRAY_SIZE(messages); i++)
			if (matches(at, messages[i], parts))
				add_kernel(catalog, parts);
	free(text);
}
