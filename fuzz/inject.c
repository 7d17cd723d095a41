/* What --inject takes. */
#include "cli/injections.h"
#include "fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct injections injections = {0};
	const struct injection *plan = injections.plans;
	char *spec = fuzz_string(data, size);
	struct error err;

	add_injection(&injections, spec);
	if (injections_compile(&injections, &err) == 0)
		REQUIRE(plan->first && plan->step && plan->first <= plan->last);
	free(spec);
	return 0;
}
