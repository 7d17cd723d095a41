/* What holds device code: fatbins, and the archives and host ELF files around them, with DWARF. */
#include "fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_params(NULL, fuzz_file(SLOT_INPUT, data, size), size);
	return 0;
}
