#include "format/merge.h"

#include <stdlib.h>

#include "base/text.h"

#define MAX_WAITING (32 * MIB)

struct entry {
	uint64_t key;
	size_t at; /* In the store: a struct event, then its record. */
};

struct merge {
	struct event_sink out;
	LIST(struct entry) entries, scratch;
	struct text store, next_store;
	uint64_t earliest;
	bool waits_for_places;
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

static void release(struct merge *merge, uint64_t until)
{
	struct text emptied = merge->store;
	size_t count = merge->entries.count;

	if (until < merge->earliest)
		return;
	sort(merge);
	merge->entries.count = 0;
	merge->earliest = UINT64_MAX;
	for (size_t i = 0; i < count; i++) {
		struct entry entry = merge->entries.items[i];
		struct event *event = (void *)(emptied.bytes + entry.at);

		event->record = (const void *)(event + 1);
		if (entry.key <= until) {
			event_send(merge->out, event);
			continue;
		}
		merge->earliest = LEAST(merge->earliest, entry.key);
		entry.at = merge->next_store.length;
		merge->entries.items[merge->entries.count++] = entry;
		text_append(&merge->next_store, event, sizeof(*event) + record_size(event->record));
	}
	emptied.length = 0;
	merge->store = merge->next_store;
	merge->next_store = emptied;
}

void merge_add(struct merge *merge, const struct event *event, uint64_t when_ns)
{
	merge->earliest = LEAST(merge->earliest, when_ns);
	*list_push(&merge->entries) = (struct entry){when_ns, merge->store.length};
	text_append(&merge->store, event, sizeof(*event));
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
	} else if (record->kind != RECORD_MARK) {
		merge_add(merge, event,
			  event->start_ns +
				  (record->flags & RECORD_RESUMED ? event->duration_ns : 0));
	} else if (!merge->waits_for_places || record->result != MARK_PLACES_PENDING) {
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

void merge_wait_for_places(struct merge *merge)
{
	merge->waits_for_places = true;
}

struct event_sink merge_sink(struct merge *merge)
{
	return (struct event_sink){take, merge};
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
	text_free(&merge->next_store);
	free(merge);
}
