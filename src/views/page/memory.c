/* Each account over time, and who holds it. Sites that read the same are one holder. */
#include <stdlib.h>

#include "base/order.h"
#include "views/holders.h"
#include "views/page/parts.h"

#define ROOM (5 * MIB)
#define MOST_ACCOUNTS 64
#define MOST_HOLDERS 1000
#define MOST_STACKS 200

struct charted_account {
	const struct course *course;
	const struct process *process;
	size_t recording, order;
	bool has_finding;
};

struct charted_holder {
	const struct site *const *sites; /* The largest first. */
	size_t site_count;
	struct holding held;
	uint64_t most;	/* Of its sites, added up. */
	size_t finding; /* From 1; or 0. */
};

struct chart {
	LIST(struct charted_account) accounts;
	size_t room;	     /* For the holders of each. */
	struct map numbers;  /* Of the leaks and growths on the page, from 1; by address. */
	struct map troubled; /* Accounts with such a site. */
};

struct keyed_site {
	const struct site *site;
	uint64_t path, bytes;
};

/* Of one account. */
struct holder_list {
	const struct course *course;
	size_t room;
	LIST(const struct site *) sites;
	LIST(struct charted_holder) holders;
};

static uint64_t path_of(struct page *page, const struct stack *stack)
{
	path_expand_stack(&page->path, stack);
	return path_hash(&page->path, DETAIL_SHOWN);
}

/* From 1; or 0 for NULL, and for one that is not on the page. */
static size_t number_of(const struct chart *chart, const struct finding *finding)
{
	return (uintptr_t)map_get(&chart->numbers, (uintptr_t)finding, 0);
}

static size_t number_at(const struct page *page, const struct chart *chart, const struct site *site)
{
	return number_of(chart,
			 map_get(&page->input->verdicts->findings.by_site, (uintptr_t)site, 0));
}

static size_t number_of_resident(const struct page *page, const struct chart *chart,
				 const struct process *process)
{
	const struct finding *finding =
		map_get(&page->input->verdicts->findings.by_key, KIND_RESIDENT, RULE_GROWTH);

	for (size_t i = 0; finding && i < finding->processes.count; i++)
		if (finding->processes.items[i] == process)
			return number_of(chart, finding);
	return 0;
}

static struct holding holding_of(const struct site *site)
{
	return (struct holding){site_at_peak(site), site_unreleased(site)};
}

static int by_holder(const void *left, const void *right)
{
	const struct keyed_site *a = left, *b = right;
	const int orders[] = {ORDER(a->path, b->path),
			      ORDER(site_reported_kind(a->site), site_reported_kind(b->site)),
			      ORDER(b->bytes, a->bytes)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

static int by_importance(const void *left, const void *right)
{
	const struct charted_holder *a = left, *b = right;
	const int orders[] = {ORDER(!a->finding, !b->finding), ORDER(b->most, a->most),
			      ORDER(a->sites, b->sites)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

/* Unlike holders_of, it keeps those that hold nothing at the peak or at the end. */
static void list_holders(struct page *page, const struct chart *chart,
			 const struct charted_account *of, struct holder_list *list)
{
	const struct holdings *holdings = of->course->holdings;
	const struct account *account = of->course->account;
	struct keyed_site *keyed = memory_zeroed(holdings->sites.count + 1, sizeof(*keyed));
	struct charted_holder *holder = NULL;
	size_t count = 0;

	for (size_t i = 0; i < holdings->sites.count; i++) {
		const struct site *site = holdings->sites.items[i];
		uint64_t most = courses_most(page->input->courses, site);

		if (site->account == account && most &&
		    !(site->share == SHARE_POOL && account->most_tensors))
			keyed[count++] =
				(struct keyed_site){site, path_of(page, site->actor.stack),
						    MOST(most, site_unreleased(site).bytes)};
	}
	qsort(keyed, count, sizeof(*keyed), by_holder);
	for (size_t i = 0; i < count; i++)
		*list_push(&list->sites) = keyed[i].site;
	for (size_t i = 0; i < count; i++) {
		enum kind kind = site_reported_kind(keyed[i].site);
		size_t finding = number_at(page, chart, keyed[i].site);

		if (!i || keyed[i].path != keyed[i - 1].path ||
		    kind != site_reported_kind(keyed[i - 1].site)) {
			holder = list_push(&list->holders);
			*holder = (struct charted_holder){.sites = list->sites.items + i};
		}
		if (finding && (!holder->finding || finding < holder->finding))
			holder->finding = finding;
		holder->site_count++;
		holder->most += keyed[i].bytes;
		holding_add(&holder->held, holding_of(keyed[i].site));
	}
	if (count)
		qsort(list->holders.items, list->holders.count, sizeof(*holder), by_importance);
	free(keyed);
}

/* As pairs: a slice, and the bytes from there on. */
static void put_levels(struct text *out, const char *key, const uint64_t *bytes, size_t count)
{
	json_open(out, key, '[');
	for (size_t i = 0; i < count; i++) {
		if (bytes[i] != (i ? bytes[i - 1] : 0)) {
			json_number(out, NULL, i);
			json_number(out, NULL, bytes[i]);
		}
	}
	text_char(out, ']');
}

static void put_held(struct text *out, struct holding held)
{
	json_number(out, "peak", held.peak.bytes);
	json_number(out, "end", held.end.bytes);
}

static void put_site(struct page *page, const void *sites, size_t index)
{
	const struct site *site = ((const struct site *const *)sites)[index];

	page_stack(page, "stack", site->actor.stack);
	put_held(page->out, holding_of(site));
}

static void put_holder(struct page *page, const void *context, size_t index)
{
	const struct holder_list *list = context;
	const struct charted_holder *holder = &list->holders.items[index];
	const struct site *site = holder->sites[0];
	const struct pool *pool = site_reported_pool(site);
	uint64_t bytes[COURSE_SLICES] = {0};
	struct text *out = page->out;

	json_string(out, "kind", api_kinds[site_reported_kind(site)].name);
	page_name(page, "call", site->actor.call);
	json_string(out, "pool", pool ? pool->name : NULL);
	if (holder->finding)
		json_number(out, "finding", holder->finding - 1);
	put_held(out, holder->held);
	json_number(out, "most_of_a_stack", courses_most(page->input->courses, site));
	json_number(out, "peak_count", holder->held.peak.count);
	json_number(out, "end_count", holder->held.end.count);
	for (size_t i = 0; i < holder->site_count; i++)
		courses_add_site(page->input->courses, holder->sites[i], bytes);
	put_levels(out, "levels", bytes, list->course->slices.count);
	page_list(page, (struct page_list){"stacks", MOST_STACKS, list->room / 16, put_site},
		  holder->sites, holder->site_count);
}

static void put_course(struct text *out, const struct course *course)
{
	static const char *const keys[SERIES] = {"total", "allocated", "tensors"};
	uint64_t bytes[COURSE_SLICES];

	json_number(out, "start_ns", course->start_ns);
	json_number(out, "slice_ns", course->slice_ns);
	json_number(out, "slices", course->slices.count);
	for (int series = 0; series < SERIES; series++) {
		for (size_t i = 0; i < course->slices.count; i++)
			bytes[i] = course->slices.items[i].reading.of[series];
		put_levels(out, keys[series], bytes, course->slices.count);
	}
}

/* What no site holds. A pool whose tensors are not known has sites of its own. */
static void put_unheld(struct text *out, const char *key, const struct account *account,
		       struct balance balance, uint64_t held)
{
	struct breakdown parts = balance_break_down(&balance);
	uint64_t slack =
		parts.slack -
		(account->most_tensors ? 0 : LEAST(balance.bytes[SHARE_POOL], parts.slack));
	uint64_t in_use = parts.total - parts.rest - slack;

	json_open(out, key, '{');
	json_number(out, "slack", slack);
	json_number(out, "other", in_use - LEAST(held, in_use));
	text_char(out, '}');
}

static void put_account(struct page *page, const void *context, size_t index)
{
	const struct chart *chart = context;
	const struct charted_account *of = &chart->accounts.items[index];
	const struct account *account = of->course->account;
	struct holder_list list = {.course = of->course, .room = chart->room};
	size_t resident = number_of_resident(page, chart, of->process);
	struct text *out = page->out;
	struct holding held = {0};

	page_owner(page, of->recording, of->process, account->device);
	json_number(out, "peak_ns", account->peak.ns);
	json_number(out, "most_total", account->most_total);
	json_number(out, "capacity", account->sample.used + account->sample.available);
	json_bool(out, "has_pool", account->most_tensors && account->peak.bytes[SHARE_POOL]);
	json_bool(out, "has_heap", of->course->holdings->has_heap);
	if (resident && account->device == DEVICE_HOST)
		json_number(out, "finding", resident - 1);
	put_course(out, of->course);
	list_holders(page, chart, of, &list);
	for (size_t i = 0; i < list.holders.count; i++)
		holding_add(&held, list.holders.items[i].held);
	put_held(out, held);
	json_open(out, "unheld", '{');
	put_unheld(out, "peak", account, account->peak, held.peak.bytes);
	put_unheld(out, "end", account, account_at_end(account), held.end.bytes);
	text_char(out, '}');
	page_list(page, (struct page_list){"holders", MOST_HOLDERS, chart->room, put_holder}, &list,
		  list.holders.count);
	free(list.sites.items);
	free(list.holders.items);
}

static void index_findings(const struct page *page, struct chart *chart)
{
	for (size_t number = 1; number <= page->finding_count; number++) {
		const struct finding *finding =
			page->input->verdicts->findings.list.items[number - 1];

		if ((finding->rule != RULE_LEAK && finding->rule != RULE_GROWTH) ||
		    finding->severity == SEVERITY_NOTE)
			continue;
		map_put(&chart->numbers, (uintptr_t)finding, 0, (void *)number);
	}
}

static void mark_accounts(const struct page *page, struct chart *chart,
			  const struct process *process)
{
	const struct holdings *holdings = process->holdings;

	for (size_t i = 0; i < holdings->sites.count; i++) {
		const struct site *site = holdings->sites.items[i];

		if (number_at(page, chart, site) && (site->top.bytes || site->charged))
			map_put(&chart->troubled, (uintptr_t)site->account, 0, chart);
	}
	if (number_of_resident(page, chart, process))
		map_put(&chart->troubled, (uintptr_t)holdings_find_account(holdings, DEVICE_HOST),
			0, chart);
}

static int by_interest(const void *left, const void *right)
{
	const struct charted_account *a = left, *b = right;
	const struct account *one = a->course->account, *other = b->course->account;
	const int orders[] = {ORDER(b->has_finding, a->has_finding),
			      ORDER(one->device == DEVICE_HOST, other->device == DEVICE_HOST),
			      ORDER(other->most_total, one->most_total), ORDER(a->order, b->order)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

static void add_accounts(const struct page *page, struct chart *chart, size_t recording)
{
	const struct model *model = page->input->recordings[recording].model;

	for (size_t i = 0; i < model->processes.count; i++) {
		const struct process *process = model->processes.items[i];

		mark_accounts(page, chart, process);
		for (size_t j = 0; j < process->holdings->accounts.count; j++) {
			const struct account *account = process->holdings->accounts.items[j];
			struct charted_account charted = {
				courses_find(page->input->courses, account), process, recording,
				chart->accounts.count,
				map_get(&chart->troubled, (uintptr_t)account, 0)};

			if (charted.course && (account->most_total || account->peak_serial))
				*list_push(&chart->accounts) = charted;
		}
	}
}

void page_memory(struct page *page)
{
	struct chart chart = {0};
	uint64_t most = 0;

	index_findings(page, &chart);
	for (size_t i = 0; i < page->input->count; i++)
		add_accounts(page, &chart, i);
	for (size_t i = 0; i < chart.accounts.count; i++) {
		const struct account *account = chart.accounts.items[i].course->account;
		struct breakdown peak = balance_break_down(&account->peak);

		if (account->device != DEVICE_HOST)
			most = MOST(most, peak.total - peak.rest);
	}
	json_number(page->out, "most_on_a_device", most);
	if (chart.accounts.count)
		qsort(chart.accounts.items, chart.accounts.count, sizeof(*chart.accounts.items),
		      by_interest);
	chart.room = ROOM / LEAST(chart.accounts.count + 1, MOST_ACCOUNTS);
	page_list(page, (struct page_list){"accounts", MOST_ACCOUNTS, ROOM, put_account}, &chart,
		  chart.accounts.count);
	map_free(&chart.numbers, NULL);
	map_free(&chart.troubled, NULL);
	free(chart.accounts.items);
}
