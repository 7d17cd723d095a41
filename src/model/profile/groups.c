#include "model/profile/groups.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/order.h"
#include "base/text.h"

/* Enough for the layers of a model, and too few for its steps. */
#define MOST_SPELLINGS 64
#define MOST_GROUPS 10000
#define MOST_NESTS 200000
/* Else a program that never pops would make each launch cost thousands of lookups. */
#define CHARGED_AT_EACH_END 32
#define OTHERS "(other ranges)"
#define DIGITS "0123456789"

static uint64_t kind_of(const struct span *span)
{
	return hash_string(span->form == RANGE_MARK, span->domain);
}

static struct group *find(const struct groups *groups, const struct span *span, const char *name)
{
	return map_get(&groups->by_name, hash_string(0, name), kind_of(span));
}

static struct group *find_or_add(struct groups *groups, const struct span *span, const char *name)
{
	struct group *group = find(groups, span, name);

	if (group)
		return group;
	group = memory_zeroed(1, sizeof(*group));
	group->domain = memory_string(span->domain, strlen(span->domain));
	group->name = memory_string(name, strlen(name));
	group->is_mark = span->form == RANGE_MARK;
	map_put(&groups->by_name, hash_string(0, name), kind_of(span), group);
	return group;
}

static void write_pattern(struct text *out, const char *name)
{
	while (*name) {
		size_t plain = strcspn(name, DIGITS), digits = strspn(name + plain, DIGITS);

		text_append(out, name, plain);
		text_add(out, digits ? "#" : "");
		name += plain + digits;
	}
}

static struct group *group_of_new_name(struct groups *groups, const struct span *span)
{
	bool is_full = groups->by_name.count >= MOST_GROUPS;
	struct group *pattern, *group;
	struct text text = {0};

	write_pattern(&text, span->name);
	pattern = (is_full ? find(groups, span, text_string(&text))
			   : find_or_add(groups, span, text_string(&text)));
	text_free(&text);
	if (!pattern)
		return find_or_add(groups, &(struct span){span->form, .domain = ""}, OTHERS);
	if (!strcmp(pattern->name, span->name))
		return pattern;
	if (is_full || pattern->spellings >= MOST_SPELLINGS) {
		pattern->spellings = MOST_SPELLINGS + 1;
		return pattern;
	}
	pattern->spellings++;
	group = find_or_add(groups, span, span->name);
	group->pattern = pattern;
	return group;
}

static struct group *group_of(struct groups *groups, struct span *span)
{
	if (!span->tag)
		span->tag = find(groups, span, span->name);
	if (!span->tag)
		span->tag = group_of_new_name(groups, span);
	return span->tag;
}

static size_t next_to_charge(size_t index, size_t count)
{
	return index + 1 == CHARGED_AT_EACH_END && count > 2UL * CHARGED_AT_EACH_END
		       ? count - CHARGED_AT_EACH_END
		       : index + 1;
}

struct nest *groups_nest(struct groups *groups, struct span *within, size_t count)
{
	struct nest *nest = NULL;

	for (size_t i = 0; i < count; i = next_to_charge(i, count)) {
		struct group *group = group_of(groups, &within[i]);
		struct nest *inner =
			nest && nest->group == group
				? nest
				: map_get(&groups->nests, (uintptr_t)nest, (uintptr_t)group);

		if (!inner && groups->nests.count >= MOST_NESTS)
			break;
		if (!inner) {
			inner = memory_copy(&(struct nest){nest, group, 0, 0}, sizeof(*inner));
			map_put(&groups->nests, (uintptr_t)nest, (uintptr_t)group, inner);
		}
		nest = inner;
	}
	return nest;
}

void groups_count(struct groups *groups, struct span *span)
{
	struct group *group = group_of(groups, span);

	group->count++;
	group->host_ns += span->duration_ns;
}

static struct group *shown_as(struct group *group)
{
	return group->pattern && group->pattern->spellings > MOST_SPELLINGS ? group->pattern
									    : group;
}

/* Once to each, though a range may be open inside itself. */
static void charge_outwards(const struct nest *charged)
{
	for (const struct nest *nest = charged; nest; nest = nest->outer) {
		struct group *group = shown_as(nest->group);

		if (group->counted_for == charged)
			continue;
		group->counted_for = charged;
		group->operations += charged->operations;
		group->gpu_ns += charged->gpu_ns;
	}
}

static int by_time(const void *one, const void *other)
{
	const struct group *a = *(struct group *const *)one, *b = *(struct group *const *)other;
	const int orders[] = {ORDER(b->gpu_ns, a->gpu_ns), ORDER(b->host_ns, a->host_ns),
			      strcmp(a->domain, b->domain), strcmp(a->name, b->name)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

void groups_finish(struct groups *groups)
{
	for (size_t i = 0; i < groups->nests.capacity; i++)
		charge_outwards(groups->nests.entries[i].value);
	for (size_t i = 0; i < groups->by_name.capacity; i++) {
		struct group *group = groups->by_name.entries[i].value;

		if (!group || shown_as(group) == group)
			continue;
		group->pattern->count += group->count;
		group->pattern->host_ns += group->host_ns;
		group->count = 0;
	}
	for (size_t i = 0; i < groups->by_name.capacity; i++) {
		struct group *group = groups->by_name.entries[i].value;

		if (group && (group->count || group->operations))
			*list_push(&groups->list) = group;
	}
	if (groups->list.count)
		qsort(groups->list.items, groups->list.count, sizeof(struct group *), by_time);
}

static void free_group(void *group)
{
	free(((struct group *)group)->domain);
	free(((struct group *)group)->name);
	free(group);
}

void groups_free(struct groups *groups)
{
	map_free(&groups->by_name, free_group);
	map_free(&groups->nests, free);
	free(groups->list.items);
}
