#include <stdbool.h>

#include "base/escape.h"
#include "params/limit.h"
#include "params/short_name.h"
#include "symbols/demangle.h"
#include "tests/unit/unit.h"

TEST(a_name_loses_namespaces_then_levels_then_its_middle)
{
	const char *name = "ns::Outer<ns::a::Inner<int, ns::Deep<1.5>>, long>";

	assert_writes(name, short_name, name, 0);
	assert_writes("ns::Outer<Inner<int, Deep<1.5>>, long>", short_name, name, 40);
	assert_writes("ns::Outer<Inner<int, ...>, long>", short_name, name, 34);
	assert_writes("Field{Grid{...}, Float64}", short_name,
		      "Field{Oceans.Grids.Grid{Periodic, Bounded}, Core.Float64}", 26);
	assert_writes("@NamedTuple{u::Grid{Float64}, v::Int64}", short_name,
		      "@NamedTuple{u::Oceans.Grid{Float64}, v::Core.Int64}", 40);
	assert_writes("a_very_lon...name", short_name, "a_very_long_and_plain_name", 17);
}

TEST(any_name_is_cut_to_its_width_between_characters)
{
	static const char *const parts[] = {"<",  ">",	"{", "}",  "(",	       ")",
					    ", ", "::", ".", "ab", "\xce\xbd", "long_identifier"};
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		struct text name = {0}, cut = {0};
		size_t width = 3 + random_below(&seed, 60);

		for (uint64_t n = random_below(&seed, 120); n--;)
			text_add(&name, parts[random_below(&seed, ARRAY_SIZE(parts))]);
		assert_int_equal(short_name(&cut, text_string(&name), width), name.length > width);
		assert_in_range(cut.length, 0, width);
		assert_null(strchr(text_string(&cut), '\\'));
		text_free(&name);
		text_free(&cut);
	}
}

TEST(a_list_is_split_at_its_own_commas)
{
	const char *list = "A<int, B<1, 2> >, void (*)(int, char), f()::{lambda(int, int)#1}",
		   *type;
	struct text joined = {0};
	size_t length;

	while ((type = demangle_next_parameter(&list, &length)))
		text_format(&joined, "%.*s|", (int)length, type);
	assert_string_equal(text_string(&joined),
			    "A<int, B<1, 2> >|void (*)(int, char)|f()::{lambda(int, int)#1}|");
	text_free(&joined);
}

/* Its identifiers begin as the numbers of literals and substitutions end. */
static char *demangle_with(int arguments, struct text *expected, const char **parameters)
{
	struct text symbol = {0};
	char *name;

	text_add(&symbol, "_ZN2ns6kernelI");
	text_add(expected, "ns::kernel<");
	for (int i = 0; i < arguments; i++) {
		text_format(&symbol,
			    "NS_32Epilogue_of_a_rather_long_name%02dILi12ELNS_4ModeE3EA16_fEE",
			    i % 100);
		text_format(expected,
			    "%sns::Epilogue_of_a_rather_long_name%02d<12, (ns::Mode)3, float [16]>",
			    i ? ", " : "", i % 100);
	}
	text_add(&symbol, "EEvP13__nv_bfloat16i");
	text_add(expected, " >");
	assert_true(symbol.length > 1024);
	name = demangle_kernel(text_string(&symbol), parameters);
	text_free(&symbol);
	return name;
}

TEST(a_long_symbol_is_demangled_whole_or_else_its_start_is)
{
	struct text expected = {0};
	const char *parameters;
	char *name = demangle_with(30, &expected, &parameters);

	assert_string_equal(name, text_string(&expected));
	assert_string_equal(parameters, "__nv_bfloat16*, int");
	free(name);
	expected.length = 0;
	name = demangle_with(300, &expected, &parameters);
	assert_null(parameters);
	assert_in_range(strlen(name), 2000, expected.length);
	assert_string_equal(name + strlen(name) - 4, "...>");
	assert_memory_equal(name, expected.bytes, strlen(name) - 4);
	free(name);
	text_free(&expected);
}

TEST(a_name_that_doubles_with_each_parameter_is_not_written_out)
{
	struct text symbol = {0};
	const char *parameters;
	char *name;

	text_add(&symbol, "_Z1f1PIiiE");
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
		text_format(&symbol, "S_IS%c_S%c_E", *digit, *digit);
	name = demangle_kernel(text_string(&symbol), &parameters);
	assert_string_equal(name, "f");
	assert_null(parameters);
	free(name);
	text_free(&symbol);
}

TEST(each_byte_is_escaped_wherever_it_lies_in_a_long_text)
{
	for (int byte = 0; byte < 256; byte++) {
		for (int at = 0; at < 17; at++) {
			char bytes[] = "abcdefghijklmnopq";
			struct text alone = {0}, expected = {0};

			bytes[at] = (char)byte;
			escape_json(&alone, bytes + at, 1);
			text_format(&expected, "\"%.*s%.*s%s\"", at, bytes, (int)alone.length - 2,
				    alone.bytes + 1, bytes + at + 1);
			assert_writes(text_string(&expected), escape_json, bytes, 17);
			text_free(&alone);
			text_free(&expected);
		}
	}
}

/* The offsets are those of nvcc's cubins. */
TEST(an_over_aligned_parameter_is_placed_by_its_address_in_the_bank)
{
	static const struct {
		uint16_t sm, size, align, offset;
	} cases[] = {{0, 128, 64, 64},	   {52, 128, 64, 64},	{80, 128, 64, 32},
		     {90, 128, 64, 48},	   {100, 128, 64, 64},	{80, 8192, 64, 64},
		     {90, 8192, 64, 48},   {80, 256, 256, 160}, {80, 8192, 256, 256},
		     {90, 8192, 256, 240}, {120, 256, 256, 256}};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct layout_type byte = {.size = 1, .align = 1};
		struct layout_type tile = {.size = cases[i].size, .align = cases[i].align};
		struct layout_field params[] = {{.type = &byte}, {.type = &tile}};

		assert_int_equal(params_place(params, 2, cases[i].sm), cases[i].offset + tile.size);
		assert_int_equal(params[1].offset, cases[i].offset);
	}
}

RUN_TESTS(cmocka_unit_test(a_name_loses_namespaces_then_levels_then_its_middle),
	  cmocka_unit_test(any_name_is_cut_to_its_width_between_characters),
	  cmocka_unit_test(a_list_is_split_at_its_own_commas),
	  cmocka_unit_test(a_long_symbol_is_demangled_whole_or_else_its_start_is),
	  cmocka_unit_test(a_name_that_doubles_with_each_parameter_is_not_written_out),
	  cmocka_unit_test(each_byte_is_escaped_wherever_it_lies_in_a_long_text),
	  cmocka_unit_test(an_over_aligned_parameter_is_placed_by_its_address_in_the_bank))
