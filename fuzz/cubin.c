/* A cubin: bare, and packed in a fatbin, where it is read by a short cut. */
#include <zstd.h>

#include "base/device_code.h"
#include "fuzz/support/fuzz.h"
#include "params/binary/read.h"

/* As cubin_front.c has it. Zeros make up the rest. */
#define LEAST_FOR_SHORT_CUT (160 * KIB)

/* From memory, where a byte too far is seen. */
static void read_exactly(const void *bytes, size_t size)
{
	struct catalog catalog = {0};
	struct error err;

	fuzz_confine(true);
	params_read_memory(bytes, size, "cubin", &(struct read_options){0}, &catalog, &err);
	fuzz_confine(false);
	catalog_free(&catalog);
}

static void read_packed(const uint8_t *cubin, size_t cubin_size)
{
	size_t size = MOST(2 * cubin_size, LEAST_FOR_SHORT_CUT);
	uint8_t *data = memory_zeroed(size, 1);
	struct fatbin {
		char start[8];
		uint64_t size;
		struct entry_header entry;
	} *fatbin = memory_zeroed(1, sizeof(*fatbin) + ZSTD_compressBound(size));
	size_t packed;

	if (cubin_size)
		memcpy(data, cubin, cubin_size);
	packed = ZSTD_compress(fatbin + 1, ZSTD_compressBound(size), data, size, -5);
	*fatbin = (struct fatbin){"\x50\xed\x55\xba\x01\x00\x10",
				  sizeof(fatbin->entry) + packed,
				  {FATBIN_KIND_CUBIN, FATBIN_ENTRY_VERSION, sizeof(fatbin->entry),
				   packed, packed, .sm = 90, .flags = FATBIN_FLAG_ZSTD,
				   .unpacked_size = size}};
	read_exactly(fatbin, sizeof(*fatbin) + packed);
	free(fatbin);
	free(data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size)
		read_exactly(data, size);
	read_packed(data, size);
	return 0;
}
