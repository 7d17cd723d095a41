/* A layout in JSON, with the views and the advice. What `--json` writes of it must read back. */
#include "fuzz/support/fuzz.h"
#include "params/layout_json.h"

static bool reads(const char *text, size_t size)
{
	struct catalog catalog = {0};
	struct error err;
	int rc = layout_json_read(text, size, "layout", &catalog, &err);

	catalog_free(&catalog);
	return rc == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!reads((const char *)data, size))
		return 0;
	fuzz_params("--layout", fuzz_file(SLOT_INPUT, data, size), size);
	REQUIRE(!fuzz_output()->length || reads(fuzz_output()->bytes, fuzz_output()->length));
	return 0;
}
