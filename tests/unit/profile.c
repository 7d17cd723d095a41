#include "checks/bottleneck.h"
#include "tests/unit/unit.h"

#include "base/order.h"

#define MOMENTS (4 * MIB)

static int by_value(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(quantiles_are_within_a_step_of_the_sorted_values)
{
	static uint64_t values[1000];

	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		size_t count = 1 + random_below(&seed, ARRAY_SIZE(values));
		struct spread spread = {0};

		for (size_t i = 0; i < count; i++) {
			values[i] = random_below(&seed, 1ULL << (1 + random_below(&seed, 63)));
			spread_add(&spread, values[i]);
		}
		qsort(values, count, sizeof(*values), by_value);
		for (size_t eighths = 1; eighths <= 8; eighths++) {
			uint64_t exact = values[(count * eighths + 7) / 8 - 1];
			uint64_t found = spread_quantile(&spread, (double)eighths / 8);

			assert_true(MOST(found, exact) - LEAST(found, exact) <= exact / 128);
		}
		spread_free(&spread);
	}
}

static void add(struct usage *usage, uint64_t start_ns, uint64_t ns, const struct launch *launch)
{
	usage_add(usage,
		  &(struct operation){WORK_KERNEL, 1, start_ns, ns, &(struct record_work){0},
				      .launch = launch},
		  false);
}

static struct usage_slice finish(struct usage *usage)
{
	struct usage_slice sum;

	usage_finish(usage);
	sum = usage_sum(usage, 0, usage->count);
	assert_int_equal(usage_busy_ns(&sum) + usage_idle_ns(&sum),
			 usage->end_ns - usage->start_ns);
	return sum;
}

TEST(busy_time_is_the_union_of_operations_that_overlap_and_come_out_of_order)
{
	static bool busy[MOMENTS];

	for (uint64_t seed = 1, count = 1; count < 400000; count *= 8) {
		struct usage *usage = memory_zeroed(1, sizeof(*usage));
		uint64_t step = MOMENTS / 2 / count, expected = 0;
		struct usage_slice sum;

		memset(busy, 0, sizeof(busy));
		for (uint64_t i = 0; i < count; i++) {
			uint64_t start = i * step + random_below(&seed, 20000);
			uint64_t ns = random_below(&seed, step + 1);

			add(usage, start, ns, NULL);
			memset(busy + start, true, ns);
		}
		for (size_t i = 0; i < MOMENTS; i++)
			expected += busy[i];
		sum = finish(usage);
		assert_int_equal(usage_busy_ns(&sum), expected);
		assert_int_equal(sum.operations, count);
		free(usage);
	}
}

TEST(a_long_kernel_that_is_told_of_last_still_covers_its_time)
{
	struct usage *usage = memory_zeroed(1, sizeof(*usage));
	struct usage_slice sum;

	for (uint64_t i = 0; i < 200000; i++)
		add(usage, i * 10 * MICROSECOND, MICROSECOND, NULL);
	add(usage, SECOND / 2, SECOND, NULL);
	sum = finish(usage);
	assert_in_range(usage_busy_ns(&sum), 1100 * MILLISECOND - usage->slice_ns,
			1100 * MILLISECOND + usage->slice_ns);
	free(usage);
}

TEST(a_gap_is_put_down_to_what_the_next_launch_was_doing)
{
	/* In microseconds. Each launch takes 2, and comes that long before its kernel. */
	static const struct {
		uint64_t kernel, gap, lead, waited;
		enum bound bound;
	} loops[] = {
		{2, 10, 5, 0, BOUND_BY_LAUNCHES},   {2, 10, 5, 3, BOUND_BY_SYNC},
		{2, 10, 500, 0, BOUND_BY_GPU},	    {100, 10, 5, 90, BOUND_BY_GPU},
		{2, 5000, 5, 0, BOUND_BY_HOST},	    {2, 5000, 5, 3, BOUND_BY_HOST},
		{2, 5000, 50000, 0, BOUND_BY_SYNC}, {5000, 4000, 5, 5000, BOUND_BY_SYNC},
		{5000, 4000, 5, 0, BOUND_BY_HOST},
	};

	for (size_t i = 0; i < ARRAY_SIZE(loops); i++) {
		struct usage *usage = memory_zeroed(1, sizeof(*usage));
		struct bottleneck found;

		for (uint64_t turn = 0, at = SECOND; turn < 100; turn++) {
			add(usage, at, loops[i].kernel * MICROSECOND,
			    &(struct launch){.start_ns = at - loops[i].lead * MICROSECOND,
					     .duration_ns = 2 * MICROSECOND,
					     .waited_ns = turn * loops[i].waited * MICROSECOND,
					     .operations = 1});
			at += (loops[i].kernel + loops[i].gap) * MICROSECOND;
		}
		finish(usage);
		found = bottleneck_of(usage);
		assert_string_equal(bound_name(found.bound), bound_name(loops[i].bound));
		assert_int_equal(!strstr(bottleneck_fix(&found), "streams wait"),
				 loops[i].lead < 50000);
		free(usage);
	}
}

TEST(any_times_at_all_add_up)
{
	for (uint64_t round = 0, seed = 1; round < 300; round++) {
		struct usage *usage = memory_zeroed(1, sizeof(*usage));
		struct text text = {0};
		struct bottleneck found;

#define ANY (random_below(&seed, UINT64_MAX) >> random_below(&seed, 64))
		for (int i = 0; i < 20; i++)
			add(usage, ANY, ANY, &(struct launch){ANY, ANY, 0, ANY, .operations = 1});
		finish(usage);
		found = bottleneck_of(usage);
		bottleneck_explain(&text, &found);
		assert_true(text.length && usage->count <= USAGE_SLICES);
		text_free(&text);
		free(usage);
	}
}

RUN_TESTS(cmocka_unit_test(quantiles_are_within_a_step_of_the_sorted_values),
	  cmocka_unit_test(busy_time_is_the_union_of_operations_that_overlap_and_come_out_of_order),
	  cmocka_unit_test(a_long_kernel_that_is_told_of_last_still_covers_its_time),
	  cmocka_unit_test(a_gap_is_put_down_to_what_the_next_launch_was_doing),
	  cmocka_unit_test(any_times_at_all_add_up))
