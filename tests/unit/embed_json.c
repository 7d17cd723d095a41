#include <stdlib.h>
#include <string.h>

#include "embed/json.h"
#include "tests/unit/unit.h"

static const char answer[] =
	"{\"schema\":1,\"textual\":null,\"findings\":[{\"text\":\"]},\\\"\",\"stack\":[1,[]]},\n"
	"{},-1.5e3,true],\"held\":[],\"text\":\"a\\n\\\\\\\"\\u001b\\u00e9\\ufffd\xc3\xa9\"}\n";

TEST(finds_only_the_outermost_members)
{
	char text[sizeof(answer)];

	assert_int_equal(scan_length(scan_member(answer, "findings")), 4);
	assert_non_null(scan_member(answer, "held"));
	assert_int_equal(scan_length(scan_member(answer, "held")), 0);
	assert_null(scan_member(answer, "stack"));
	scan_string(scan_member(answer, "text"), text);
	assert_string_equal(text, "a\n\\\"\x1b\xc3\xa9\xef\xbf\xbd\xc3\xa9");
}

/* Each copy has its exact size, so that the sanitizer sees a read past its end. */
TEST(an_answer_that_is_cut_has_no_members)
{
	for (size_t length = 0; length < strlen(answer) - 1; length++) {
		char *cut = strndup(answer, length);

		assert_null(scan_member(cut, "schema"));
		free(cut);
	}
}

RUN_TESTS(cmocka_unit_test(finds_only_the_outermost_members),
	  cmocka_unit_test(an_answer_that_is_cut_has_no_members))
