/* The expressions of `trace -e`, one a line. */
#include "views/filter.h"

#include "fuzz/support/fuzz.h"

/* Each term is held against every function, and one in this many shows as much. */
#define STRIDE 64

static const struct api_tables *some_functions(void)
{
	static LIST(struct api_function) functions;
	static struct api_tables api;

	if (api.functions)
		return &api;
	api = api_builtin;
	for (uint32_t row = 0; row < api.function_count; row += STRIDE)
		*list_push(&functions) = api.functions[row];
	api.functions = functions.items;
	api.function_count = functions.count;
	return &api;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct filter filter = FILTER_EVERYTHING;
	char *text = fuzz_string(data, size);
	struct error err;

	filter.failures_only = size % 2;
	for (char *rest = text; rest;)
		*list_push(&filter.expressions) = strsep(&rest, "\n");
	REQUIRE(filter_compile(&filter, some_functions(), &err) == 0 || *err.message);
	filter_free(&filter);
	free(text);
	return 0;
}
