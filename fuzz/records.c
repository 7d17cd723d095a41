/* Records of any content, past the checksums and zstd: the model, the checks and every view. */
#include "fuzz/support/script.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	return script_mutate(data, size, room, seed, false);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
				 size_t second_size, uint8_t *out, size_t room, unsigned seed)
{
	return script_cross(first, first_size, second, second_size, out, room, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	script_play(data, size, false, script_send);
	return 0;
}
