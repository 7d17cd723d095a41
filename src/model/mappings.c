#include "model/mappings.h"

#include <search.h>
#include <stdlib.h>

#include "base/x86_64.h"

/* Ranges in the tree never overlap, so a search finds one that overlaps its key. */
static int compare(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;

	return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct mapping whole_pages(uint64_t address, uint64_t size)
{
	uint64_t end = address + ROUND_UP(size, CPU_PAGE);

	return (struct mapping){.start = address, .end = MOST(end, address)};
}

static void insert(struct mappings *mappings, const struct mapping *range)
{
	memory_check(tsearch(memory_copy(range, sizeof(*range)), &mappings->tree, compare));
}

static void cut(struct mappings *mappings, struct mapping *range, uint64_t start, uint64_t end)
{
	bool keeps_front = range->start < start, keeps_back = end < range->end;
	struct mapping back = {end, range->end, range->site, range->acquired_ns};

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
	struct mapping gone = whole_pages(address, size), **found;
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
	struct mapping range = whole_pages(address, size);

	if (range.start == range.end)
		return;
	mappings_remove(mappings, address, size, UINT64_MAX);
	range.site = site;
	range.acquired_ns = ns;
	insert(mappings, &range);
	holdings_add(mappings->holdings, site, range.end - range.start, replaces);
}

/* twalk takes no context, and twalk_r needs glibc 2.30. */
static _Thread_local struct {
	void (*visit)(void *context, const struct mapping *mapping);
	void *context;
} walk;

static void step(const void *node, VISIT order, int depth)
{
	(void)depth;
	if (order == postorder || order == leaf)
		walk.visit(walk.context, *(const struct mapping *const *)node);
}

void mappings_visit(const struct mappings *mappings,
		    void (*visit)(void *context, const struct mapping *mapping), void *context)
{
	walk.visit = visit;
	walk.context = context;
	twalk(mappings->tree, step);
}

void mappings_resume(struct mappings *mappings, const struct mapping *mapping)
{
	if (mapping->start < mapping->end && !tfind(mapping, &mappings->tree, compare))
		insert(mappings, mapping);
}

void mappings_free(struct mappings *mappings)
{
	tdestroy(mappings->tree, free);
	mappings->tree = NULL;
}
