#include "model/footprint.h"

#include "model/value.h"
#include "tests/unit/unit.h"

#define SPACE 4096

struct sample {
	struct footprint footprint;
	bool bytes[SPACE];
};

static void paint(bool *bytes, const struct shape *shape, uint32_t axis, uint64_t address)
{
	uint32_t size = shape->element->bits / 8;

	if (axis == shape->rank)
		memset(bytes + address, true, size);
	for (int64_t i = 0; axis < shape->rank && i < shape->dims[axis]; i++)
		paint(bytes, shape, axis + 1, address + i * shape->strides[axis] * size);
}

static void make_sample(struct sample *sample, uint64_t *seed)
{
	struct shape shape = {element_named(random_below(seed, 2) ? "CUDA_R_16F" : "CUDA_R_32F"),
			      .rank = 1 + random_below(seed, 4)};
	uint64_t address = random_below(seed, 64);

	for (uint32_t i = 0; i < shape.rank; i++) {
		shape.dims[i] = 1 + (int64_t)random_below(seed, 4);
		shape.strides[i] = (int64_t)random_below(seed, 1 << random_below(seed, 7));
	}
	if (!random_below(seed, 4))
		shape_pack(&shape, random_below(seed, LAYOUT_STRIDED));
	*sample = (struct sample){.footprint = footprint_of_shape(address, &shape)};
	paint(sample->bytes, &shape, 0, address);
}

static void assert_agrees(const struct sample *sample)
{
	const struct footprint *footprint = &sample->footprint;
	struct comb comb = footprint->comb;
	bool covered[SPACE] = {0};

	for (size_t i = 0; i < footprint->ranges.count; i++) {
		struct range range = footprint->ranges.items[i];

		assert_true(range.from < range.to && range.to <= SPACE);
		assert_true(!i || footprint->ranges.items[i - 1].to <= range.from);
		for (uint64_t at = range.from; at < range.to; at++)
			covered[at] = !comb.period ||
				      (at + comb.period - comb.phase) % comb.period < comb.width;
	}
	for (size_t at = 0; at < SPACE; at++)
		if (covered[at] != sample->bytes[at])
			assert_true(covered[at] && footprint->has_gaps);
}

TEST(footprints_agree_with_painted_bytes)
{
	static struct sample a, b;
	uint64_t seed = 4, exact = 0;

	for (int round = 0; round < 3000; round++) {
		uint64_t both = 0;

		make_sample(&a, &seed);
		make_sample(&b, &seed);
		assert_agrees(&a);
		if (!a.footprint.has_gaps && !b.footprint.has_gaps && !b.footprint.comb.period) {
			for (size_t at = 0; at < SPACE; at++) {
				both += a.bytes[at] && b.bytes[at];
				a.bytes[at] &= !b.bytes[at];
			}
			assert_int_equal(footprint_overlap(&a.footprint, &b.footprint), both);
			assert_true(footprint_subtract(&a.footprint, &b.footprint));
			assert_agrees(&a);
			exact++;
		}
		footprint_free(&a.footprint);
		footprint_free(&b.footprint);
	}
	assert_true(exact > 1000);
}

#define WIDE_SPACE (1 << 18)

/* Some channels of some images, of which there may be every other one. */
static struct footprint make_slice(bool *bytes, int64_t channels, uint64_t *seed)
{
	int64_t pixels = 1500, image = pixels * channels * (1 + (int64_t)random_below(seed, 2));
	struct shape shape = {element_named("CUDA_R_8U"),
			      3,
			      {1 + (int64_t)random_below(seed, 6), pixels,
			       1 + (int64_t)random_below(seed, channels)},
			      {image, channels, 1}};
	uint64_t address = random_below(seed, 2 * channels) + random_below(seed, 2) * image;

	memset(bytes, false, WIDE_SPACE);
	paint(bytes, &shape, 0, address);
	return footprint_of_shape(address, &shape);
}

static uint64_t count_both(const bool *a, const bool *b)
{
	uint64_t count = 0;

	for (size_t at = 0; at < WIDE_SPACE; at++)
		count += a[at] && b[at];
	return count;
}

TEST(slices_with_too_many_runs_to_list_agree_too)
{
	static bool in_a[WIDE_SPACE], in_b[WIDE_SPACE];
	uint64_t seed = 5, combs = 0, exact_cuts = 0;

	for (int round = 0; round < 400; round++) {
		int64_t channels = 2 + (int64_t)random_below(&seed, 6);
		struct footprint a = make_slice(in_a, channels, &seed);
		struct footprint b = make_slice(in_b, channels + !random_below(&seed, 5), &seed);
		uint64_t size = count_both(in_a, in_a), both = count_both(in_a, in_b);
		bool are_combs = a.comb.period && b.comb.period;

		assert_false(a.has_gaps);
		assert_int_equal(footprint_size(&a), size);
		assert_in_range(footprint_overlap(&a, &b), both,
				footprint_overlap_is_exact(&a, &b) ? both : size);
		if (footprint_subtract(&a, &b)) {
			assert_int_equal(footprint_size(&a), size - both);
			assert_int_equal(!a.ranges.count, size == both);
			exact_cuts += are_combs && both;
		}
		assert_in_range(footprint_size(&a), size - both, size);
		combs += are_combs;
		footprint_free(&a);
		footprint_free(&b);
	}
	assert_true(combs > 50 && exact_cuts > 10);
}

TEST(halves_are_read_exactly)
{
	assert_true(real_from_bits(0x3c00, 2) == 1 && real_from_bits(0xc100, 2) == -2.5);
	assert_true(real_from_bits(0x7bff, 2) == 65504 && real_from_bits(0x8001, 2) == -0x1p-24);
	assert_true(real_from_bits(0x7c00, 2) > 1e300 && real_from_bits(0, 2) == 0);
}

RUN_TESTS(cmocka_unit_test(footprints_agree_with_painted_bytes),
	  cmocka_unit_test(slices_with_too_many_runs_to_list_agree_too),
	  cmocka_unit_test(halves_are_read_exactly))
