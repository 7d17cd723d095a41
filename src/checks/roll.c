#include "checks/roll.h"

#include <stdlib.h>

#include "base/order.h"
#include "checks/incidents.h"

/* Hosts' clocks agree better than this, and a launcher kills its ranks within it. */
#define SAME_MOMENT SECOND
/* A recorder that is there writes a mark this often. */
#define MARK_GAP SECOND
#define CLEAR_LEAD (3 * SECOND)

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
	add_unless_empty(roll, "no-cuda", job, idle, "never used CUDA", "never used CUDA");
}

static bool breaks_off(const struct seat *seat)
{
	const struct recording *recording = seat->recording;

	return !seat_process(seat)->ended && !recording->is_growing &&
	       !recording->model->stop_reason;
}

/* When it failed; or UINT64_MAX. */
static uint64_t time_of_death(const struct seat *seat)
{
	const struct process *process = seat_process(seat);

	if (process && breaks_off(seat))
		return seat->end_ns + MARK_GAP;
	return process && (process_died(process) || process_failed(process))
		       ? seat->recording->started_ns + process->end_ns
		       : UINT64_MAX;
}

static bool ended_alike(const struct process *a, const struct process *b)
{
	return a->ended == b->ended && a->ending == b->ending && a->status == b->status;
}

static void find_first_to_die(struct roll *roll, const struct job *job)
{
	const struct seat *first = job->seats.items[0];
	uint64_t next_ns = UINT64_MAX, died_ns;
	bool is_alone_in_how = true;
	struct text *words;

	for (size_t i = 1; i < job->seats.count; i++)
		if (time_of_death(job->seats.items[i]) < time_of_death(first))
			first = job->seats.items[i];
	died_ns = time_of_death(first);
	if (died_ns == UINT64_MAX)
		return;
	for (size_t i = 0; i < job->seats.count; i++) {
		const struct seat *seat = job->seats.items[i];

		if (seat == first || !seat_process(seat))
			continue;
		next_ns = LEAST(next_ns, time_of_death(seat));
		is_alone_in_how &= !ended_alike(seat_process(seat), seat_process(first));
	}
	if (breaks_off(first) || ending_is_a_stop(seat_process(first)->ending,
						  seat_process(first)->status)
		    ? LEAST(next_ns, job->end_ns) < died_ns + CLEAR_LEAD
		    : !is_alone_in_how && next_ns < died_ns + SAME_MOMENT)
		return;
	words = &roll_add(roll, "died-first", job, first)->words;
	text_add(words, next_ns == UINT64_MAX ? "alone failed" : "died first, by ");
	if (next_ns != UINT64_MAX)
		text_duration(words, next_ns - died_ns);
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
	uint64_t span_ns = process->last_call_ns - LEAST(process->start_ns, process->last_call_ns);

	(void)unused;
	/* Time before --since has no calls. */
	return seat->recording->model->scope.since_ns
		       ? UINT64_MAX
		       : span_ns - LEAST(process->in_calls_ns, span_ns);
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
		count += amounts[count] != UINT64_MAX;
	}
	qsort(amounts, count, sizeof(*amounts), by_size);
	median = count ? amounts[(count - 1) / 2] : 0;
	free(amounts);
	for (size_t i = 0; i < job->seats.count; i++) {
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

		if (job->seats.count < 2)
			continue;
		find_absent(&roll, job);
		find_first_to_die(&roll, job);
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
