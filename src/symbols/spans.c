#include "symbols/spans.h"

#include <stdlib.h>

#include "base/order.h"

void spans_add(span_list *spans, uint64_t start, uint64_t end, uint32_t value, uint32_t rank)
{
	*list_push(spans) = (struct span){.start = start, .end = end, .value = value, .rank = rank};
}

static int outermost_first(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->end != b->end)
		return a->end > b->end ? -1 : 1;
	return ORDER(a->rank, b->rank);
}

/* One past the last of the first `count` spans that ends after `number`; or 0. */
static size_t last_reaching(const span_list *spans, size_t count, uint64_t number)
{
	while (count && spans->items[count - 1].end <= number)
		count = spans->items[count - 1].outer;
	return count;
}

void spans_sort(span_list *spans)
{
	if (spans->count)
		qsort(spans->items, spans->count, sizeof(*spans->items), outermost_first);
	for (size_t i = 0; i < spans->count; i++)
		spans->items[i].outer = last_reaching(spans, i, spans->items[i].end);
}

const struct span *spans_find(const span_list *spans, uint64_t number)
{
	size_t started = 0;

	for (size_t limit = spans->count; started < limit;) {
		size_t middle = (started + limit) / 2;

		if (spans->items[middle].start <= number)
			started = middle + 1;
		else
			limit = middle;
	}
	started = last_reaching(spans, started, number);
	return started ? &spans->items[started - 1] : NULL;
}
