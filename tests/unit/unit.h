#ifndef CULENS_TESTS_UNIT_H
#define CULENS_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/text.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define RUN_TESTS(...)                                                                             \
	int main(void)                                                                             \
	{                                                                                          \
		const struct CMUnitTest tests[] = {__VA_ARGS__};                                   \
                                                                                                   \
		return cmocka_run_group_tests(tests, NULL, NULL);                                  \
	}

/* The same numbers on every run: splitmix64. */
static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	uint64_t z = *seed += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (z ^ z >> 31) % limit;
}

/* Checks what a function appends to a text. */
#define assert_writes(expected, function, ...)                                                     \
	do {                                                                                       \
		struct text written = {0};                                                         \
                                                                                                   \
		function(&written, __VA_ARGS__);                                                   \
		assert_string_equal(text_string(&written), expected);                              \
		text_free(&written);                                                               \
	} while (0)

#endif
