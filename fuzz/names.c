/* A symbol, and on a second line a pattern: demangling, long symbols, short names and --kernel. */
#include "fuzz/support/fuzz.h"
#include "params/pattern.h"
#include "params/short_name.h"
#include "symbols/demangle.h"
#include "symbols/demangle_long.h"

static void shorten(const char *name, size_t width)
{
	struct text shown = {0};

	short_name(&shown, name, width);
	short_ends(&shown, name, width);
	fuzz_require_text(shown.bytes, shown.length);
	text_free(&shown);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = fuzz_string(data, size), *pattern = text, *line = strsep(&pattern, "\n");
	char *symbol = memory_string(line, strlen(line));
	struct signature kernel = {.symbol = symbol};
	struct speller speller = {0};
	const struct spelling *spelling = speller_name(&speller, &kernel);
	struct text plain = {0};

	REQUIRE(pattern_matches(symbol, spelling, symbol));
	if (pattern)
		pattern_matches(pattern, spelling, symbol);
	pattern_plain_name(&plain, spelling);
	shorten(spelling->name, 10 + size % 100);
	free(demangle_function(symbol));
	free(demangle_long(symbol));
	text_free(&plain);
	speller_free(&speller);
	free(symbol);
	free(text);
	return 0;
}
