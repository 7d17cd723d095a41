#include "model/mappings.h"

#include <search.h>
#include <stdlib.h>

#include "base/x86_64.h"

struct range {
	uint64_t start, end;
	struct site *site;
	uint64_t acquired_ns;
};

/* Ranges in the tree never overlap, so a search finds one that overlaps its key. */
static int compare(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct range whole_pages(uint64_t address, uint64_t size)
{
	uint64_t end = address + ROUND_UP(size, CPU_PAGE);

	return (struct range){.start = address, .end = MOST(end, address)};
}

static void insert(struct mappings *mappings, const struct range *range)
{
	memory_check(tsearch(memory_copy(range, sizeof(*range)), &mappings->tree, compare));
}

static void cut(struct mappings *mappings, struct range *range, uint64_t start, uint64_t end)
{
	bool keeps_front = range->start < start, keeps_back = end < range->end;
	struct range back = {end, range->end, range->site, range->acquired_ns};

	holdings_remove(mappings->holdings, range->site,
			(struct amount){!keeps_front && !keeps_back,
					LEAST(end, range->end) - MOST(start, range->start)});
	if (keeps_front) {
		range->end = start;
	} else {
		tdelete(range, &mappings->tree, compare);
		free(range);
	}
	if (keeps_front && keeps_back)
		holdings_split(back.site);
	if (keeps_back)
		insert(mappings, &back);
}

bool mappings_remove(struct mappings *mappings, uint64_t address, uint64_t size, uint64_t ns)
{
	struct range gone = whole_pages(address, size), **found;
	bool any = false;

	while (gone.start < gone.end && (found = tfind(&gone, &mappings->tree, compare))) {
		any = true;
		/* Another thread has mapped these addresses since, and so has cleared them. */
		if (ns < (*found)->acquired_ns)
			break;
		cut(mappings, *found, gone.start, gone.end);
	}
	return any;
}

void mappings_add(struct mappings *mappings, struct site *site, uint64_t address, uint64_t size,
		  uint64_t ns, bool replaces)
{
	struct range range = whole_pages(address, size);

	if (range.start == range.end)
		return;
	mappings_remove(mappings, address, size, UINT64_MAX);
	range.site = site;
	range.acquired_ns = ns;
	insert(mappings, &range);
	holdings_add(mappings->holdings, site, range.end - range.start, replaces);
}

void mappings_free(struct mappings *mappings)
{
	tdestroy(mappings->tree, free);
	mappings->tree = NULL;
}
