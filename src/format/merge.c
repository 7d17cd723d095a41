#include "format/merge.h"

#include <stdlib.h>

#include "base/text.h"

/* Marks keep it to about what the rings hold, so only hundreds of busy threads come near this. */
#define MAX_WAITING (512 * MIB)
/* Far more than the device's clock is off by, so that work always follows its launch. */
#define CLOCK_SKEW MILLISECOND

struct entry {
	uint64_t key;
	size_t at; /* In the store. */
};

/* Its record follows. */
struct waiting {
	uint64_t key;
	struct event event;
};

struct merge {
	struct event_sink out;
	LIST(struct entry) entries, scratch;
	struct text store;
	uint64_t earliest;
	int awaited; /* Flags of marks. */
};

static size_t run_end(const struct entry *entries, size_t from, size_t count)
{
	while (++from < count && entries[from - 1].key <= entries[from].key)
		;
	return LEAST(from, count);
}

/* Joins neighbouring runs. Returns how many are left. */
static size_t join_runs(const struct entry *from, struct entry *to, size_t count)
{
	size_t runs = 0;

	for (size_t start = 0; start < count; runs++) {
		size_t middle = run_end(from, start, count), end = run_end(from, middle, count);
		size_t left = start, right = middle;

		while (start < end) {
			bool take_left = right == end ||
					 (left < middle && from[left].key <= from[right].key);

			to[start++] = from[take_left ? left++ : right++];
		}
	}
	return runs;
}

/* A stable natural merge sort: events arrive in long runs, a thread at a time. */
static void sort(struct merge *merge)
{
	size_t count = merge->entries.count;

	if (run_end(merge->entries.items, 0, count) == count)
		return;
	merge->scratch.items = memory_grow(merge->scratch.items, &merge->scratch.capacity, count,
					   sizeof(struct entry));
	merge->scratch.count = count;
	for (size_t runs = 2; runs > 1;) {
		__typeof__(merge->entries) joined = merge->scratch;

		runs = join_runs(merge->entries.items, joined.items, count);
		merge->scratch = merge->entries;
		merge->entries = joined;
	}
}

static size_t size_of(const struct waiting *waiting)
{
	return sizeof(*waiting) + record_size((const void *)(waiting + 1));
}

static void enter(struct merge *merge, uint64_t key, size_t at)
{
	merge->earliest = LEAST(merge->earliest, key);
	*list_push(&merge->entries) = (struct entry){key, at};
}

/* Closes up the store around the events that still wait. */
static void keep_later(struct merge *merge, uint64_t until)
{
	size_t length = merge->store.length;

	merge->store.length = 0;
	for (size_t at = 0, size; at < length; at += size) {
		const struct waiting *waiting = (const void *)(merge->store.bytes + at);

		size = size_of(waiting);
		if (waiting->key <= until)
			continue;
		enter(merge, waiting->key, merge->store.length);
		memmove(merge->store.bytes + merge->store.length, waiting, size);
		merge->store.length += size;
	}
}

static void release(struct merge *merge, uint64_t until)
{
	size_t count = merge->entries.count, sent = 0;

	if (until < merge->earliest)
		return;
	sort(merge);
	for (; sent < count && merge->entries.items[sent].key <= until; sent++) {
		struct waiting *waiting =
			(void *)(merge->store.bytes + merge->entries.items[sent].at);

		waiting->event.record = (const void *)(waiting + 1);
		event_send(merge->out, &waiting->event);
	}
	merge->entries.count = 0;
	merge->earliest = UINT64_MAX;
	if (sent < count)
		keep_later(merge, until);
	else
		merge->store.length = 0;
}

void merge_add(struct merge *merge, const struct event *event, uint64_t when_ns)
{
	enter(merge, when_ns, merge->store.length);
	text_append(&merge->store, &(struct waiting){when_ns, *event}, sizeof(struct waiting));
	text_append(&merge->store, event->record, record_size(event->record));
	/* The older half is very likely complete. */
	if (unlikely(merge->store.length > MAX_WAITING)) {
		sort(merge);
		release(merge, merge->entries.items[merge->entries.count / 2].key);
	}
}

static void take_one(struct merge *merge, const struct event *event)
{
	const struct record *record = event->record;

	if (record_is_definition(record)) {
		event_send(merge->out, event);
	} else if (record->kind == RECORD_WORK) {
		merge_add(merge, event, event->start_ns + event->duration_ns + CLOCK_SKEW);
	} else if (record->kind != RECORD_MARK) {
		merge_add(merge, event,
			  event->start_ns +
				  (record->flags & RECORD_RESUMED ? event->duration_ns : 0));
	} else if (!(record->result & merge->awaited)) {
		release(merge, event->start_ns);
		event_send(merge->out, event);
	}
}

static void take(void *context, const struct event *events, size_t count)
{
	for (size_t i = 0; i < count; i++)
		take_one(context, &events[i]);
}

struct merge *merge_create(struct event_sink out)
{
	struct merge *merge = memory_zeroed(1, sizeof(*merge));

	merge->out = out;
	merge->earliest = UINT64_MAX;
	return merge;
}

void merge_wait_for(struct merge *merge, int pending)
{
	merge->awaited = pending;
}

struct event_sink merge_sink(struct merge *merge)
{
	return (struct event_sink){take, merge};
}

void merge_show(const struct merge *merge, struct event_sink to)
{
	for (size_t at = 0; at < merge->store.length;) {
		const struct waiting *waiting = (const void *)(merge->store.bytes + at);
		struct event event = waiting->event;

		event.record = (const void *)(waiting + 1);
		event_send(to, &event);
		at += size_of(waiting);
	}
}

size_t merge_backlog(const struct merge *merge)
{
	return merge->store.length;
}

void merge_finish(struct merge *merge)
{
	release(merge, UINT64_MAX);
}

void merge_destroy(struct merge *merge)
{
	if (!merge)
		return;
	free(merge->entries.items);
	free(merge->scratch.items);
	text_free(&merge->store);
	free(merge);
}
