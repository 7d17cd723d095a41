/* Also run under ThreadSanitizer, which checks the ordering that x86 would forgive. */
#include "format/ring.h"

#include <pthread.h>
#include <sched.h>

#include "tests/unit/unit.h"

#define RECORDS 100000
#define CALLS 300000

static struct ring *ring_create(void)
{
	struct ring *ring = memory_check(aligned_alloc(CPU_PAGE, sizeof(*ring) + RING_MIN_SIZE));

	memset(ring, 0, sizeof(*ring) + RING_MIN_SIZE);
	ring->size = RING_MIN_SIZE;
	return ring;
}

static struct ring_record *copy_room(void)
{
	static uint64_t words[RING_MAX_RECORD / 8];

	return (struct ring_record *)words;
}

static uint16_t next_length(uint64_t *seed)
{
	return random_below(seed, random_below(seed, 200) ? 20 : (RECORD_MAX_SIZE - 16) / 8 + 1);
}

static void *write_records(void *ring)
{
	struct ring_writer writer;
	uint64_t seed = 3;

	for (uint64_t number = 0; number < RECORDS; number++) {
		uint16_t words = next_length(&seed);
		size_t size = sizeof(struct ring_record) + 8UL * words;
		struct ring_record *out;

		/* As when one thread exits and another takes the ring over. */
		if (number % 1000 == 0)
			ring_writer_init(&writer, ring);
		while (!ring_has_room(&writer, size) && !ring_make_room(&writer, size))
			sched_yield();
		out = (struct ring_record *)writer.cursor;
		out->start = number;
		out->record.kind = RECORD_CALL;
		out->record.words = words;
		for (uint16_t i = 0; i < words; i++)
			out->record.payload[i] = number + i;
		ring_publish(&writer, size);
	}
	return NULL;
}

TEST(records_of_all_sizes_arrive_whole_and_in_order)
{
	struct ring *ring = ring_create();
	struct ring_reader reader;
	uint64_t seed = 3, number = 0;
	pthread_t writer;

	ring_reader_init(&reader, ring, ring->size);
	assert_int_equal(pthread_create(&writer, NULL, write_records, ring), 0);
	while (number < RECORDS) {
		if (!ring_read(&reader))
			sched_yield();
		for (struct ring_record *next = copy_room(); ring_next(&reader, next); number++) {
			assert_int_equal(next->start, number);
			assert_int_equal(next->record.words, next_length(&seed));
			for (uint16_t i = 0; i < next->record.words; i++)
				assert_true(next->record.payload[i] == number + i);
		}
		assert_int_equal(reader.damaged, 0);
		ring_release(&reader);
	}
	pthread_join(writer, NULL);
	free(ring);
}

/* Function 0 has two words. The last call stays open. */
static void *open_calls(void *ring)
{
	struct ring_call *call = ((struct ring *)ring)->calls;

	for (uint64_t token = 1; token <= CALLS; token++) {
		atomic_store_explicit(&call->token, 0, memory_order_release);
		atomic_store_explicit(&call->words[0], token, memory_order_release);
		atomic_store_explicit(&call->words[1], ~token, memory_order_release);
		atomic_store_explicit(&call->token, token, memory_order_release);
	}
	return NULL;
}

TEST(an_open_call_is_never_seen_torn)
{
	static union record_buffer copy;
	struct ring *ring = ring_create();
	pthread_t writer;

	assert_int_equal(pthread_create(&writer, NULL, open_calls, ring), 0);
	for (uint64_t token = 0; token != CALLS;) {
		token = ring_copy_call(ring, 0, &copy.record);
		assert_true(!token ||
			    (copy.record.payload[0] == token && copy.record.payload[1] == ~token));
	}
	pthread_join(writer, NULL);
	free(ring);
}

TEST(a_ring_that_was_scribbled_on_is_read_within_its_bounds)
{
	struct ring *ring = ring_create();
	struct ring_reader reader;
	uint64_t seed = 4;

	ring_reader_init(&reader, ring, ring->size);
	for (size_t i = 0; i < RING_MIN_SIZE; i++)
		ring->data[i] = random_below(&seed, 4) ? 0 : random_below(&seed, 256);
	for (int round = 0; round < 20000; round++) {
		ring->head += random_below(&seed, round % 10 ? RING_MIN_SIZE / 8 : UINT32_MAX) * 8 +
			      !(round % 99);
		ring_read(&reader);
		for (size_t size; (size = ring_next(&reader, copy_room()));)
			assert_true(size <= RING_MAX_RECORD &&
				    (const char *)copy_room() + size ==
					    record_end(&copy_room()->record));
		ring->head &= ~7ULL;
	}
	assert_true(reader.damaged > 0);
	free(ring);
}

RUN_TESTS(cmocka_unit_test(records_of_all_sizes_arrive_whole_and_in_order),
	  cmocka_unit_test(an_open_call_is_never_seen_torn),
	  cmocka_unit_test(a_ring_that_was_scribbled_on_is_read_within_its_bounds))
