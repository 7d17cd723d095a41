#include "model/rank.h"

#include <ctype.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/prefix.h"

#define SCHEDULERS_JOB "SLURM_JOB_ID\0PBS_JOBID\0LSB_JOBID\0"

/* Lists of variables, of which the first that is set counts. */
struct launcher {
	const char *name;
	const char *needs, *rank, *size, *job, *restart;
	const char *detail; /* Tells apart jobs of one name. */
};

/* A launcher hands on the variables of those that it runs under, so the innermost come first. */
static const struct launcher launchers[] = {
	{"torchrun", "TORCHELASTIC_RUN_ID\0", "RANK\0", "WORLD_SIZE\0", "TORCHELASTIC_RUN_ID\0",
	 "TORCHELASTIC_RESTART_COUNT\0", "MASTER_PORT\0"},
	{"Open MPI", .rank = "OMPI_COMM_WORLD_RANK\0", "OMPI_COMM_WORLD_SIZE\0",
	 "PMIX_NAMESPACE\0"},
	{"MVAPICH", .rank = "MV2_COMM_WORLD_RANK\0", "MV2_COMM_WORLD_SIZE\0", "MPIRUN_ID\0"},
	{"PMI", .rank = "PMI_RANK\0", "PMI_SIZE\0",
	 "PMI_JOBID\0I_MPI_HYDRA_UUID\0PALS_APID\0FLUX_JOB_ID\0"},
	{"PMIx", .rank = "PMIX_RANK\0", .job = "PMIX_NAMESPACE\0"},
	{"Flux", .rank = "FLUX_TASK_RANK\0", "FLUX_JOB_SIZE\0", "FLUX_JOB_ID\0"},
	{"PALS", .rank = "PALS_RANKID\0", .job = "PALS_APID\0"},
	{"Slurm", .rank = "SLURM_PROCID\0", "SLURM_STEP_NUM_TASKS\0SLURM_NTASKS\0",
	 "SLURM_JOB_ID\0"},
	/* Launchers of every depth set these two, and so do programs. */
	{"RANK", "WORLD_SIZE\0", "RANK\0", "WORLD_SIZE\0",
	 .restart = "TORCHELASTIC_RESTART_COUNT\0", "MASTER_PORT\0"},
};

static const char *value_of(struct variables variables, const char *names)
{
	for (const char *name = names; name && *name; name += strlen(name) + 1)
		for (size_t at = 0; at < variables.size; at += strlen(variables.bytes + at) + 1)
			if (starts_with(variables.bytes + at, name) &&
			    variables.bytes[at + strlen(name)] == '=')
				return variables.bytes + at + strlen(name) + 1;
	return NULL;
}

/* Leaves *number alone unless it is a whole number within the limit. */
static bool read_number(struct variables variables, const char *names, uint32_t *number)
{
	const char *text = value_of(variables, names);
	char *end = NULL;
	long value = text ? strtol(text, &end, 10) : -1;

	if (value < 0 || value > RANK_LIMIT || end == text)
		return false;
	while (isspace((unsigned char)*end))
		end++;
	if (!*end)
		*number = value;
	return !*end;
}

static bool is_named(const struct launcher *launcher, const char *name)
{
	return !strcmp(launcher->name, name);
}

/* A batch script is task 0 of no step, and salloc's shell of one whose number is past the limit. */
static void add_step(struct rank *rank, struct variables variables)
{
	size_t length = strlen(rank->job);
	uint32_t step;
	bool has_step = read_number(variables, "SLURM_STEP_ID\0", &step);

	if (has_step && length)
		snprintf(rank->job + length, sizeof(rank->job) - length, ".%u", step);
	rank->is_doubtful = !rank->number && (!has_step || value_of(variables, "SLURM_PTY_PORT\0"));
}

static struct rank rank_by(const struct launcher *launcher, struct variables variables)
{
	const char *job = value_of(variables, launcher->job);
	struct rank rank = {.launcher = launcher->name};
	uint32_t requeues = 0;

	read_number(variables, launcher->size, &rank.size);
	if ((launcher->needs && !value_of(variables, launcher->needs)) ||
	    !read_number(variables, launcher->rank, &rank.number) ||
	    (rank.size && rank.number >= rank.size))
		return (struct rank){0};
	/* Slurm's own variables say more. */
	if (is_named(launcher, "PMIx") && job && starts_with(job, "slurm.pmix.") &&
	    value_of(variables, "SLURM_PROCID\0"))
		return (struct rank){0};
	/* torchrun's default. */
	if (!job || !strcmp(job, "none"))
		job = value_of(variables, SCHEDULERS_JOB);
	snprintf(rank.job, sizeof(rank.job), "%s", job ? job : "");
	if (is_named(launcher, "Slurm"))
		add_step(&rank, variables);
	read_number(variables, launcher->restart, &rank.restart);
	read_number(variables, "SLURM_RESTART_COUNT\0", &requeues);
	rank.restart += requeues;
	rank.key = hash_string(hash_string(rank.size, launcher->name), rank.job);
	rank.key = hash_string(rank.key, value_of(variables, launcher->detail));
	return rank;
}

static bool is_the_same(const struct rank *a, const struct rank *b)
{
	return a->key == b->key && a->number == b->number;
}

/* Whether a later row is the inner launcher after all. */
static bool is_further_in(const struct rank *later, const struct rank *best, bool has_no_depth)
{
	if (!best->launcher || (!rank_is_known(best) && rank_is_known(later)))
		return true;
	/* A program that copies its launcher's numbers says nothing new. */
	if (!rank_is_known(later) || (later->number == best->number && later->size == best->size))
		return false;
	if (later->is_inherited != best->is_inherited)
		return best->is_inherited;
	return has_no_depth && best->size && later->size > best->size;
}

struct rank rank_from_variables(struct variables own, struct variables outer)
{
	struct rank best = {0};

	for (size_t row = 0; row < ARRAY_SIZE(launchers); row++) {
		struct rank rank = rank_by(&launchers[row], own);
		struct rank recorders = rank_by(&launchers[row], outer);

		rank.is_inherited = recorders.launcher && is_the_same(&rank, &recorders);
		if (rank.launcher && is_further_in(&rank, &best, is_named(&launchers[row], "RANK")))
			best = rank;
	}
	return best;
}

struct rank rank_from_environment(void)
{
	struct launch_variables own;

	launch_variables_read(&own);
	return rank_from_variables((struct variables){own.bytes, own.size}, (struct variables){0});
}
