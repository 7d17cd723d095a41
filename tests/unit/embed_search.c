/*
 * libculens's search, against a made-up cuDNN and driver that this program exports. Unlike the
 * stand-ins, they rank at random, and any one of their calls can be made to fail.
 */
#include "include/culens.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"
#include "embed/search_api.h"
#include "tests/unit/unit.h"

#define ENTRIES 12 /* 6 algorithms, each with two math types. */
#define OUTPUT_SIZE 1000
#define NOT_SUPPORTED 3000
#define MATH_TENSOR_OP 1

/* None of these is ever read through. */
#define SOMETHING ((void *)0x1000)
#define STREAM ((void *)0x2000)
#define OUTPUT ((char *)0x3004)

struct entry {
	int algorithm, math_type;
	size_t need;
	bool supported, fails_with_beta;
};

static struct world {
	struct entry entries[ENTRIES]; /* Fastest first. The heuristic believes the opposite. */
	size_t room, limit;
	bool is_double, accumulates, capturing, own_allocator;
	int asked_math_type, failing_call;

	int calls, math_type, capture_mode, allocations;
	size_t held[64], most_held, now_held;
	bool busy, output_written;
} world;

static bool fails(void)
{
	return ++world.calls == world.failing_call;
}

static const struct entry *entry_for(int algorithm, int math_type)
{
	for (int i = 0; i < ENTRIES; i++)
		if (world.entries[i].algorithm == algorithm &&
		    world.entries[i].math_type == math_type)
			return &world.entries[i];
	return NULL;
}

static void *allocate(void *data, size_t size, void *stream)
{
	assert_true(data == &world && stream == STREAM && size && !world.capturing);
	if (world.now_held + size > world.room)
		return NULL;
	world.held[++world.allocations] = size;
	world.now_held += size;
	world.most_held = MOST(world.most_held, world.now_held);
	return (void *)((uintptr_t)world.allocations << 32);
}

static void release(void *data, void *memory, size_t size, void *stream)
{
	assert_true(data == &world && stream == STREAM && !world.busy);
	assert_true(size && size == world.held[(uintptr_t)memory >> 32]);
	world.held[(uintptr_t)memory >> 32] = 0;
	world.now_held -= size;
}

static void use_memory(const char *output, const void *workspace, size_t size)
{
	assert_false(world.capturing);
	assert_true(!size || world.held[(uintptr_t)workspace >> 32] >= size);
	assert_int_equal((uintptr_t)output % 256, (uintptr_t)OUTPUT % 256);
	assert_true(output == OUTPUT || world.held[(uintptr_t)output >> 32] >=
						(uint32_t)(uintptr_t)output + OUTPUT_SIZE);
	world.output_written |= output == OUTPUT;
	world.busy = true;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

int cuMemAlloc_v2(uint64_t *address, size_t size)
{
	assert_false(world.own_allocator);
	if (fails())
		return 700;
	*address = (uintptr_t)allocate(&world, size, STREAM);
	return *address ? 0 : DRIVER_OUT_OF_MEMORY;
}

int cuMemFree_v2(uint64_t address)
{
	release(&world, (void *)address, world.held[address >> 32], STREAM);
	return fails() ? 700 : 0;
}

int cuMemsetD8Async(uint64_t address, unsigned char value, size_t size, void *stream)
{
	assert_true(address && !value && size && stream == STREAM);
	world.busy = true;
	return fails() ? 700 : 0;
}

int cuStreamSynchronize(void *stream)
{
	world.busy &= stream != STREAM;
	return fails() ? 700 : 0;
}

int cuStreamIsCapturing(void *stream, int *status)
{
	*status = stream == STREAM && world.capturing;
	return fails() ? 201 : 0;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
	int old = world.capture_mode;

	world.capture_mode = *mode;
	*mode = old;
	return 0;
}

int cudnnGetStream(void *handle, void **stream)
{
	*stream = STREAM;
	return fails() ? 2000 : 0;
}

int cudnnGetConvolutionMathType(void *conv, int *math_type)
{
	*math_type = world.math_type;
	return fails() ? 2000 : 0;
}

int cudnnSetConvolutionMathType(void *conv, int math_type)
{
	world.math_type = math_type;
	return 0;
}

int cudnnGetTensorSizeInBytes(void *desc, size_t *size)
{
	*size = OUTPUT_SIZE;
	return fails() ? 2000 : 0;
}

int cudnnGetTensorNdDescriptor(void *desc, int room, int *type, int *rank, int *sizes, int *strides)
{
	*type = world.is_double ? DATA_DOUBLE : 2;
	return fails() ? 2000 : 0;
}

static struct performance performance_of(const struct entry *entry, size_t workspace_size)
{
	int status = !entry->supported ? NOT_SUPPORTED : entry->need > workspace_size ? 4003 : 0;

	return (struct performance){
		.algorithm = entry->algorithm, .status = status, .math_type = entry->math_type};
}

int cudnnGetConvolutionForwardAlgorithm_v7(void *handle, void *x_desc, void *w_desc, void *conv,
					   void *y_desc, int room, int *count,
					   struct performance *ranking)
{
	for (*count = 0; *count < ENTRIES; ++*count)
		ranking[*count] = performance_of(&world.entries[ENTRIES - 1 - *count], SIZE_MAX);
	return fails() ? 2000 : 0;
}

/* It answers for unsupported entries too, so that only their status rules them out. */
int cudnnGetConvolutionForwardWorkspaceSize(void *handle, void *x_desc, void *w_desc, void *conv,
					    void *y_desc, int algorithm, size_t *size)
{
	*size = entry_for(algorithm, world.math_type)->need;
	return fails() ? NOT_SUPPORTED : 0;
}

int cudnnFindConvolutionForwardAlgorithmEx(void *handle, void *x_desc, const void *x, void *w_desc,
					   const void *w, void *conv, void *y_desc, void *y,
					   int room, int *count, struct performance *ranking,
					   void *workspace, size_t size)
{
	assert_int_equal(world.math_type, world.asked_math_type);
	use_memory(y, workspace, size);
	for (*count = 0; *count < ENTRIES; ++*count)
		ranking[*count] = performance_of(&world.entries[*count], size);
	return !fails() ? 0 : world.calls % 2 ? 4004 : 2000;
}

int cudnnConvolutionForward(void *handle, const void *alpha, void *x_desc, const void *x,
			    void *w_desc, const void *w, void *conv, int algorithm, void *workspace,
			    size_t size, const void *beta, void *y_desc, void *y)
{
	const struct entry *entry = entry_for(algorithm, world.math_type);

	assert_true((world.is_double ? *(const double *)alpha : *(const float *)alpha) == 1);
	assert_true(entry->supported && size >= entry->need);
	use_memory(y, workspace, size);
	return fails() || entry->fails_with_beta ? 5000 : 0;
}

/* NOLINTEND(misc-unused-parameters) */

static struct world random_world(uint64_t seed)
{
	struct world made = {0};

	made.asked_math_type = random_below(&seed, 3) ? MATH_TENSOR_OP : MATH_FMA;
	made.math_type = made.asked_math_type;
	for (int i = 0; i < ENTRIES; i++) {
		struct entry entry = {.algorithm = i / 2, .math_type = i % 2 ? made.math_type : 0};
		int to = random_below(&seed, i + 1);

		entry.need = random_below(&seed, 4) ? random_below(&seed, 5000) : 0;
		entry.supported = random_below(&seed, 3);
		entry.fails_with_beta = !random_below(&seed, 3);
		made.entries[i] = made.entries[to];
		made.entries[to] = entry;
	}
	made.room = random_below(&seed, 2) ? SIZE_MAX : random_below(&seed, 4000);
	made.limit = random_below(&seed, 2) ? SIZE_MAX : random_below(&seed, 4) * 1000;
	made.is_double = random_below(&seed, 2);
	made.accumulates = random_below(&seed, 2);
	made.capturing = !random_below(&seed, 8);
	made.own_allocator = random_below(&seed, 2);
	return made;
}

static bool is_eligible(const struct entry *entry)
{
	return entry && entry->supported && entry->need <= world.limit &&
	       (world.asked_math_type != MATH_FMA || entry->math_type == MATH_FMA);
}

/* Searches, and checks what must hold however it ends. */
static int search(struct culens_search_result *result)
{
	void *self = dlopen(NULL, RTLD_LAZY);
	struct culens_search_options options = {sizeof(options), self, self, NULL, NULL, &world};
	/* Each reads as 0 if it is taken for the other, or by its bits as not 0. */
	double double_beta = world.accumulates ? 1 : -0.0;
	float float_beta[2] = {world.accumulates ? 1 : -0.0F, world.accumulates ? 0 : 1};
	int rc;

	if (world.own_allocator) {
		options.allocate = allocate;
		options.release = release;
	}
	*result = (struct culens_search_result){.size = sizeof(*result)};
	rc = culens_search_forward(SOMETHING, SOMETHING, SOMETHING, SOMETHING, SOMETHING, SOMETHING,
				   world.is_double ? (void *)&double_beta : float_beta, SOMETHING,
				   OUTPUT, world.limit, &options, result);
	assert_int_equal(world.now_held, 0);
	assert_int_equal(world.math_type, world.asked_math_type);
	assert_int_equal(world.capture_mode, 0);
	assert_false(world.busy || (world.accumulates && world.output_written));
	assert_int_equal(result->status != 0, rc == -EIO || rc == -ENODEV);
	assert_int_equal(result->method != 0, rc == 0);
	if (rc == 0) {
		const struct entry *winner = entry_for(result->algorithm, result->math_type);

		assert_true(is_eligible(winner) && result->workspace_size == winner->need);
	}
	return rc;
}

TEST(the_fastest_that_fits_and_works_is_chosen)
{
	int seen[CULENS_SEARCH_GUESSED_FAILED + 1] = {0};

	for (uint64_t seed = 0; seed < 20000; seed++) {
		size_t scratch, largest = 0;
		const struct entry *best = NULL;
		struct culens_search_result result;
		int rc;

		world = random_world(seed);
		scratch = world.accumulates ? OUTPUT_SIZE + (uintptr_t)OUTPUT % 256 : 0;
		for (const struct entry *e = world.entries; e < world.entries + ENTRIES; e++) {
			if (!is_eligible(e))
				continue;
			largest = MOST(largest, e->need);
			if (!best && !world.capturing && scratch + e->need <= world.room &&
			    !(world.accumulates && e->fails_with_beta))
				best = e;
		}
		rc = search(&result);
		seen[result.method]++;
		assert_true(world.most_held <= scratch + largest);
		if (best) {
			assert_ptr_equal(entry_for(result.algorithm, result.math_type), best);
			assert_int_equal(result.method, scratch + largest <= world.room
								? CULENS_SEARCH_TIMED
								: CULENS_SEARCH_TIMED_LOW_MEMORY);
		} else if (rc == 0) {
			assert_int_equal(result.method, world.capturing
								? CULENS_SEARCH_GUESSED_CAPTURING
								: CULENS_SEARCH_GUESSED_NO_MEMORY);
			/* What was seen to fail is not then guessed. */
			assert_true(world.capturing ||
				    scratch + result.workspace_size > world.room);
		} else {
			assert_int_equal(rc, -ENOTSUP);
		}
	}
	for (int method = 0; method < CULENS_SEARCH_GUESSED_FAILED; method++)
		assert_true(seen[method] > 50);
}

TEST(nothing_is_left_behind_whichever_call_fails)
{
	for (uint64_t seed = 0; seed < 1000; seed++) {
		struct culens_search_result result;
		int failing = 0;

		do {
			world = random_world(seed);
			world.failing_call = ++failing;
			search(&result);
		} while (world.calls >= failing);
	}
}

TEST(bad_arguments_are_refused)
{
	void *self = dlopen(NULL, RTLD_LAZY), *s = SOMETHING;
	struct culens_search_options options = {.size = sizeof(options), .allocate = allocate};
	struct culens_search_result result = {0};

	assert_int_equal(culens_search_forward(s, s, s, s, s, s, s, s, s, 0, NULL, NULL), -EINVAL);
	assert_int_equal(culens_search_forward(s, s, s, s, s, s, s, s, s, 0, NULL, &result),
			 -EINVAL);
	result.size = sizeof(result);
	assert_int_equal(culens_search_forward(s, s, s, s, s, s, NULL, s, s, 0, NULL, &result),
			 -EINVAL);
	assert_int_equal(culens_search_forward(s, s, s, s, s, s, s, s, s, 0, &options, &result),
			 -EINVAL);
	assert_int_equal(culens_search_forward(s, s, s, s, s, s, s, s, s, 0, NULL, &result),
			 -ENOENT);
	options = (struct culens_search_options){sizeof(options), self, self, NULL, NULL, NULL};
	assert_int_equal(
		culens_search_backward_data(s, s, s, s, s, s, s, s, s, 0, &options, &result),
		-ENOSYS);
	assert_null(dlerror());
}

RUN_TESTS(cmocka_unit_test(the_fastest_that_fits_and_works_is_chosen),
	  cmocka_unit_test(nothing_is_left_behind_whichever_call_fails),
	  cmocka_unit_test(bad_arguments_are_refused))
