/* A file of suppressions, in any encoding, held against a finding. */
#include "checks/suppressions.h"

#include "fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct finding finding = {.rule = RULE_LEAK, .actor.call = "cuMemAlloc_v2"};
	struct suppressions suppressions = {0};
	struct error err;

	if (suppressions_read(&suppressions, fuzz_file(SLOT_INPUT, data, size), &err) == 0)
		suppressions_match(&suppressions, &finding);
	else
		REQUIRE(*err.message);
	suppressions_free(&suppressions);
	return 0;
}
