#include "views/ranks.h"

#include <stdlib.h>
#include <time.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/order.h"
#include "views/names.h"

#define MOST_JOBS 6
#define MOST_ODDITIES 8

void rank_label(struct text *out, const struct process *process, const char *after)
{
	const struct membership *membership = &process->membership;

	if (!membership->has_rank)
		return;
	text_format(out, "rank %u", membership->rank);
	if (membership->has_other_jobs)
		text_format(out, " of job %u", membership->job);
	text_add(out, after);
}

void ranks_text(struct text *out, const struct ranks_by_job *ranks)
{
	for (size_t i = 0; i < LEAST(ranks->count, MOST_JOBS); i++) {
		text_add(out, i ? "; " : "");
		rank_set_text(out, &ranks->items[i].ranks);
		if (ranks->items[i].has_other_jobs)
			text_format(out, " of job %u", ranks->items[i].job);
	}
	if (ranks->count > MOST_JOBS) {
		text_add(out, "; and ");
		text_count(out, ranks->count - MOST_JOBS, "more job", "more jobs");
	}
}

struct rank_set ranks_of_model(const struct model *model)
{
	struct ranks_by_job ranks = ranks_of_processes(
		(const struct process *const *)model->processes.items, model->processes.count);
	struct rank_set all = ranks_by_job_join(&ranks);

	if (!all.count && rank_is_known(&model->rank))
		rank_set_add(&all, model->rank.number);
	ranks_by_job_free(&ranks);
	return all;
}

static void put_unless(struct text *out, const char *key, bool is_null, uint64_t number)
{
	if (is_null)
		json_string(out, key, NULL);
	else
		json_number(out, key, number);
}

void rank_json(struct text *out, const struct process *process)
{
	put_unless(out, "rank", !process->membership.has_rank, process->membership.rank);
	put_unless(out, "job", !process->membership.job, process->membership.job);
}

void rank_set_json(struct text *out, const char *key, const struct rank_set *set)
{
	json_open(out, key, '[');
	for (size_t i = 0; i < set->runs.count; i++)
		for (uint32_t rank = set->runs.items[i].first; rank <= set->runs.items[i].last;
		     rank++)
			json_number(out, NULL, rank);
	text_char(out, ']');
}

void ranks_json(struct text *out, const struct ranks_by_job *ranks)
{
	struct rank_set all = ranks_by_job_join(ranks);

	rank_set_json(out, "ranks", &all);
	json_open(out, "jobs", '[');
	for (size_t i = 0; i < ranks->count; i++) {
		json_open(out, NULL, '{');
		put_unless(out, "job", !ranks->items[i].job, ranks->items[i].job);
		rank_set_json(out, "ranks", &ranks->items[i].ranks);
		text_char(out, '}');
	}
	text_char(out, ']');
	rank_set_free(&all);
}

static void oddity_text(struct text *out, const struct oddity *oddity, bool with_job)
{
	const struct process *process = oddity->seat ? seat_process(oddity->seat) : NULL;

	rank_set_text(out, &oddity->ranks);
	if (with_job)
		text_format(out, " of job %u", oddity->job->number);
	text_char(out, ' ');
	text_append(out, oddity->words.bytes, oddity->words.length);
	if (!process || strcmp(oddity->kind, "died-first") != 0)
		return;
	text_add(out, ": ");
	if (process->ended)
		name_ending(out, process->ending, process->status);
	else
		text_add(out, "its recording breaks off");
}

static void put_host(struct text *out, const struct oddity *oddity)
{
	const char *host = oddity->seat ? oddity->seat->recording->model->host : NULL;

	if (!host || oddity->ranks.count > 1)
		return;
	text_add(out, " (on ");
	escape_string(out, host);
	text_char(out, ')');
}

static int by_job(const void *left, const void *right)
{
	const struct oddity *a = *(void *const *)left, *b = *(void *const *)right;

	return a->job != b->job ? ORDER(a->job->number, b->job->number) : ORDER(a, b);
}

/* It ends with a NULL. The caller frees it. */
static const struct oddity **oddities_by_job(const struct roll *roll)
{
	const struct oddity **sorted = memory_zeroed(roll->oddities.count + 1, sizeof(void *));

	for (size_t i = 0; i < roll->oddities.count; i++)
		sorted[i] = &roll->oddities.items[i];
	qsort(sorted, roll->oddities.count, sizeof(void *), by_job);
	return sorted;
}

static size_t count_hosts(const struct job *job)
{
	struct map hosts = {0};
	size_t count;

	for (size_t i = 0; i < job->seats.count; i++)
		map_put(&hosts, hash_string(0, job->seats.items[i]->recording->model->host), 0,
			&hosts);
	count = hosts.count;
	map_free(&hosts, NULL);
	return count;
}

static struct rank_set recorded_ranks(const struct job *job)
{
	struct rank_set ranks = {0};

	for (size_t i = 0; i < job->seats.count; i++)
		rank_set_add(&ranks, job->seats.items[i]->rank.number);
	return ranks;
}

static void job_heading(struct text *out, const struct job *job, size_t hosts, bool has_others)
{
	struct rank_set ranks = recorded_ranks(job);
	time_t started = (time_t)(job->start_ns / SECOND);
	char when[64];
	struct tm utc;

	text_add(out, "Job");
	if (has_others)
		text_format(out, " %u", job->number);
	text_format(out, " (%s%s", job->rank.launcher, *job->rank.job ? " " : "");
	escape_string(out, job->rank.job);
	if (job->rank.restart)
		text_format(out, ", restart %u", job->rank.restart);
	text_add(out, "): ");
	rank_set_text(out, &ranks);
	if (job->rank.size)
		text_format(out, " of %u", job->size);
	text_add(out, ", on ");
	text_count(out, hosts, "host", "hosts");
	if (gmtime_r(&started, &utc) && strftime(when, sizeof(when), "%F %T UTC", &utc))
		text_format(out, " at %s", when);
	text_char(out, '\n');
	rank_set_free(&ranks);
}

void roll_text(struct text *out, const struct roll *roll, bool all)
{
	const struct oddity **sorted = oddities_by_job(roll), **next = sorted;
	size_t count = roll->jobs.list.count, first = all ? 0 : count - LEAST(count, MOST_JOBS);

	if (first) {
		text_count(out, first, "earlier job is", "earlier jobs are");
		text_add(out, " not listed (--all shows them)\n");
	}
	for (size_t i = 0; i < count; i++) {
		const struct job *job = roll->jobs.list.items[i];
		size_t seen = 0, hosts = count_hosts(job);

		if (i >= first)
			job_heading(out, job, hosts, count > 1);
		for (; *next && (*next)->job == job; next++) {
			if (i < first || (++seen > MOST_ODDITIES && !all))
				continue;
			text_add(out, "  ");
			oddity_text(out, *next, false);
			if (hosts > 1)
				put_host(out, *next);
			text_char(out, '\n');
		}
		if (seen > MOST_ODDITIES && !all)
			text_format(out, "  and %zu more (--all shows them)\n",
				    seen - MOST_ODDITIES);
	}
	text_add(out, count ? "\n" : "");
	free(sorted);
}

/* The other hosts' ranks are in other recordings, and the findings have just named theirs. */
void roll_oddities_text(struct text *out, const char *prefix, const struct roll *roll)
{
	for (size_t i = 0, shown = 0; i < roll->oddities.count && shown < MOST_ODDITIES; i++) {
		const struct oddity *oddity = &roll->oddities.items[i];

		if ((!strcmp(oddity->kind, "missing") && !oddity->is_awaited) ||
		    !strcmp(oddity->kind, "finding"))
			continue;
		text_add(out, prefix);
		oddity_text(out, oddity, roll->jobs.list.count > 1);
		text_char(out, '\n');
		shown++;
	}
}

static void oddity_json(struct text *out, const struct oddity *oddity)
{
	struct text message = {0};

	oddity_text(&message, oddity, false);
	json_open(out, NULL, '{');
	json_string(out, "kind", oddity->kind);
	rank_set_json(out, "ranks", &oddity->ranks);
	json_string(out, "message", text_string(&message));
	text_char(out, '}');
	text_free(&message);
}

static void job_json_members(struct text *out, const struct job *job,
			     const struct recording *recordings)
{
	struct rank_set ranks = recorded_ranks(job);

	json_number(out, "job", job->number);
	json_string(out, "launcher", job->rank.launcher);
	json_string(out, "id", *job->rank.job ? job->rank.job : NULL);
	json_number(out, "restart", job->rank.restart);
	put_unless(out, "size", !job->rank.size, job->size);
	rank_set_json(out, "ranks", &ranks);
	json_open(out, "recordings", '[');
	for (size_t i = 0; i < job->seats.count; i++)
		json_number(out, NULL, job->seats.items[i]->recording - recordings);
	text_char(out, ']');
	rank_set_free(&ranks);
}

void roll_json(struct text *out, const struct roll *roll, const struct recording *recordings)
{
	const struct oddity **sorted = oddities_by_job(roll), **next = sorted;

	json_open(out, "jobs", '[');
	for (size_t i = 0; i < roll->jobs.list.count; i++) {
		json_open(out, NULL, '{');
		job_json_members(out, roll->jobs.list.items[i], recordings);
		json_open(out, "odd", '[');
		for (; *next && (*next)->job == roll->jobs.list.items[i]; next++)
			oddity_json(out, *next);
		text_add(out, "]}");
	}
	text_char(out, ']');
	free(sorted);
}
