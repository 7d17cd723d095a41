/* libculens's log queue. Also run under ThreadSanitizer. */
#include "include/culens.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "tests/unit/unit.h"

enum {
	ERROR = CULENS_LOG_ERROR,
	WARNING = CULENS_LOG_WARNING,
	DEBUG = CULENS_LOG_DEBUG,
	SEVERITIES,
};

#define PRODUCERS 8
#define PUSHES 20000
/* Only a lost wake-up waits this long. */
#define PATIENCE_MS 60000

static struct culens_log *create(size_t capacity, size_t max_length)
{
	struct culens_log_options options = {sizeof(options), capacity, max_length};
	struct culens_log *queue;

	assert_int_equal(culens_log_create(&options, &queue), 0);
	return queue;
}

static int push(struct culens_log *queue, int severity, const char *text)
{
	return culens_log_push(queue, severity, text, strlen(text));
}

static bool is_readable(struct culens_log *queue, int wait)
{
	return poll(&(struct pollfd){.fd = culens_log_fd(queue), .events = POLLIN}, 1, wait) == 1;
}

static const struct culens_log_message *expect(struct culens_log *queue, int severity,
					       const char *text)
{
	const struct culens_log_message *message;

	assert_int_equal(culens_log_next(queue, &message), 1);
	assert_string_equal(message->text, text);
	assert_int_equal(message->length, strlen(text));
	assert_int_equal(message->severity, severity);
	return message;
}

static void expect_nothing(struct culens_log *queue)
{
	const struct culens_log_message *message;

	assert_int_equal(culens_log_next(queue, &message), 0);
	assert_false(is_readable(queue, 0));
}

/* A message that shows who sent it, when, and whether it came whole. */
struct note {
	uint64_t producer, number;
	uint8_t filler[40];
};

struct tally {
	uint64_t delivered[SEVERITIES], dropped[SEVERITIES], next_number[PRODUCERS], total;
};

static size_t note_length(uint64_t number)
{
	return offsetof(struct note, filler) + number % 41;
}

static int push_note(struct culens_log *queue, int severity, uint64_t producer, uint64_t number)
{
	struct note note = {producer, number, {0}};

	memset(note.filler, (uint8_t)(number + severity), sizeof(note.filler));
	return culens_log_push(queue, severity, (char *)&note, note_length(number));
}

static void count(void *data, const struct culens_log_message *message)
{
	struct tally *tally = data;
	struct note note;

	assert_in_range(message->severity, ERROR, DEBUG);
	tally->dropped[message->severity] += message->dropped;
	tally->total += message->dropped ? message->dropped : 1;
	if (message->dropped)
		return;
	tally->delivered[message->severity]++;
	assert_in_range(message->length, offsetof(struct note, filler), sizeof(note));
	memcpy(&note, message->text, message->length);
	assert_int_equal(message->length, note_length(note.number));
	for (size_t i = 0; i < note.number % 41; i++)
		assert_int_equal(note.filler[i], (uint8_t)(note.number + message->severity));
	assert_true(note.number >= tally->next_number[note.producer]);
	tally->next_number[note.producer] = note.number + 1;
}

static int random_severity(uint64_t *seed)
{
	return random_below(seed, 4) ? DEBUG : ERROR + (int)random_below(seed, 2);
}

/* What the queue must do, in counts. Returns whether the message is accepted. */
static bool model_push(uint64_t *held, uint64_t *dropped, size_t capacity, int severity)
{
	if (held[ERROR] + held[WARNING] + held[DEBUG] == capacity) {
		int mildest = held[DEBUG] ? DEBUG : held[WARNING] ? WARNING : ERROR;

		dropped[MOST(mildest, severity)]++;
		if (mildest <= severity)
			return false;
		held[mildest]--;
	}
	held[severity]++;
	return true;
}

TEST(any_mix_of_pushes_and_takes_follows_the_model)
{
	for (uint64_t round = 0; round < 100; round++) {
		uint64_t seed = round, held[SEVERITIES] = {0}, dropped[SEVERITIES] = {0};
		size_t capacity = 1 + random_below(&seed, round % 2 ? 8 : 200);
		struct culens_log *queue = create(capacity, sizeof(struct note));
		const struct culens_log_message *message;
		struct tally tally = {0};
		uint64_t number = 0;

		for (int burst = 0; burst < 30; burst++) {
			for (int n = random_below(&seed, 3 * capacity); n; n--) {
				int severity = random_severity(&seed);

				assert_int_equal(push_note(queue, severity, 0, number++),
						 model_push(held, dropped, capacity, severity));
			}
			for (int n = random_below(&seed, 2 * capacity); n; n--) {
				assert_true(tally.total == number || is_readable(queue, 0));
				if (!culens_log_next(queue, &message))
					break;
				held[message->severity] -= !message->dropped;
				count(&tally, message);
			}
		}
		culens_log_drain(queue, count, &tally);
		assert_int_equal(tally.total, number);
		assert_memory_equal(tally.dropped, dropped, sizeof(dropped));
		assert_false(is_readable(queue, 0));
		culens_log_destroy(queue);
	}
}

TEST(errors_displace_warnings_only_once_the_chatter_is_gone)
{
	struct culens_log *queue = create(3, 0);

	assert_int_equal(push(queue, WARNING, "w1") + push(queue, DEBUG, "d1"), 2);
	assert_int_equal(push(queue, DEBUG, "d2"), 1);
	assert_int_equal(push(queue, DEBUG, "d3"), 0);
	assert_int_equal(push(queue, ERROR, "e1") + push(queue, ERROR, "e2"), 2);
	assert_int_equal(push(queue, WARNING, "w2"), 0);
	assert_int_equal(push(queue, ERROR, "e3"), 1);
	assert_int_equal(push(queue, ERROR, "e4"), 0);
	expect(queue, ERROR, "e1");
	expect(queue, ERROR, "e2");
	expect(queue, ERROR, "e3");
	expect(queue, ERROR, "1 error dropped: the log queue was full");
	expect(queue, WARNING, "2 warnings dropped: the log queue was full");
	expect(queue, DEBUG, "3 debug messages dropped: the log queue was full");
	expect_nothing(queue);
	culens_log_destroy(queue);
}

struct producer {
	pthread_t thread;
	struct culens_log *queue;
	uint64_t id, pushed[SEVERITIES], refused[SEVERITIES];
};

static void *produce(void *data)
{
	struct producer *self = data;
	uint64_t seed = self->id;

	for (uint64_t number = 0; number < PUSHES; number++) {
		int severity = random_severity(&seed);

		self->pushed[severity]++;
		self->refused[severity] += !push_note(self->queue, severity, self->id, number);
		if (!random_below(&seed, 50))
			sched_yield();
	}
	return NULL;
}

/* As the consumer that started it all: one message for each wake-up. */
static int take_one(struct culens_log *queue, culens_log_consumer *consume, void *data)
{
	const struct culens_log_message *message;
	int taken = culens_log_next(queue, &message);

	if (taken)
		consume(data, message);
	return taken;
}

static void race(size_t capacity, int take(struct culens_log *, culens_log_consumer *, void *))
{
	struct culens_log *queue = create(capacity, sizeof(struct note));
	struct producer producers[PRODUCERS];
	struct tally tally = {0};

	for (int i = 0; i < PRODUCERS; i++) {
		producers[i] = (struct producer){.queue = queue, .id = i};
		assert_int_equal(pthread_create(&producers[i].thread, NULL, produce, &producers[i]),
				 0);
	}
	while (tally.total < PRODUCERS * PUSHES) {
		assert_true(is_readable(queue, PATIENCE_MS));
		assert_true(take(queue, count, &tally) >= 0);
	}
	for (int i = 0; i < PRODUCERS; i++)
		pthread_join(producers[i].thread, NULL);
	for (int severity = ERROR; severity <= DEBUG; severity++) {
		uint64_t pushed = 0, refused = 0;

		for (int i = 0; i < PRODUCERS; i++) {
			pushed += producers[i].pushed[severity];
			refused += producers[i].refused[severity];
		}
		assert_int_equal(tally.delivered[severity] + tally.dropped[severity], pushed);
		/* Nothing displaces an error. */
		assert_in_range(tally.dropped[severity], refused,
				severity == ERROR ? refused : pushed);
	}
	expect_nothing(queue);
	culens_log_destroy(queue);
}

TEST(with_many_producers_each_message_is_delivered_in_order_or_counted)
{
	race(1, culens_log_drain);
	race(7, take_one);
	race(130, culens_log_drain);
	race(4096, take_one);
}

static struct relay {
	struct culens_log *queue;
	_Atomic uint64_t pushed, taken, runners;
	uint64_t lead; /* How far the producers may get ahead of the consumer. */
} relay;

/* The threads take turns, so that each push happens after the last one, made by another. */
static void *run_leg(void *unused)
{
	for (uint64_t number = relay.runners++; number < PUSHES; number += 3) {
		while (relay.pushed != number || number - relay.taken >= relay.lead)
			sched_yield();
		push_note(relay.queue, ERROR + number % 3, 0, number);
		relay.pushed++;
	}
	return unused;
}

static void run_relay(uint64_t lead)
{
	struct tally tally = {0};
	pthread_t threads[3];

	relay = (struct relay){.queue = create(256, sizeof(struct note)), .lead = lead};
	for (int i = 0; i < 3; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, run_leg, NULL), 0);
	while (tally.total < PUSHES) {
		assert_true(is_readable(relay.queue, PATIENCE_MS));
		culens_log_drain(relay.queue, count, &tally);
		relay.taken = tally.total;
	}
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(tally.dropped[ERROR] + tally.dropped[WARNING] + tally.dropped[DEBUG], 0);
	culens_log_destroy(relay.queue);
}

TEST(order_holds_across_threads_and_severities)
{
	run_relay(256);
}

/* No later push comes to the rescue of one whose wake-up was lost. */
TEST(no_wake_up_is_lost)
{
	run_relay(1);
}

TEST(a_consumer_that_is_due_to_wake_is_not_woken_again)
{
	struct culens_log *queue = create(100, 0);
	uint64_t writes;

	for (int i = 0; i < 1000; i++)
		push(queue, ERROR + i % 3, "text");
	assert_int_equal(read(culens_log_fd(queue), &writes, sizeof(writes)), sizeof(writes));
	assert_int_equal(writes, 1);
	culens_log_destroy(queue);
}

static void push_another(void *queue, const struct culens_log_message *message)
{
	assert_int_equal(push(queue, message->severity, message->text), 1);
}

TEST(a_flood_cannot_hold_the_consumer_in_a_drain)
{
	struct culens_log *queue = create(4, 0);

	push(queue, DEBUG, "again");
	for (int i = 0; i < 10; i++) {
		assert_in_range(culens_log_drain(queue, push_another, queue), 1, 2);
		assert_true(is_readable(queue, 0));
	}
	culens_log_destroy(queue);
}

static struct culens_log *interrupted;
static char *forbidden;

/* Runs while a push has its slot and is copying its text. */
static void in_mid_push(int signal)
{
	(void)signal;
	assert_int_equal(push(interrupted, DEBUG, "passing"), 1);
	assert_true(is_readable(interrupted, 0));
	expect(interrupted, DEBUG, "passing");
	expect_nothing(interrupted);
	mprotect(forbidden, 1, PROT_READ);
}

TEST(a_producer_that_stops_in_mid_push_holds_up_nobody)
{
	struct sigaction action = {.sa_handler = in_mid_push}, old;

	interrupted = create(2, 0);
	forbidden = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(forbidden, "late", 5);
	mprotect(forbidden, 1, PROT_NONE);
	sigaction(SIGSEGV, &action, &old);
	assert_int_equal(culens_log_push(interrupted, ERROR, forbidden, 4), 1);
	sigaction(SIGSEGV, &old, NULL);
	assert_true(is_readable(interrupted, 0));
	expect(interrupted, ERROR, "late");
	munmap(forbidden, 1);
	culens_log_destroy(interrupted);
}

TEST(a_long_text_is_cut_between_characters_and_flagged)
{
	struct culens_log *queue = create(4, 5);

	push(queue, ERROR, "12345");
	push(queue, ERROR, "123456");
	push(queue, ERROR, "123\xe2\x82\xac");
	culens_log_push(queue, ERROR, NULL, 0);
	assert_int_equal(expect(queue, ERROR, "12345")->flags, 0);
	assert_int_equal(expect(queue, ERROR, "12345")->flags, CULENS_LOG_CUT);
	assert_int_equal(expect(queue, ERROR, "123")->flags, CULENS_LOG_CUT);
	assert_int_equal(expect(queue, ERROR, "")->flags, 0);
	culens_log_destroy(queue);
}

TEST(a_push_keeps_errno_even_if_the_wake_up_fails)
{
	struct culens_log *queue = create(1, 0);
	uint64_t most = UINT64_MAX - 1;

	assert_int_equal(write(culens_log_fd(queue), &most, sizeof(most)), sizeof(most));
	errno = EDOM;
	assert_int_equal(push(queue, ERROR, "text"), 1);
	assert_int_equal(errno, EDOM);
	culens_log_destroy(queue);
}

TEST(bad_arguments_are_refused)
{
	struct {
		struct culens_log_options known;
		size_t newer;
	} options = {.known.size = sizeof(options), .newer = 1};
	struct culens_log *queue = NULL;

	assert_int_equal(culens_log_create(&options.known, &queue), -E2BIG);
	assert_int_equal(culens_log_create(&(struct culens_log_options){0}, &queue), -EINVAL);
	options.newer = 0;
	options.known.capacity = SIZE_MAX;
	assert_int_equal(culens_log_create(&options.known, &queue), -EINVAL);
	options.known.capacity = 0;
	options.known.max_length = SIZE_MAX;
	assert_int_equal(culens_log_create(&options.known, &queue), -EINVAL);
	assert_int_equal(culens_log_create(NULL, NULL), -EINVAL);
	assert_null(queue);
	assert_int_equal(push(NULL, ERROR, "text"), -EINVAL);
	culens_log_destroy(NULL);

	options.known.max_length = 0;
	assert_int_equal(culens_log_create(&options.known, &queue), 0);
	assert_int_equal(push(queue, 0, "text"), -EINVAL);
	assert_int_equal(push(queue, SEVERITIES, "text"), -EINVAL);
	assert_int_equal(culens_log_push(queue, ERROR, NULL, 1), -EINVAL);
	assert_int_equal(culens_log_next(queue, NULL), -EINVAL);
	assert_int_equal(culens_log_drain(queue, NULL, NULL), -EINVAL);
	assert_int_equal(culens_log_attach_cudnn(queue, NULL, NULL), -ENOENT);
	assert_null(dlerror());
	expect_nothing(queue);
	culens_log_destroy(queue);
}

/* This program is its own cuDNN, which libculens is given as the handle dlopen(NULL). */
typedef void callback(int severity, void *data, const void *details, const char *lines);

static struct {
	unsigned mask;
	void *data;
	callback *function;
} cudnn;

int cudnnSetCallback(unsigned mask, void *data, callback *function)
{
	cudnn.mask = mask;
	cudnn.data = data;
	cudnn.function = function;
	return 0;
}

int cudnnGetCallback(unsigned *mask, void **data, callback **function)
{
	*mask = cudnn.mask;
	*data = cudnn.data;
	*function = cudnn.function;
	return 0;
}

static int attach(struct culens_log *queue, const char *level)
{
	return culens_log_attach_cudnn(queue, dlopen(NULL, RTLD_LAZY), level);
}

TEST(lines_become_text)
{
	struct culens_log *queue = create(0, 7);

	assert_int_equal(attach(queue, NULL), 0);
	cudnn.function(0, NULL, NULL, "one\0two\0");
	cudnn.function(2, NULL, NULL, "one\0two\0three\0");
	cudnn.function(3, NULL, NULL, "");
	assert_int_equal(expect(queue, ERROR, "one\ntwo")->flags, 0);
	assert_int_equal(expect(queue, WARNING, "one\ntwo")->flags, CULENS_LOG_CUT);
	expect(queue, DEBUG, "");
	culens_log_destroy(queue);
}

static void other_callback(int severity, void *data, const void *details, const char *lines)
{
	fail_msg("%d %p %p %s", severity, data, details, lines);
}

TEST(detaching_puts_back_what_was_there_unless_it_has_been_replaced)
{
	struct culens_log *queue = create(1, 0), *second = create(1, 0);

	cudnnSetCallback(2, &cudnn, other_callback);
	assert_int_equal(attach(queue, NULL), 0);
	assert_int_equal(cudnn.mask, 6);
	assert_int_equal(attach(queue, "debug"), 0);
	assert_int_equal(attach(second, "error"), -EBUSY);
	culens_log_destroy(second);
	assert_int_equal(cudnn.mask, 14);
	assert_int_equal(culens_log_detach_cudnn(queue), 0);
	assert_true(cudnn.mask == 2 && cudnn.data == &cudnn && cudnn.function == other_callback);

	cudnnSetCallback(0, NULL, NULL);
	assert_int_equal(attach(queue, "error"), 0);
	cudnnSetCallback(6, NULL, other_callback);
	culens_log_destroy(queue);
	assert_true(cudnn.mask == 6 && cudnn.function == other_callback);
}

static _Atomic bool stop;
static _Atomic int started;

static void *call_back(void *function)
{
	started++;
	for (unsigned i = 1; !stop; i++) {
		((callback *)function)(ERROR + i % 3, NULL, NULL, "one\0two\0");
		if (i % 64 == 0)
			sched_yield();
	}
	return NULL;
}

static void start_callers(pthread_t *threads, int number)
{
	stop = false;
	started = 0;
	for (int i = 0; i < number; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, call_back, cudnn.function), 0);
	/* A thread that is starting may hold a sanitizer's lock, which a fork would copy. */
	while (started < number)
		sched_yield();
}

static void stop_callers(pthread_t *threads, int number)
{
	stop = true;
	for (int i = 0; i < number; i++)
		pthread_join(threads[i], NULL);
}

TEST(a_queue_can_be_destroyed_under_callbacks_in_flight)
{
	pthread_t threads[4];

	for (int round = 0; round < 300; round++) {
		struct culens_log *queue = create(64, 0);

		assert_int_equal(attach(queue, "debug"), 0);
		if (!round)
			start_callers(threads, ARRAY_SIZE(threads));
		assert_true(is_readable(queue, PATIENCE_MS));
		culens_log_destroy(queue);
	}
	stop_callers(threads, ARRAY_SIZE(threads));
}

static bool child_starts_afresh(struct culens_log *inherited)
{
	const struct culens_log_message *message;
	struct culens_log *own = NULL;
	bool good;

	cudnn.function(ERROR, NULL, NULL, "unheard\0");
	good = push(inherited, ERROR, "text") == -ECHILD && culens_log_fd(inherited) == -ECHILD &&
	       culens_log_create(NULL, &own) == 0 && attach(own, NULL) == 0 &&
	       culens_log_next(inherited, &message) == -ECHILD;
	culens_log_destroy(inherited);
	cudnn.function(ERROR, NULL, NULL, "child\0");
	good = good && culens_log_next(own, &message) == 1 && !strcmp(message->text, "child");
	culens_log_destroy(own);
	return good && cudnn.function == other_callback;
}

TEST(a_child_leaves_its_parents_queue_alone_and_can_make_its_own)
{
	struct culens_log *queue = create(8, 0);
	pthread_t threads[2];

	cudnnSetCallback(2, NULL, other_callback);
	assert_int_equal(attach(queue, "debug"), 0);
	start_callers(threads, ARRAY_SIZE(threads));
	assert_true(is_readable(queue, PATIENCE_MS));
	for (int round = 0; round < 20; round++) {
		pid_t child = fork();
		int status;

		if (!child)
			_exit(!child_starts_afresh(queue));
		assert_int_equal(waitpid(child, &status, 0), child);
		assert_int_equal(status, 0);
		assert_true(is_readable(queue, 0));
	}
	stop_callers(threads, ARRAY_SIZE(threads));
	culens_log_destroy(queue);
}

RUN_TESTS(cmocka_unit_test(any_mix_of_pushes_and_takes_follows_the_model),
	  cmocka_unit_test(errors_displace_warnings_only_once_the_chatter_is_gone),
	  cmocka_unit_test(with_many_producers_each_message_is_delivered_in_order_or_counted),
	  cmocka_unit_test(order_holds_across_threads_and_severities),
	  cmocka_unit_test(no_wake_up_is_lost),
	  cmocka_unit_test(a_consumer_that_is_due_to_wake_is_not_woken_again),
	  cmocka_unit_test(a_flood_cannot_hold_the_consumer_in_a_drain),
	  cmocka_unit_test(a_producer_that_stops_in_mid_push_holds_up_nobody),
	  cmocka_unit_test(a_long_text_is_cut_between_characters_and_flagged),
	  cmocka_unit_test(a_push_keeps_errno_even_if_the_wake_up_fails),
	  cmocka_unit_test(bad_arguments_are_refused), cmocka_unit_test(lines_become_text),
	  cmocka_unit_test(detaching_puts_back_what_was_there_unless_it_has_been_replaced),
	  cmocka_unit_test(a_queue_can_be_destroyed_under_callbacks_in_flight),
	  cmocka_unit_test(a_child_leaves_its_parents_queue_alone_and_can_make_its_own))
