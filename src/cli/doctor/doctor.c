/* culens doctor */
#include "cli/doctor/doctor.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/recordings.h"
#include "cli/setters.h"

#define STATUS_CANNOT_TRACE 1

static const char usage[] =
	"Usage: culens doctor [OPTIONS]\n\n"
	"Says what culens finds on this machine, what would not work, and the fix.\n"
	"The status is 1 if it cannot trace here.";

static void (*const checks[])(struct doctor *) = {
	check_installation, check_system, check_shared_memory, check_driver,	  check_preload,
	check_cupti,	    check_python, check_julia,	       check_environment,
};

static int examine(struct doctor *doctor, bool json)
{
	struct text text = {0};
	int status;

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		checks[i](doctor);
	if (json)
		diagnosis_json(&text, &doctor->diagnosis);
	else
		diagnosis_text(&text, &doctor->diagnosis, wants_colour(STDOUT_FILENO));
	status = reading_print(&(struct reading_options){0}, &text);
	if (!status && !diagnosis_can_trace(&doctor->diagnosis))
		status = STATUS_CANNOT_TRACE;
	diagnosis_free(&doctor->diagnosis);
	free(doctor->self);
	free(doctor->probe);
	free(doctor->echo);
	return status;
}

int command_doctor(char **words)
{
	struct doctor doctor = {.timeout_ns = 30 * SECOND};
	bool json = false;
	const struct option options[] = {
		{"json", 0, NULL, set_true, &json, "one JSON object"},
		{"timeout", 0, "TIME", set_time, &doctor.timeout_ns,
		 "give up on the driver, or on an interpreter, after this long (30 s)"},
	};
	struct parsed parsed;
	struct error err;
	int rc = options_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), true}, words,
			       &parsed, &err);

	if (rc == 0 && (parsed.files.count || parsed.command))
		rc = error_explain(&err, EINVAL, "doctor takes no file and no command");
	if (rc == 0 && !doctor.timeout_ns)
		rc = error_explain(&err, EINVAL, "--timeout 0 leaves no time for a check");
	free(parsed.files.items);
	if (rc != 0)
		return rc == OPTIONS_HELP_SHOWN ? 0 : fail(STATUS_BAD_INPUT, &err);
	return examine(&doctor, json);
}
