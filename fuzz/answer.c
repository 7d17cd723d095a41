/* The JSON reader of libculens, on an answer that may be cut or spoilt. */
#include "embed/json.h"
#include "fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *json = fuzz_string(data, size);
	const char *text = scan_member(json, "text");

	REQUIRE(scan_length(scan_member(json, "findings")) <= size);
	if (text) {
		char *plain = memory_zeroed(strlen(text) + 1, 1);

		scan_string(text, plain);
		free(plain);
	}
	free(json);
	return 0;
}
