#include "checks/stakes.h"

#include <stdlib.h>

#include "base/order.h"
#include "checks/incidents.h"
#include "model/path.h"

#define MOST_HOLDERS 5
#define MOST_PROCESSES 4
/* Beyond the first, a holder of less than this share of what is in use is only counted. */
#define LEAST_SHARE 200

/* cuDNN's own, libculens's, and PyTorch's. */
#define SEARCHES "cudnnFind*\0culens_search_*\0*::generate_and_filter_plans*\0"

struct line_stake {
	struct stake stake;
	uint64_t line;
};

struct line_stakes {
	LIST(struct line_stake) list;
};

bool stack_is_of_search(const struct stack *stack)
{
	struct path path = {0};
	bool is;

	path_expand_stack(&path, stack);
	is = path_passes_function(&path, path.lead, SEARCHES);
	path_free(&path);
	return is;
}

static int largest_first(const void *left, const void *right)
{
	const struct line_stake *a = left, *b = right;
	const int orders[] = {ORDER(b->stake.amount.bytes, a->stake.amount.bytes),
			      ORDER(a->line, b->line)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

/* Those of one kind and one line of the user's are one. The caller frees the list. */
static struct line_stakes gather(const struct shortage *shortage)
{
	struct line_stakes lines = {0};
	struct map indexes = {0}; /* One past each, as a pointer. */
	struct path path = {0};

	for (size_t i = 0; i < shortage->stakes.count; i++) {
		const struct stake *stake = &shortage->stakes.items[i];
		enum kind kind = site_reported_kind(stake->site);
		uintptr_t index;
		uint64_t line;

		path_expand_stack(&path, stake->site->actor.stack);
		line = path_hash(&path, DETAIL_LEAD);
		index = (uintptr_t)map_get(&indexes, line, kind);
		if (index) {
			amount_add(&lines.list.items[index - 1].stake.amount, stake->amount);
		} else {
			*list_push(&lines.list) = (struct line_stake){*stake, line};
			map_put(&indexes, line, kind, (void *)lines.list.count);
		}
	}
	if (lines.list.count)
		qsort(lines.list.items, lines.list.count, sizeof(struct line_stake), largest_first);
	map_free(&indexes, NULL);
	path_free(&path);
	return lines;
}

/* The sizes stand in a column. */
static struct text *add_row(struct finding *finding, const char *role, struct actor actor,
			    struct amount amount)
{
	struct mention *mention = finding_mention(finding, role, NULL, actor);
	struct text size = {0};

	mention->amount = amount;
	text_rough_size(&size, (double)amount.bytes);
	text_format(&mention->detail, "%9s  ", text_string(&size));
	text_free(&size);
	return &mention->detail;
}

static struct text *add_part(struct finding *finding, const char *role, uint64_t bytes)
{
	return add_row(finding, role, (struct actor){0}, (struct amount){0, bytes});
}

static void describe_holder(struct text *out, const struct stake *stake)
{
	const struct api_kind_row *kind = &api_kinds[site_reported_kind(stake->site)];
	const struct pool *pool = site_reported_pool(stake->site);

	text_count(out, stake->amount.count, kind->one, kind->many);
	describe_line(out, &(struct occasion){.actor = stake->site->actor});
	if (pool)
		text_format(out, ", for %s's pool", pool->name);
	else if (stack_is_of_search(stake->site->actor.stack))
		text_add(out, ", as a search's workspace");
}

static void add_holders(struct finding *finding, const struct shortage *shortage,
			const struct line_stakes *lines)
{
	struct amount others = {0};

	for (size_t i = 0; i < lines->list.count; i++) {
		const struct stake *stake = &lines->list.items[i].stake;

		if (!i || (i < MOST_HOLDERS &&
			   stake->amount.bytes >= shortage->parts.total / LEAST_SHARE))
			describe_holder(
				add_row(finding, "holder", stake->site->actor, stake->amount),
				stake);
		else
			amount_add(&others, (struct amount){1, stake->amount.bytes});
	}
	if (others.count)
		text_count(add_part(finding, "other_holders", others.bytes), others.count,
			   "other site", "other sites");
}

/* Processes may number their devices differently, so it counts only if there is room for it. */
static uint64_t add_processes(struct finding *finding, const struct shortage *shortage)
{
	uint64_t rest = shortage->parts.rest;

	for (size_t i = 0, shown = 0; i < finding->model->processes.count && shown < MOST_PROCESSES;
	     i++) {
		const struct process *process = finding->model->processes.items[i];
		const struct holdings *holdings = process->holdings;
		const struct account *account =
			holdings_find_account(holdings, finding->incident->device);
		uint64_t bytes =
			account ? timeline_at(&account->timeline, shortage->ns).of[SERIES_ALLOCATED]
				: 0;

		if (account == shortage->account || holdings->now.by[BY_TIME] < shortage->ns ||
		    bytes <= shortage->parts.total / LEAST_SHARE || bytes > rest)
			continue;
		text_format(add_part(finding, "process", bytes), "process %d of this recording",
			    process->pid);
		rest -= bytes;
		shown++;
	}
	return rest;
}

static void add_rest(struct finding *finding, const struct shortage *shortage)
{
	uint64_t rest = shortage->parts.rest ? add_processes(finding, shortage) : 0;
	struct text *out;

	if (!rest)
		return;
	out = add_part(finding, "rest", rest);
	text_add(out, "the rest: contexts, ");
	if (shortage->modules) {
		text_count(out, shortage->modules, "module", "modules");
		text_add(out, ", ");
	}
	text_add(out, "padding and other processes");
}

static void describe_largest(struct text *out, const struct breakdown *parts,
			     const struct stake *first)
{
	uint64_t held = first ? first->amount.bytes : 0;
	uint64_t most = MOST(held, MOST(parts->slack, parts->rest));

	if (!most)
		return;
	text_add(out, "; the most, ");
	text_rough_size(out, (double)most);
	if (first && most == held) {
		text_add(out, ", is in ");
		describe_holder(out, first);
	} else {
		text_add(out, most == parts->slack
				      ? ", lies unused in a pool"
				      : ", is held by other processes, contexts and code");
	}
}

void describe_stakes(struct finding *finding, const struct shortage *shortage)
{
	struct line_stakes lines = gather(shortage);

	if (finding->severity != SEVERITY_NOTE && shortage->asked <= shortage->total)
		describe_largest(&finding->message, &shortage->parts,
				 lines.list.count ? &lines.list.items->stake : NULL);
	add_holders(finding, shortage, &lines);
	if (shortage->parts.slack)
		text_add(add_part(finding, "pool_slack", shortage->parts.slack),
			 "pool slack: reserved, and not in use");
	add_rest(finding, shortage);
	free(lines.list.items);
}
