/* The check of what a traced program would inherit. */
#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "cli/doctor/doctor.h"
#include "format/channel.h"

#define NAME "environment"
#define OWN_AGENT "/libculens-agent"

static const struct variable {
	const char *name;
	enum health health;
	const char *effect, *fix;
} variables[] = {
	{CHANNEL_VARIABLE, HEALTH_NOTE,
	 "another culens is tracing this shell, and will not see what a new one traces",
	 "none is needed if that is meant"},
	{CHANNEL_OUTPUT_VARIABLE, HEALTH_NOTE,
	 "`culens env` is in force, so each CUDA process records itself",
	 "if that is not meant, `eval \"$(culens env --unset)\"`"},
	{"LD_PRELOAD", HEALTH_NOTE,
	 "these stay loaded, behind the agent; CUDA calls that they make themselves may go unseen",
	 "unset it if calls are missing"},
	{"LD_AUDIT", HEALTH_NOTE, "an auditor can bind calls past the agent",
	 "unset it if calls are missing"},
	{"CUDA_INJECTION64_PATH", HEALTH_WARNING,
	 "another tool is loaded into the driver; if it takes CUPTI, there are no GPU times",
	 "unset it, or run culens outside that tool"},
	{"NVTX_INJECTION64_PATH", HEALTH_WARNING,
	 "that tool gets the NVTX ranges, so profiles have none", "unset it"},
	{"CUDA_LAUNCH_BLOCKING", HEALTH_NOTE,
	 "each launch waits, so a profile is not that of a usual run",
	 "unset it; `culens run --sync` does the same for one run"},
};

static void check_variables(struct diagnosis *diagnosis)
{
	for (const struct variable *row = variables; row < variables + ARRAY_SIZE(variables);
	     row++) {
		const char *value = getenv(row->name);
		const char *own = value ? strstr(value, OWN_AGENT) : NULL;

		/* culens replaces its own agent, and the first two rows tell of that. */
		if (value && *value && strcmp(value, "0") != 0 && (!own || strpbrk(value, ": ")))
			check_fault(diagnosis_add(diagnosis, NAME, "%s=%s", row->name, value),
				    row->health, row->effect, row->fix);
	}
}

static void check_files(struct diagnosis *diagnosis)
{
	struct rlimit limit;
	struct check *check;

	if (access(".", W_OK))
		check_fault(diagnosis_add(diagnosis, NAME,
					  "the current folder cannot be written: %s",
					  strerror(errno)),
			    HEALTH_WARNING, "a recording cannot have its default name",
			    "give it a place with -o");
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur == RLIM_INFINITY)
		return;
	check = diagnosis_add(diagnosis, NAME, "files are limited to ");
	text_rough_size(&check->found, (double)limit.rlim_cur);
	check_fault(check, HEALTH_WARNING, "a recording stops at that size",
		    "`ulimit -f unlimited`");
}

void check_environment(struct doctor *doctor)
{
	size_t before = doctor->diagnosis.checks.count;

	check_variables(&doctor->diagnosis);
	check_files(&doctor->diagnosis);
	if (doctor->diagnosis.checks.count == before)
		diagnosis_add(&doctor->diagnosis, NAME, "nothing is in the way");
}
