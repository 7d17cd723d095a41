/* The agent's own look at the fatbin, cubin or PTX that a program hands to the driver. */
#include "agent/code_image.h"
#include "fuzz/support/fuzz.h"

#define WRAPPER_MAGIC "\xb1\x43\x62\x46"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct code_image code;
	uint32_t targets[4];

	/* That holds a pointer, which would lead out of the input. */
	if (size >= 4 && !memcmp(data, WRAPPER_MAGIC, 4))
		return 0;
	code = code_image_at(data, size);
	REQUIRE(code.size <= size);
	REQUIRE(code_image_targets(&code, targets, ARRAY_SIZE(targets)) <= ARRAY_SIZE(targets));
	if (code.kind == IMAGE_CUBIN)
		cubin_has_debug_info(&code);
	return 0;
}
