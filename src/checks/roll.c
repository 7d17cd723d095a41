#include "checks/roll.h"

#include <stdlib.h>

#include "base/order.h"
#include "checks/deaths.h"

#define LONG_JOIN SECOND
#define SAME_END (SECOND / 2)

struct oddity *roll_add(struct roll *roll, const char *kind, const struct job *job,
			const struct seat *seat)
{
	struct oddity *oddity = list_push(&roll->oddities);

	*oddity = (struct oddity){kind, job, .seat = seat};
	if (seat)
		rank_set_add(&oddity->ranks, seat->rank.number);
	return oddity;
}

static void add_unless_empty(struct roll *roll, const char *kind, const struct job *job,
			     struct rank_set ranks, const char *one, const char *many)
{
	struct oddity *oddity;

	if (!ranks.count)
		return;
	oddity = roll_add(roll, kind, job, NULL);
	oddity->ranks = ranks;
	text_add(&oddity->words, ranks.count == 1 ? one : many);
}

/* For how long it has been making a communicator of the whole job, at its end. */
static uint64_t joining_ns_of(const struct seat *seat, const struct job *job)
{
	const struct process *process = seat_process(seat);
	uint64_t until_ns = seat->end_ns - seat->recording->started_ns;

	for (size_t i = 0; process && i < process->communicators.list.count; i++) {
		const struct communicator *each = process->communicators.list.items[i];

		if (each->state == COMMUNICATOR_JOINING && each->size == job->size)
			return until_ns - LEAST(each->made_ns, until_ns);
	}
	return 0;
}

/* Under one culens with their launcher, ranks that never use CUDA leave no trace. */
static void note_if_awaited(struct oddity *missing, const struct job *job)
{
	struct rank_set waiting = {0};
	uint64_t longest_ns = 0;

	for (size_t i = 0; i < job->seats.count; i++) {
		const struct seat *seat = job->seats.items[i];
		uint64_t joining_ns = seat->rank.is_inherited ? 0 : joining_ns_of(seat, job);

		if (joining_ns >= LONG_JOIN)
			rank_set_add(&waiting, seat->rank.number);
		longest_ns = MOST(longest_ns, joining_ns);
	}
	missing->is_awaited = waiting.count;
	if (missing->is_awaited) {
		text_add(&missing->words, " (on another host, or yet to use CUDA), while ");
		rank_set_text(&missing->words, &waiting);
		text_add(&missing->words, " waited ");
		text_duration(&missing->words, longest_ns);
		text_add(&missing->words, " for all to join a communicator");
	}
	rank_set_free(&waiting);
}

static void find_absent(struct roll *roll, const struct job *job)
{
	struct rank_set missing = {0}, idle = {0};
	uint32_t next = 0;

	if (job->seats.items[0]->recording->model->scope.pids.count)
		return;
	for (size_t i = 0; i < job->seats.count; i++) {
		const struct seat *seat = job->seats.items[i];

		if (seat->rank.number > next)
			rank_set_add_run(&missing, next, seat->rank.number - 1);
		next = seat->rank.number + 1;
		if (!seat->processes.count)
			rank_set_add(&idle, seat->rank.number);
	}
	if (next < job->size)
		rank_set_add_run(&missing, next, job->size - 1);
	add_unless_empty(roll, "missing", job, missing, "has no recording here",
			 "have no recording here");
	if (missing.count)
		note_if_awaited(&roll->oddities.items[roll->oddities.count - 1], job);
	add_unless_empty(roll, "no-cuda", job, idle, "never used CUDA", "never used CUDA");
}

uint64_t process_peak_bytes(const struct process *process)
{
	const struct holdings *holdings = process->holdings;
	uint64_t most = 0;

	for (size_t i = 0; holdings && i < holdings->accounts.count; i++) {
		const struct account *account = holdings->accounts.items[i];
		struct breakdown parts = balance_break_down(&account->peak);

		/* The rest may be other ranks' on the same device. */
		if (account->device != DEVICE_HOST)
			most = MOST(most, parts.tensors + parts.slack + parts.other);
	}
	return most;
}

static uint64_t peak_of(const struct seat *seat, const struct map *unused)
{
	uint64_t bytes = 0;

	(void)unused;
	for (size_t i = 0; i < seat->processes.count; i++)
		bytes += process_peak_bytes(seat->processes.items[i]);
	return bytes;
}

static uint64_t resident_of(const struct seat *seat, const struct map *unused)
{
	const struct holdings *holdings = seat_process(seat)->holdings;
	const struct account *host = holdings ? holdings_find_account(holdings, DEVICE_HOST) : NULL;

	(void)unused;
	return host ? host->most_total : 0;
}

/* One that was stopped ran for as long as it was let. */
static uint64_t lifetime_of(const struct seat *seat, const struct map *unused)
{
	const struct process *process = seat_process(seat);

	(void)unused;
	return process_left_by_itself(process) && !process->status
		       ? process->end_ns - LEAST(process->start_ns, process->end_ns)
		       : UINT64_MAX;
}

/* Ranks that wait for each other all take as long, and the slow one is that which waits least. */
static uint64_t own_time_of(const struct seat *seat, const struct map *unused)
{
	const struct process *process = seat_process(seat);
	const struct model *model = seat->recording->model;
	uint64_t in_calls_ns = process->in_calls_ns;
	uint64_t span_ns = process->last_call_ns - LEAST(process->start_ns, process->last_call_ns);

	(void)unused;
	/* One thread may be stuck in a call while another, such as a watchdog, goes on polling. */
	for (size_t i = 0; i < model->unfinished.count; i++) {
		const struct open_call *open = &model->unfinished.items[i];

		if (open->process == process && !open->event.record->depth)
			in_calls_ns += process->last_call_ns -
				       LEAST(open->event.start_ns, process->last_call_ns);
	}
	/* Time before --since has no calls. */
	return model->scope.since_ns ? UINT64_MAX : span_ns - LEAST(in_calls_ns, span_ns);
}

static uint64_t gpu_time_of(const struct seat *seat, const struct map *times)
{
	const struct process_time *time = map_get(times, (uintptr_t)seat_process(seat), 0);

	return time && time->timed ? time->computing_ns : UINT64_MAX;
}

/* A rank is odd by this if it has half as much again as the median, and at least the margin more.
 */
struct yardstick {
	const char *kind, *verb, *object;
	uint64_t (*of)(const struct seat *seat, const struct map *times); /* Or UINT64_MAX. */
	uint64_t margin;
	bool is_time;
};

static const struct yardstick device_memory = {"memory", "held", "of device memory", peak_of,
					       .margin = 16 * MIB};
static const struct yardstick host_memory = {"host-memory", "had", "resident", resident_of,
					     .margin = 512 * MIB};
static const struct yardstick lifetime = {"slow", "took", "to finish", lifetime_of, SECOND, true};
static const struct yardstick own_time = {"slow",      "spent", "on the host between calls",
					  own_time_of, SECOND,	true};
static const struct yardstick gpu_time = {
	"slow-gpu", "spent", "in kernels other than NCCL's", gpu_time_of, 10 * MILLISECOND, true};

static int by_size(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t measure(const struct yardstick *yardstick, const struct seat *seat,
			const struct map *times)
{
	return seat_process(seat) ? yardstick->of(seat, times) : UINT64_MAX;
}

/* It may be odd by what it has done so far, but it is no measure for the others. */
static bool is_cut_short(const struct seat *seat, const struct job *job)
{
	return !process_left_by_itself(seat_process(seat)) && job->end_ns - seat->end_ns > SAME_END;
}

static void put_amount(struct text *out, const struct yardstick *yardstick, uint64_t amount)
{
	if (yardstick->is_time)
		text_duration(out, amount);
	else
		text_rough_size(out, (double)amount);
}

/* Returns whether any rank is odd by it. */
static bool compare(struct roll *roll, const struct job *job, const struct yardstick *yardstick,
		    const struct map *times)
{
	uint64_t *amounts = memory_zeroed(job->seats.count, sizeof(*amounts)), median, most = 0;
	struct oddity *oddity = NULL;
	size_t count = 0;

	for (size_t i = 0; i < job->seats.count; i++) {
		amounts[count] = measure(yardstick, job->seats.items[i], times);
		count += amounts[count] != UINT64_MAX && !is_cut_short(job->seats.items[i], job);
	}
	qsort(amounts, count, sizeof(*amounts), by_size);
	median = count ? amounts[(count - 1) / 2] : 0;
	free(amounts);
	for (size_t i = 0; count && i < job->seats.count; i++) {
		const struct seat *seat = job->seats.items[i];
		uint64_t amount = measure(yardstick, seat, times);

		if (amount == UINT64_MAX || amount < median + MOST(median / 2, yardstick->margin))
			continue;
		oddity = oddity ? oddity : roll_add(roll, yardstick->kind, job, NULL);
		rank_set_add(&oddity->ranks, seat->rank.number);
		oddity->seat = amount > most ? seat : oddity->seat;
		most = MOST(most, amount);
	}
	if (!oddity)
		return false;
	text_format(&oddity->words, "%s %s", yardstick->verb,
		    oddity->ranks.count > 1 ? "up to " : "");
	put_amount(&oddity->words, yardstick, most);
	text_format(&oddity->words, " %s, against %s", yardstick->object,
		    count > 2 ? "a median of " : "the other's ");
	put_amount(&oddity->words, yardstick, median);
	return true;
}

struct roll roll_call(const struct recording *recordings, size_t count)
{
	struct roll roll = {.jobs = jobs_of(recordings, count)};

	for (size_t i = 0; i < roll.jobs.list.count; i++) {
		const struct job *job = roll.jobs.list.items[i];

		/* With a culens for each rank, one recording is expected to have no others. */
		if (job->seats.count > 1 || !job->rank.is_inherited)
			find_absent(&roll, job);
		if (job->seats.count < 2)
			continue;
		deaths_find_first(&roll, job);
		compare(&roll, job, &device_memory, NULL);
		compare(&roll, job, &host_memory, NULL);
		if (!compare(&roll, job, &lifetime, NULL))
			compare(&roll, job, &own_time, NULL);
	}
	return roll;
}

void roll_compare_gpu_times(struct roll *roll, const struct profile *profile)
{
	struct map times = {0};

	for (size_t i = 0; i < profile->processes.count; i++)
		map_put(&times, (uintptr_t)profile->processes.items[i]->process, 0,
			profile->processes.items[i]);
	for (size_t i = 0; i < roll->jobs.list.count; i++)
		compare(roll, roll->jobs.list.items[i], &gpu_time, &times);
	map_free(&times, NULL);
}

static int by_number(const void *number, const void *seat)
{
	return ORDER(*(const uint32_t *)number, (*(struct seat *const *)seat)->rank.number);
}

/* `alone` has, by seat, a bit for each rule of which it alone in its job has a finding. */
static void note_if_alone(const struct roll *roll, const struct finding *finding, struct map *alone)
{
	struct ranks_by_job found = finding_ranks(finding);

	for (size_t i = 0; i < found.count; i++) {
		const struct job *job =
			found.items[i].job ? roll->jobs.list.items[found.items[i].job - 1] : NULL;
		struct seat *const *seat;

		if (!job || job->seats.count < 2 || found.items[i].ranks.count != 1)
			continue;
		seat = bsearch(&found.items[i].ranks.runs.items->first, job->seats.items,
			       job->seats.count, sizeof(struct seat *), by_number);
		if (seat)
			*(uint32_t *)map_get_or_add(alone, (uintptr_t)*seat, 0, sizeof(uint32_t)) |=
				1U << finding->rule;
	}
	ranks_by_job_free(&found);
}

static void add_loner(struct roll *roll, const struct job *job, const struct seat *seat,
		      uint32_t rules)
{
	struct text *words = &roll_add(roll, "finding", job, seat)->words;
	const char *before = "alone has a finding of ";

	for (enum rule rule = 0; rule < RULES; rule++) {
		if (rules >> rule & 1) {
			text_format(words, "%s%s", before, rule_name(rule));
			before = ", ";
		}
	}
}

void roll_compare_findings(struct roll *roll, const struct findings *findings)
{
	struct map alone = {0};

	for (size_t i = 0; roll->jobs.list.count && i < findings->list.count; i++)
		if (findings->list.items[i]->severity != SEVERITY_NOTE)
			note_if_alone(roll, findings->list.items[i], &alone);
	for (size_t i = 0; i < roll->jobs.list.count; i++) {
		const struct job *job = roll->jobs.list.items[i];

		for (size_t j = 0; j < job->seats.count; j++) {
			const uint32_t *rules = map_get(&alone, (uintptr_t)job->seats.items[j], 0);

			if (rules)
				add_loner(roll, job, job->seats.items[j], *rules);
		}
	}
	map_free(&alone, free);
}

void roll_free(struct roll *roll)
{
	for (size_t i = 0; i < roll->oddities.count; i++) {
		rank_set_free(&roll->oddities.items[i].ranks);
		text_free(&roll->oddities.items[i].words);
	}
	free(roll->oddities.items);
	jobs_free(&roll->jobs);
}
