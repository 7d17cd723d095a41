/*
 * The log queue: a pool of slots, not a ring, so that an error can take the place of chatter and a
 * producer that stops in mid-push holds up nothing but its own slot.
 *
 * A slot that nobody is using has its bit in exactly one set: FREE, or that of its message's
 * severity. Whoever clears the bit owns the slot, until it sets a bit again.
 *
 *     producer: FREE, or a less severe set -> the set of its severity
 *     consumer: a severity's set -> FREE
 *
 * So a slot only grows more severe until the consumer frees it. Order comes from a number that each
 * message draws just before it is published. Every atomic is sequentially consistent, which the
 * wake-up relies on.
 */
#include "embed/log.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "embed/options.h"
#include "embed/process.h"

#define DEFAULT_CAPACITY 512
#define MAX_CAPACITY 65536
#define DEFAULT_LENGTH 4096
#define MAX_LENGTH MIB

#define FREE 0
#define SETS (CULENS_LOG_DEBUG + 1)
#define WAKE_SENT 1

struct slot {
	_Atomic uint64_t number;
	uint32_t length, flags;
	char text[];
};

/* A message that the consumer has seen, but does not own: it may yet be displaced. */
struct sighting {
	uint64_t number;
	uint32_t slot, severity;
};

struct culens_log {
	uint64_t identity; /* Of the process that made it. */
	int fd;
	size_t max_length, slot_size, words, mapped;
	char *slots; /* The start of the mapping, which also holds sets, batch and text. */
	_Atomic uint64_t *sets[SETS];

	_Atomic uint64_t numbers, freed, dropped[SETS];
	_Atomic uint64_t wake; /* Twice the times that the consumer has rearmed, plus WAKE_SENT. */

	/* The consumer's alone. It delivers the batch, newest last, and then reports the losses. */
	struct sighting *batch;
	size_t batch_size, batch_next;
	uint64_t lost[SETS];
	struct culens_log_message message;
	char *text, notice[80];
};

static struct slot *slot_at(const struct culens_log *queue, size_t index)
{
	return (struct slot *)(queue->slots + index * queue->slot_size);
}

static void set_add(_Atomic uint64_t *set, size_t index)
{
	atomic_fetch_or(&set[index / 64], 1ULL << index % 64);
}

static bool set_take(_Atomic uint64_t *set, size_t index)
{
	uint64_t bit = 1ULL << index % 64;

	return atomic_fetch_and(&set[index / 64], ~bit) & bit;
}

static long set_take_any(_Atomic uint64_t *set, size_t words)
{
	for (size_t word = 0; word < words; word++) {
		for (uint64_t bits; (bits = atomic_load(&set[word]));) {
			long index = 64 * word + __builtin_ctzll(bits);

			if (set_take(set, index))
				return index;
		}
	}
	return -1;
}

static int map_memory(struct culens_log *queue, size_t capacity)
{
	size_t slots = ROUND_UP(capacity * queue->slot_size, 64);
	size_t sets = SETS * queue->words * sizeof(uint64_t);
	size_t batch = capacity * sizeof(struct sighting);

	queue->mapped = slots + sets + batch + queue->max_length + 1;
	queue->slots = process_map(queue->mapped);
	if (!queue->slots)
		return -ENOMEM;
	for (int set = 0; set < SETS; set++)
		queue->sets[set] = (_Atomic uint64_t *)(queue->slots + slots) + set * queue->words;
	queue->batch = (struct sighting *)(queue->slots + slots + sets);
	queue->text = queue->slots + slots + sets + batch;
	for (size_t i = 0; i < capacity; i++)
		set_add(queue->sets[FREE], i);
	return 0;
}

int culens_log_create(const struct culens_log_options *options, struct culens_log **queue)
{
	struct culens_log_options asked;
	struct culens_log *made;
	size_t capacity;
	int rc = options_copy(&asked, sizeof(asked),
			      SIZE_THROUGH(struct culens_log_options, max_length), options);

	if (rc < 0)
		return rc;
	if (!queue || asked.capacity > MAX_CAPACITY || asked.max_length > MAX_LENGTH)
		return -EINVAL;
	made = process_init() < 0 ? NULL : calloc(1, sizeof(*made));
	if (!made)
		return -ENOMEM;
	capacity = asked.capacity ? asked.capacity : DEFAULT_CAPACITY;
	made->identity = this_process->identity;
	made->max_length = asked.max_length ? asked.max_length : DEFAULT_LENGTH;
	made->slot_size = ROUND_UP(sizeof(struct slot) + made->max_length, sizeof(uint64_t));
	made->words = ROUND_UP(capacity, 64) / 64;
	made->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	rc = made->fd < 0 ? -errno : map_memory(made, capacity);
	if (rc < 0) {
		culens_log_destroy(made);
		return rc;
	}
	*queue = made;
	return 0;
}

void culens_log_destroy(struct culens_log *queue)
{
	if (!queue)
		return;
	culens_log_detach_cudnn(queue);
	if (queue->slots)
		munmap(queue->slots, queue->mapped);
	if (queue->fd >= 0)
		close(queue->fd);
	free(queue);
}

/* A child shares the descriptor, so using the queue there would steal its parent's wake-ups. */
int log_check(const struct culens_log *queue)
{
	if (!queue)
		return -EINVAL;
	return queue->identity == this_process->identity ? 0 : -ECHILD;
}

int culens_log_fd(const struct culens_log *queue)
{
	int rc = log_check(queue);

	return rc < 0 ? rc : queue->fd;
}

/* Not read() or write(), where a thread can be cancelled. */
static void use_descriptor(const struct culens_log *queue, long call)
{
	uint64_t count = 1;
	int saved = errno;

	syscall(call, queue->fd, &count, sizeof(count));
	errno = saved;
}

/*
 * Invariant: while WAKE_SENT is set, the descriptor is readable or the consumer has yet to look
 * again in rearm(). It is set after the write, so nobody counts on a write that a stopped thread
 * still owes; and only if the consumer has not rearmed since, which may have used that write up.
 */
static void wake_consumer(struct culens_log *queue)
{
	uint64_t wake = atomic_load(&queue->wake);

	if (wake & WAKE_SENT)
		return;
	use_descriptor(queue, SYS_write);
	atomic_compare_exchange_strong(&queue->wake, &wake, wake | WAKE_SENT);
}

/* A free slot, or else that of the least severe message below `severity`. -1 if there is none. */
static long claim_slot(struct culens_log *queue, int severity)
{
	uint64_t freed;

	/* The consumer may move slots from a set that is ahead of us to one that is behind. */
	do {
		long index;

		freed = atomic_load(&queue->freed);
		index = set_take_any(queue->sets[FREE], queue->words);
		for (int lesser = CULENS_LOG_DEBUG; index < 0 && lesser > severity; lesser--) {
			index = set_take_any(queue->sets[lesser], queue->words);
			if (index >= 0)
				atomic_fetch_add(&queue->dropped[lesser], 1);
		}
		if (index >= 0)
			return index;
	} while (freed != atomic_load(&queue->freed));
	return -1;
}

/* Where to cut a text that is longer than `limit`, so as not to split a UTF-8 character. */
static size_t cut_length(const char *text, size_t limit)
{
	for (size_t back = 0; back < 4 && back <= limit; back++)
		if ((text[limit - back] & 0xc0) != 0x80)
			return limit - back;
	return limit;
}

static int push(struct culens_log *queue, int severity, const char *text, size_t length, bool lines)
{
	long index = claim_slot(queue, severity);

	if (index < 0) {
		atomic_fetch_add(&queue->dropped[severity], 1);
	} else {
		struct slot *slot = slot_at(queue, index);
		bool cut = length > queue->max_length;

		slot->flags = cut ? CULENS_LOG_CUT : 0;
		slot->length = length = cut ? cut_length(text, queue->max_length) : length;
		memcpy(slot->text, text, length);
		for (char *at = slot->text;
		     lines && (at = memchr(at, 0, slot->text + length - at));)
			*at = '\n';
		atomic_store(&slot->number, atomic_fetch_add(&queue->numbers, 1));
		set_add(queue->sets[severity], index);
	}
	wake_consumer(queue);
	return index >= 0;
}

int culens_log_push(struct culens_log *queue, int severity, const char *text, size_t length)
{
	int rc = log_check(queue);

	if (rc < 0)
		return rc;
	if (severity < CULENS_LOG_ERROR || severity > CULENS_LOG_DEBUG || (!text && length))
		return -EINVAL;
	return push(queue, severity, text ? text : "", length, false);
}

int log_push_lines(struct culens_log *queue, int severity, const char *lines)
{
	size_t size = 0;

	while (lines[size] && size <= queue->max_length + 1)
		size += strlen(lines + size) + 1;
	return push(queue, severity, lines, size ? size - 1 : 0, true);
}

/* Shell sort, since qsort allocates. Slots are filled in order, so there is little to move. */
static void sort_batch(struct sighting *batch, size_t size)
{
	size_t gap = 1;

	while (gap < size / 3)
		gap = 3 * gap + 1;
	for (; gap; gap /= 3) {
		for (size_t i = gap; i < size; i++) {
			struct sighting moved = batch[i];
			size_t to = i;

			for (; to >= gap && batch[to - gap].number > moved.number; to -= gap)
				batch[to] = batch[to - gap];
			batch[to] = moved;
		}
	}
}

static bool batch_is_done(const struct culens_log *queue)
{
	for (int severity = CULENS_LOG_ERROR; severity < SETS; severity++)
		if (queue->lost[severity])
			return false;
	return queue->batch_next == queue->batch_size;
}

/*
 * Only messages numbered before the scan began are taken. Whatever was pushed before one of those
 * was published by then, so the scan cannot miss it and deliver the two out of order. The scan goes
 * from severe to mild, against the way that slots move, so it sees no slot twice.
 */
static void start_batch(struct culens_log *queue)
{
	uint64_t horizon = atomic_load(&queue->numbers);

	queue->batch_size = queue->batch_next = 0;
	for (uint32_t severity = CULENS_LOG_ERROR; severity < SETS; severity++) {
		for (size_t word = 0; word < queue->words; word++) {
			uint64_t bits = atomic_load(&queue->sets[severity][word]);

			for (; bits; bits &= bits - 1) {
				uint32_t index = 64 * word + __builtin_ctzll(bits);
				uint64_t number = atomic_load(&slot_at(queue, index)->number);

				if (number < horizon)
					queue->batch[queue->batch_size++] =
						(struct sighting){number, index, severity};
			}
		}
		queue->lost[severity] = atomic_exchange(&queue->dropped[severity], 0);
	}
	sort_batch(queue->batch, queue->batch_size);
}

/* It is copied out, so that a slow consumer holds no slot. */
static bool take_message(struct culens_log *queue, struct sighting seen)
{
	const struct slot *slot = slot_at(queue, seen.slot);

	if (!set_take(queue->sets[seen.severity], seen.slot))
		return false;
	memcpy(queue->text, slot->text, slot->length);
	queue->text[slot->length] = '\0';
	queue->message = (struct culens_log_message){.text = queue->text,
						     .length = slot->length,
						     .severity = seen.severity,
						     .flags = slot->flags};
	set_add(queue->sets[FREE], seen.slot);
	atomic_fetch_add(&queue->freed, 1);
	return true;
}

static bool take_notice(struct culens_log *queue, int severity)
{
	static const char *const names[SETS] = {NULL, "error", "warning", "debug message"};
	uint64_t lost = queue->lost[severity];

	if (!lost)
		return false;
	queue->lost[severity] = 0;
	queue->message = (struct culens_log_message){
		.text = queue->notice, .dropped = lost, .severity = severity};
	queue->message.length = snprintf(queue->notice, sizeof(queue->notice),
					 "%" PRIu64 " %s%s dropped: the log queue was full", lost,
					 names[severity], lost == 1 ? "" : "s");
	return true;
}

/* Sets queue->message, unless the batch is done. */
static bool take_from_batch(struct culens_log *queue)
{
	while (queue->batch_next < queue->batch_size)
		if (take_message(queue, queue->batch[queue->batch_next++]))
			return true;
	for (int severity = CULENS_LOG_ERROR; severity < SETS; severity++)
		if (take_notice(queue, severity))
			return true;
	return false;
}

/*
 * Clears the descriptor, and then looks again: a producer that found WAKE_SENT set had published
 * by then. Returns whether there is more, in which case the descriptor is readable once again.
 */
static bool rearm(struct culens_log *queue)
{
	use_descriptor(queue, SYS_read);
	atomic_store(&queue->wake, (atomic_load(&queue->wake) | WAKE_SENT) + 1);
	start_batch(queue);
	if (batch_is_done(queue))
		return false;
	wake_consumer(queue);
	return true;
}

int culens_log_next(struct culens_log *queue, const struct culens_log_message **message)
{
	int rc = message ? log_check(queue) : -EINVAL;

	if (rc < 0)
		return rc;
	while (!take_from_batch(queue)) {
		start_batch(queue);
		if (batch_is_done(queue) && !rearm(queue)) {
			*message = NULL;
			return 0;
		}
	}
	*message = &queue->message;
	return 1;
}

/* What is left of the last batch and then one more, so that no flood can keep the caller here. */
int culens_log_drain(struct culens_log *queue, culens_log_consumer *consume, void *data)
{
	int count = 0, rc = consume ? log_check(queue) : -EINVAL;

	if (rc < 0)
		return rc;
	for (; take_from_batch(queue); count++)
		consume(data, &queue->message);
	for (start_batch(queue); take_from_batch(queue); count++)
		consume(data, &queue->message);
	rearm(queue);
	return count;
}
