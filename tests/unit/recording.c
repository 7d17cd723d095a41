#include <unistd.h>

#include "format/merge.h"
#include "format/reader.h"
#include "format/writer.h"
#include "tests/unit/unit.h"

#define EVENTS 50000
#define THREADS 7

static struct event random_event(uint64_t *seed, union record_buffer *buffer)
{
	struct event event = {.record = &buffer->record};

	buffer->record = (struct record){.kind = random_below(seed, 2) ? RECORD_CALL : 200};
	buffer->record.words = 2 + random_below(seed, 30);
	for (int i = 0; i < buffer->record.words; i++)
		buffer->record.payload[i] = random_below(seed, UINT64_MAX);
	event.start_ns = random_below(seed, UINT64_MAX) >> random_below(seed, 64);
	event.duration_ns = random_below(seed, UINT64_MAX) >> random_below(seed, 64);
	event.image = random_below(seed, 3);
	return event;
}

struct replay {
	uint64_t seed, count;
};

static void compare_with_the_same_seed(void *context, const struct event *event, size_t count)
{
	static union record_buffer buffer;
	struct replay *replay = context;
	struct event expected = random_event(&replay->seed, &buffer);

	assert_int_equal(count, 1);
	assert_int_equal(event->start_ns, expected.start_ns);
	assert_int_equal(event->duration_ns, expected.duration_ns);
	assert_int_equal(event->image, expected.image);
	assert_memory_equal(event->record, expected.record, record_size(expected.record));
	replay->count++;
}

TEST(any_events_come_back_as_they_were_written)
{
	static union record_buffer buffer;
	const char *path = "round-trip.culens";
	struct replay replay = {.seed = 5};
	struct writer *writer;
	struct reader *reader;
	struct error err;
	uint64_t seed = 5;

	assert_int_equal(writer_create(path, &api_builtin, (struct disk_limits){0}, &writer, &err),
			 0);
	for (int i = 0; i < EVENTS; i++) {
		struct event event = random_event(&seed, &buffer);

		writer_add(writer, &event, 1);
	}
	writer_finish(writer);
	writer_destroy(writer);
	assert_int_equal(reader_create(path, &reader, &err), 0);
	while (reader_next(reader, (struct event_sink){compare_with_the_same_seed, &replay}))
		;
	assert_int_equal(replay.count, EVENTS);
	assert_memory_equal(reader_tables(reader)->functions, api_builtin.functions,
			    api_builtin.function_count * sizeof(struct api_function));
	reader_destroy(reader);
	unlink(path);
}

struct order {
	uint64_t last_ns, count;
	int32_t next[THREADS];
};

static void check_order(void *context, const struct event *event, size_t count)
{
	struct order *order = context;

	assert_int_equal(count, 1);
	assert_true(event->start_ns >= order->last_ns);
	if (event->record->kind == RECORD_MARK)
		return;
	assert_int_equal(event->record->result, order->next[event->record->tid]++);
	order->last_ns = event->start_ns;
	order->count++;
}

TEST(the_merge_orders_by_time_keeps_ties_and_waits_only_for_marks)
{
	struct order order = {0};
	struct merge *merge = merge_create((struct event_sink){check_order, &order});
	struct event_sink in = merge_sink(merge);
	uint64_t clocks[THREADS] = {0}, seed = 6;
	int32_t sent[THREADS] = {0};

	for (int i = 0; i < EVENTS; i++) {
		uint32_t thread = random_below(&seed, THREADS);
		struct record record = {
			.kind = RECORD_CALL, .tid = thread, .result = sent[thread]++};
		uint64_t slowest = UINT64_MAX;

		clocks[thread] += random_below(&seed, 3);
		event_send(in, &(struct event){&record, clocks[thread], 0, 1});
		for (int other = 0; other < THREADS; other++)
			slowest = LEAST(slowest, clocks[other]);
		if (!random_below(&seed, 100))
			event_send(in, &(struct event){&(struct record){.kind = RECORD_MARK},
						       slowest, 0, 0});
	}
	assert_in_range(order.count, EVENTS * 9 / 10, EVENTS - 1);
	merge_finish(merge);
	assert_int_equal(order.count, EVENTS);
	merge_destroy(merge);
}

RUN_TESTS(cmocka_unit_test(any_events_come_back_as_they_were_written),
	  cmocka_unit_test(the_merge_orders_by_time_keeps_ties_and_waits_only_for_marks))
