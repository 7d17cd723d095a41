/* A program or library whose addresses are to be named: symbol tables, DWARF and debug links. */
#include <unistd.h>

#include "fuzz/support/fuzz.h"
#include "symbols/binary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file(SLOT_INPUT, data, size);
	struct source_place places[BINARY_MAX_INLINED];
	struct binary *binary;

	fuzz_confine(true);
	binary = binary_open(dup(fuzz_descriptor(SLOT_INPUT)), path, NULL, 0);
	/* The seeds' code lies in their first pages. */
	for (uint64_t address = 0; binary && address < 8 * KIB; address += 24)
		for (size_t i = binary_resolve(binary, address, places); i--;)
			REQUIRE(!places[i].function || strlen(places[i].function) < MIB);
	if (binary)
		binary_close(binary);
	fuzz_confine(false);
	return 0;
}
