#include "model/jobs.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/order.h"

/* A rank is tried with only so many of the latest jobs that have its key. */
#define MOST_CANDIDATES 32
/* With nothing but time to go by, a rank that starts this long after a job's end is no part of it.
 */
#define LONGEST_DELAY (60 * SECOND)

/* A process, or else a recorder, that says it is a rank. */
struct claim {
	struct rank rank;
	const struct recording *recording;
	struct process *process;
	uint64_t start_ns, end_ns;
	size_t order;
};

struct namesakes {
	LIST(struct job *) list;
};

struct sorting {
	LIST(struct claim) claims;
	LIST(struct seat *) seats;
	struct map latest_seats; /* By identity_of, and by recording or else host. */
	struct map by_key;	 /* struct namesakes */
	struct map taken;	 /* By job and rank. */
	struct map restarts;	 /* By job and host: the seat of one of its ranks there. */
	struct jobs jobs;
};

static void add_claim(struct sorting *sorting, const struct recording *recording,
		      struct process *process, const struct rank *rank)
{
	uint64_t end_ns =
		process && process->ended ? process->end_ns : recording->model->duration_ns;
	size_t order = sorting->claims.count;

	*list_push(&sorting->claims) = (struct claim){
		*rank,
		recording,
		process,
		recording->started_ns + (process ? process->start_ns : 0),
		recording->started_ns + end_ns,
		order,
	};
}

/*
 * Where a launcher's task starts ranks of its own, it is no rank itself. Those that NCCL has
 * numbered cannot hand their rank on, so it is handed on here.
 */
static void gather_claims(struct sorting *sorting, const struct recording *recording)
{
	const struct model *model = recording->model;
	size_t before = sorting->claims.count;
	struct map by_pid = {0};
	bool has_inner = false;

	for (size_t i = 0; i < model->processes.count; i++)
		has_inner |= rank_is_known(&model->processes.items[i]->rank) &&
			     !model->processes.items[i]->rank.is_inherited;
	for (size_t i = 0; i < model->processes.count; i++) {
		struct process *process = model->processes.items[i];
		struct rank *rank = map_get(&by_pid, process->parent, 0);

		process->membership = (struct membership){0};
		if (!rank || process->rank.is_from_nccl)
			rank = &process->rank;
		if (rank->is_from_nccl)
			map_put(&by_pid, process->pid, 0, rank);
		if (rank_may_have_others(rank) && !(has_inner && rank->is_inherited))
			add_claim(sorting, recording, process, rank);
	}
	if (sorting->claims.count == before && !model->left_out.count &&
	    rank_may_have_others(&model->rank))
		add_claim(sorting, recording, NULL, &model->rank);
	map_free(&by_pid, NULL);
}

static int earliest_first(const void *left, const void *right)
{
	const struct claim *a = left, *b = right;

	return a->start_ns != b->start_ns ? ORDER(a->start_ns, b->start_ns)
					  : ORDER(a->order, b->order);
}

static uint64_t host_of(const struct recording *recording)
{
	return hash_string(0, recording->model->host);
}

static bool outweighs(const struct process *a, const struct process *b)
{
	bool a_joined = a->communicators.list.count, b_joined = b->communicators.list.count;

	return a_joined != b_joined ? a_joined : a->calls > b->calls;
}

static void seat_add(struct seat *seat, const struct claim *claim)
{
	struct process *process = claim->process;
	const struct communicator *world;

	seat->end_ns = MOST(seat->end_ns, claim->end_ns);
	if (!process)
		return;
	*list_push(&seat->processes) = process;
	if (seat->processes.count > 1 && !outweighs(process, seat_process(seat)))
		return;
	seat->processes.items[seat->processes.count - 1] = seat->processes.items[0];
	seat->processes.items[0] = process;
	seat->recording = claim->recording;
	world = communicators_world(&process->communicators);
	if (world && world->size != claim->rank.size)
		world = process_communicator_as(process, &claim->rank);
	seat->world = world && !world->lacks_unique_id ? world->origin : 0;
	seat->met_ns = world ? world->joined_ns : 0;
}

/* Children inherit a rank's variables. Under `culens env` they have recordings of their own. */
static void find_seat(struct sorting *sorting, const struct claim *claim)
{
	const struct rank *rank = &claim->rank;
	uint64_t identity = hash_word(hash_word(rank->key, rank->restart), rank->number);
	uint64_t place = claim->recording->model->guest ? host_of(claim->recording)
							: (uintptr_t)claim->recording;
	struct seat *seat = map_get(&sorting->latest_seats, identity, place);

	if (!seat || !(rank->is_inherited || claim->start_ns <= seat->end_ns ||
		       (claim->process && seat_process(seat) &&
			claim->process->pid == seat_process(seat)->pid &&
			seat_process(seat)->ending == ENDING_EXEC))) {
		seat = *list_push(&sorting->seats) = memory_zeroed(1, sizeof(*seat));
		*seat = (struct seat){*rank, claim->recording, .start_ns = claim->start_ns};
		map_put(&sorting->latest_seats, identity, place, seat);
	}
	seat_add(seat, claim);
}

/* How well a seat fits a job with its key; 0 if it cannot be of it. */
static int fit_of(const struct sorting *sorting, const struct job *job, const struct seat *seat)
{
	const struct seat *neighbour =
		map_get(&sorting->restarts, (uintptr_t)job, host_of(seat->recording));
	bool overlaps = seat->start_ns <= job->end_ns;

	if (map_get(&sorting->taken, (uintptr_t)job, seat->rank.number) ||
	    (neighbour && neighbour->rank.restart != seat->rank.restart))
		return 0;
	if (job->world && seat->world && job->world == seat->world)
		return 5;
	if (job->world && seat->world)
		return 0;
	/* Each host's torchrun counts only the restarts that it has caused. */
	if (seat->rank.restart != job->rank.restart)
		return overlaps;
	return overlaps								   ? 3
	       : seat->rank.job[0] || seat->start_ns < job->end_ns + LONGEST_DELAY ? 2
										   : 0;
}

static void find_job(struct sorting *sorting, struct seat *seat)
{
	struct namesakes *namesakes =
		map_get_or_add(&sorting->by_key, seat->rank.key, 0, sizeof(*namesakes));
	struct job *job = NULL;
	int best = 0;

	for (size_t i = 1; i <= LEAST(namesakes->list.count, MOST_CANDIDATES); i++) {
		struct job *candidate = namesakes->list.items[namesakes->list.count - i];
		int fit = fit_of(sorting, candidate, seat);

		if (fit > best) {
			best = fit;
			job = candidate;
		}
	}
	if (!job) {
		job = memory_zeroed(1, sizeof(*job));
		*job = (struct job){.rank = seat->rank, .start_ns = seat->start_ns};
		*list_push(&namesakes->list) = *list_push(&sorting->jobs.list) = job;
	}
	*list_push(&job->seats) = seat;
	job->size = MOST(job->size, MOST(seat->rank.size, seat->rank.number + 1));
	job->end_ns = MOST(job->end_ns, seat->end_ns);
	job->world = job->world ? job->world : seat->world;
	map_put(&sorting->taken, (uintptr_t)job, seat->rank.number, seat);
	map_put(&sorting->restarts, (uintptr_t)job, host_of(seat->recording), seat);
}

static void job_destroy(struct job *job)
{
	for (size_t i = 0; i < job->seats.count; i++) {
		free(job->seats.items[i]->processes.items);
		free(job->seats.items[i]);
	}
	free(job->seats.items);
	free(job);
}

/* What may be a batch script is a rank only among others. */
static void drop_doubtful(struct jobs *jobs)
{
	size_t kept = 0;

	for (size_t i = 0; i < jobs->list.count; i++) {
		struct job *job = jobs->list.items[i];

		if (job->seats.count == 1 && job->rank.is_doubtful)
			job_destroy(job);
		else
			jobs->list.items[kept++] = job;
	}
	jobs->list.count = kept;
}

static int by_rank(const void *a, const void *b)
{
	return ORDER((*(struct seat *const *)a)->rank.number,
		     (*(struct seat *const *)b)->rank.number);
}

static void settle(struct job *job, uint32_t number, bool has_others)
{
	job->number = number;
	qsort(job->seats.items, job->seats.count, sizeof(struct seat *), by_rank);
	for (size_t i = 0; i < job->seats.count; i++) {
		const struct seat *seat = job->seats.items[i];

		for (size_t j = 0; j < seat->processes.count; j++)
			seat->processes.items[j]->membership =
				(struct membership){true, seat->rank.number, number, has_others};
	}
}

static void free_namesakes(void *namesakes)
{
	free(((struct namesakes *)namesakes)->list.items);
	free(namesakes);
}

struct jobs jobs_of(const struct recording *recordings, size_t count)
{
	struct sorting sorting = {0};

	for (size_t i = 0; i < count; i++)
		gather_claims(&sorting, &recordings[i]);
	if (sorting.claims.count)
		qsort(sorting.claims.items, sorting.claims.count, sizeof(struct claim),
		      earliest_first);
	for (size_t i = 0; i < sorting.claims.count; i++)
		find_seat(&sorting, &sorting.claims.items[i]);
	for (size_t i = 0; i < sorting.seats.count; i++)
		find_job(&sorting, sorting.seats.items[i]);
	drop_doubtful(&sorting.jobs);
	for (size_t i = 0; i < sorting.jobs.list.count; i++)
		settle(sorting.jobs.list.items[i], i + 1, sorting.jobs.list.count > 1);
	free(sorting.claims.items);
	free(sorting.seats.items);
	map_free(&sorting.latest_seats, NULL);
	map_free(&sorting.by_key, free_namesakes);
	map_free(&sorting.taken, NULL);
	map_free(&sorting.restarts, NULL);
	return sorting.jobs;
}

/*
 * Hosts' clocks may be wrong, and a communicator that is made without blocking has no shared
 * moment. So only as much counts as both say.
 */
int64_t instant_lead(struct instant first, struct instant second)
{
	int64_t by_clocks = (int64_t)(second.recording->started_ns + second.ns -
				      (first.recording->started_ns + first.ns));
	int64_t by_moment = (int64_t)(second.ns - second.shared_ns - (first.ns - first.shared_ns));

	if (first.recording == second.recording)
		return by_clocks;
	if (first.shared_ns && second.shared_ns)
		return LEAST(by_clocks, by_moment);
	return host_of(first.recording) == host_of(second.recording) ? by_clocks : LEAD_UNKNOWN;
}

void jobs_free(struct jobs *jobs)
{
	for (size_t i = 0; i < jobs->list.count; i++)
		job_destroy(jobs->list.items[i]);
	free(jobs->list.items);
	*jobs = (struct jobs){0};
}
