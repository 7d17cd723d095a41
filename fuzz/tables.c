/* The tables that a recording carries: records as in records.c, under tables that are a bit off. */
#include "fuzz/support/script.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	return script_mutate(data, size, room, seed, true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	script_play(data, size, true, script_send);
	return 0;
}
