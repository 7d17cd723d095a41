#include "base/escape.h"
#include "base/map.h"
#include "tests/unit/unit.h"

TEST(map_agrees_with_an_array)
{
	static char present[8][500];
	struct map map = {0};
	uint64_t seed = 1;
	size_t count = 0;

	for (int step = 0; step < 200000; step++) {
		uint64_t major = random_below(&seed, 8), minor = random_below(&seed, 500);
		char *slot = &present[major][minor];
		void *before = *slot ? slot : NULL;

		assert_ptr_equal(map_get(&map, major, minor << 12), before);
		count -= *slot;
		*slot = (char)random_below(&seed, 2);
		count += *slot;
		assert_ptr_equal(*slot ? map_put(&map, major, minor << 12, slot)
				       : map_remove(&map, major, minor << 12),
				 before);
		assert_int_equal(map.count, count);
	}
	map_free(&map, NULL);
}

TEST(numbers_read_well)
{
	assert_writes("0", text_size, 0);
	assert_writes("1536", text_size, 1536);
	assert_writes("4097 KiB", text_size, 4097 * KIB);
	assert_writes("4 MiB", text_size, 4 * MIB);
	assert_writes("999 ns", text_duration, 999);
	assert_writes("3 us", text_duration, 3020);
	assert_writes("2.5 ms", text_duration, 2599999);
	assert_writes("7200 s", text_duration, 7200 * SECOND);
	assert_writes("1,000,001", text_grouped, 1000001);
	assert_writes("-9223372036854775808", text_signed, INT64_MIN);
	assert_writes("0.1", text_real, 0.1F, 4);
	assert_writes("-2.0", text_real, -2, 8);
	assert_writes("0.30000000000000004", text_real, 0.1 + 0.2, 8);
}

TEST(formatted_text_of_any_length_is_whole)
{
	struct text text = {0};

	for (size_t width = 1, total = 1; width < 300; total += ++width) {
		text_format(&text, "%*c", (int)width, 'x');
		assert_int_equal(text.length, total);
		assert_int_equal(strlen(text_string(&text)), total);
		assert_int_equal(text.bytes[total - 1], 'x');
	}
	text_free(&text);
}

TEST(escapes_keep_good_text_and_defuse_the_rest)
{
	assert_writes("h\xc3\xa9 \xf0\x9f\x99\x82", escape_string, "h\xc3\xa9 \xf0\x9f\x99\x82");
	assert_writes("\\xc2\\x9b \\xc0\\x80 \\xed\\xa0\\x80 \\xe2", escape_string,
		      "\xc2\x9b \xc0\x80 \xed\xa0\x80 \xe2");
	assert_writes("\"\\u0000\\\\\\\"\\ufffd\"", escape_json, "\0\\\"\xff", 4);
}

TEST(no_bytes_put_a_control_character_on_a_terminal)
{
	uint64_t seed = 2;

	for (int round = 0; round < 20000; round++) {
		struct text out = {0};
		char bytes[6];

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (char)random_below(&seed, 256);
		escape_terminal(&out, bytes, sizeof(bytes));
		for (const uint8_t *at = (uint8_t *)text_string(&out);
		     at < (uint8_t *)out.bytes + out.length; at++)
			assert_false(*at < ' ' || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0));
		text_free(&out);
	}
}

RUN_TESTS(cmocka_unit_test(map_agrees_with_an_array), cmocka_unit_test(numbers_read_well),
	  cmocka_unit_test(formatted_text_of_any_length_is_whole),
	  cmocka_unit_test(escapes_keep_good_text_and_defuse_the_rest),
	  cmocka_unit_test(no_bytes_put_a_control_character_on_a_terminal))
