#include <string.h>

#include "agent/kernels.h"
#include "tests/unit/unit.h"

#define MOST_PARAMS 12
#define SPACE 1024

/* Each value is a block of exactly its size, so the sanitizers see a read past it. */
TEST(parameters_of_any_size_land_at_their_offsets_with_zeros_between)
{
	struct record_kernel *kernel = malloc(record_kernel_head(MOST_PARAMS));
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		uint8_t expected[SPACE] = {0}, copied[SPACE];
		void *values[MOST_PARAMS];
		uint16_t end = 0;

		kernel->param_count = 1 + random_below(&seed, MOST_PARAMS);
		for (uint32_t i = 0; i < kernel->param_count; i++) {
			uint16_t offset = end + random_below(&seed, 2) * random_below(&seed, 32);
			uint16_t size = 1 + random_below(&seed, random_below(&seed, 2) ? 9 : 40);

			kernel->params[i] = (struct kernel_param){offset, size};
			for (end = offset; end < offset + size; end++)
				expected[end] = 1 + random_below(&seed, UINT8_MAX);
			values[i] = memcpy(malloc(size), expected + offset, size);
		}
		memset(copied, 0xee, sizeof(copied));
		kernel_copy_params(copied, kernel, (const void *const *)values);
		assert_int_equal(kernel_size(kernel), end);
		assert_memory_equal(copied, expected, end + KERNEL_COPY_SLACK);
		assert_int_equal(copied[end + KERNEL_COPY_SLACK], 0xee);
		for (uint32_t i = 0; i < kernel->param_count; i++)
			free(values[i]);
	}
	free(kernel);
}

RUN_TESTS(cmocka_unit_test(parameters_of_any_size_land_at_their_offsets_with_zeros_between))
