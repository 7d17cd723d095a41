/* The checks that run cl-probe: the driver, the preload and CUPTI. */
#include <stdlib.h>

#include "agent/cupti_search.h"
#include "cli/doctor/child.h"
#include "cli/doctor/doctor.h"
#include "probe/probe.h"

#define NO_PROGRAM "no CUDA program can run here; reading recordings and `culens params` still work"

/* The newest first, so that the last which applies has the most to say. */
static const struct {
	int since;
	const char *effect;
} lacks[] = {
	{12090, "failures come without the driver's own explanation"},
	{12040,
	 "failures come without the driver's own explanation, and launches without their parameters"},
};

static const struct {
	const char *refusal, *fix;
} refusals[] = {
	{"CUDA_ERROR_NO_DEVICE",
	 "check CUDA_VISIBLE_DEVICES and `nvidia-smi`; on a cluster, ask for a GPU; for a container, `docker run --gpus all`"},
	{"CUDA_ERROR_STUB_LIBRARY", "take the toolkit's stubs folder out of LD_LIBRARY_PATH"},
	{"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
	 "the library and the kernel's module differ: reboot, or take this copy out of LD_LIBRARY_PATH"},
	{"CUDA_ERROR_SYSTEM_NOT_READY", "start nvidia-fabricmanager"},
};

static const char *fix_for(const char *refusal)
{
	for (size_t i = 0; refusal && i < ARRAY_SIZE(refusals); i++)
		if (!strcmp(refusal, refusals[i].refusal))
			return refusals[i].fix;
	return "see whether `nvidia-smi` works, and what `dmesg` says; this happens without culens too";
}

static void add_devices(struct text *out, struct child *probe)
{
	size_t first = 0;

	for (const char *name, *next; (name = child_fact(probe, "device", first));) {
		size_t alike = 1;

		while ((next = child_fact(probe, "device", first + alike)) && !strcmp(name, next))
			alike++;
		text_format(out, "%s%zu x %s", first ? ", " : "; ", alike, name);
		first += alike;
	}
}

static void judge_working_driver(struct check *check, struct child *probe, int version)
{
	const char *effect = NULL;

	add_devices(&check->found, probe);
	for (size_t i = 0; i < ARRAY_SIZE(lacks); i++)
		if (version < lacks[i].since)
			effect = lacks[i].effect;
	if (child_fact(probe, "stand-in", 0))
		check_fault(check, HEALTH_WARNING, "no GPU is used, and no kernel runs",
			    "for the real driver, take this folder out of LD_LIBRARY_PATH");
	else if (effect)
		check_fault(check, HEALTH_NOTE, effect, "a driver for CUDA 12.9 or later has all");
}

static void judge_driver(struct doctor *doctor, struct child *probe)
{
	const char *path = child_fact(probe, "path", 0), *number = child_fact(probe, "version", 0);
	const char *refusal = child_fact(probe, "refusal", 0);
	int version = number ? (int)strtol(number, NULL, 10) : 0;
	struct check *check =
		diagnosis_add(&doctor->diagnosis, "driver", "%s%s",
			      child_fact(probe, "stand-in", 0) ? "culens's stand-in, " : "",
			      path ? path : "libcuda.so.1");
	char *file = path ? realpath(path, NULL) : NULL;
	const char *release = file ? strstr(file, "/libcuda.so.") : NULL;

	text_add(&check->path, path ? path : "");
	/* NVIDIA's file is named for its release, as in libcuda.so.580.65.06. */
	if (release && strchr(release += strlen("/libcuda.so."), '.'))
		text_format(&check->found, ", release %s", release);
	free(file);
	if (version > 0) {
		text_format(&check->version, "%d.%d", version / 1000, version % 1000 / 10);
		text_format(&check->found, ", for CUDA %s", text_string(&check->version));
	}
	if (*probe->trouble) {
		text_format(&check->found, "; it %s", probe->trouble);
	} else if (refusal) {
		text_format(&check->found, "; cuInit fails with %s", refusal);
	} else if (!child_fact(probe, "device", 0)) {
		text_add(&check->found, "; it has no device");
		refusal = "CUDA_ERROR_NO_DEVICE";
	} else {
		doctor->driver_version = MOST(version, 1);
		judge_working_driver(check, probe, version);
		return;
	}
	check_fault(check, HEALTH_ERROR, NO_PROGRAM, fix_for(refusal));
}

void check_driver(struct doctor *doctor)
{
	const char *absence;
	struct child probe;

	if (!doctor->probe)
		return;
	probe = child_run((const char *[]){doctor->probe, "driver", NULL}, doctor->timeout_ns);
	absence = child_fact(&probe, "absence", 0);
	if (absence)
		check_fault(
			diagnosis_add(&doctor->diagnosis, "driver", "none: %s", absence),
			HEALTH_ERROR, NO_PROGRAM,
			"go to a machine with a GPU, or install NVIDIA's driver; for a container, `docker run --gpus all`");
	else
		judge_driver(doctor, &probe);
	child_free(&probe);
}

/* The whole way: the loader, the agent, a ring, the recorder and a view. */
void check_preload(struct doctor *doctor)
{
	const char *task = doctor->driver_version ? "driver" : "echo", *words;
	const char *echo = doctor->driver_version ? NULL : doctor->echo;
	struct check *check;
	struct child trace;

	if (!doctor->probe)
		return;
	trace = child_run((const char *[]){doctor->self, "trace", "--json", "-e", PROBE_CALL, "--",
					   doctor->probe, task, echo, NULL},
			  doctor->timeout_ns);
	doctor->can_record = !*trace.trouble && child_wrote(&trace, "\"name\":\"" PROBE_CALL "\"");
	words = child_last_words(&trace);
	if (doctor->can_record) {
		diagnosis_add(&doctor->diagnosis, "preload", "a test program's call was traced%s",
			      doctor->driver_version ? "" : ", with no driver behind it");
	} else {
		check = diagnosis_add(&doctor->diagnosis, "preload", "a test program %s%s%s",
				      *trace.trouble ? trace.trouble : "ran untraced",
				      *words ? ": " : "", words);
		check_fault(check, HEALTH_ERROR, "nothing can be recorded",
			    "for the whole message, run: ");
		text_format(&check->fix, "%s trace -- %s %s %s", doctor->self, doctor->probe, task,
			    echo ? echo : "");
	}
	child_free(&trace);
}

static void lack_cupti(struct doctor *doctor)
{
	const char *chosen = getenv(CUPTI_VARIABLE);
	bool is_chosen = chosen && *chosen;
	struct check *check = diagnosis_add(&doctor->diagnosis, "CUPTI", "none");

	if (is_chosen)
		text_format(&check->found, ": " CUPTI_VARIABLE " is '%s', which cannot be used",
			    chosen);
	check_fault(
		check, HEALTH_WARNING,
		"`culens profile` and --gpu-times have only the host's times, unless the program brings a CUPTI, as PyTorch does",
		is_chosen ? "unset it, or give it the path of a libcupti.so of 12.0 or later" : "");
	if (!is_chosen)
		text_format(
			&check->fix,
			"`pip install nvidia-cuda-cupti%s`, or give the path of one in " CUPTI_VARIABLE,
			doctor->driver_version / 1000 == CUPTI_OLDEST_MAJOR ? "-cu12" : "");
}

/* With a driver the agent itself looks; without one, the probe goes through the same places. */
void check_cupti(struct doctor *doctor)
{
	const char *timed[] = {doctor->self, "run",	    "--gpu-times", "-o", "/dev/null",
			       "--",	     doctor->probe, "driver",	   NULL};
	const char *sought[] = {doctor->probe, "cupti", NULL};
	bool tries = doctor->driver_version && doctor->can_record;
	struct child probe;
	const char *path;

	if (!doctor->probe)
		return;
	probe = child_run(tries ? timed : sought, doctor->timeout_ns);
	path = child_fact(&probe, "cupti", 0);
	if (*probe.trouble)
		check_fault(diagnosis_add(&doctor->diagnosis, "CUPTI",
					  "a test program that loads it %s", probe.trouble),
			    HEALTH_WARNING, "`culens profile` and --gpu-times would do the same",
			    "give the path of one that matches the driver in " CUPTI_VARIABLE);
	else if (path)
		text_add(&diagnosis_add(&doctor->diagnosis, "CUPTI", "%s%s", path,
					tries ? "" : "; not tried, since that takes a driver")
				  ->path,
			 path);
	else
		lack_cupti(doctor);
	child_free(&probe);
}
