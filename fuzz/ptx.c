/* PTX: from memory, where a byte too far is seen, and then through the views and the advice. */
#include "fuzz/support/fuzz.h"
#include "params/binary/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct image image = {.origin = "ptx", .bytes = (const char *)data, .size = size};
	struct catalog catalog = {0};
	struct pool pool = {0};
	struct error err;

	ptx_read(&image, &pool, &catalog, &err);
	if (catalog.kernels.count)
		fuzz_params(NULL, fuzz_file(SLOT_INPUT, data, size), size);
	pool_free(&pool);
	catalog_free(&catalog);
	return 0;
}
