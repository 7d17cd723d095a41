/* The options on findings that `run` and `report` share, and the exit status that they lead to. */
#ifndef CULENS_CLI_JUDGING_H
#define CULENS_CLI_JUDGING_H

#include "checks/checks.h"
#include "cli/setters.h"
#include "views/report.h"

/* A zeroed struct has the defaults. */
struct judging {
	struct check_options checks;
	LIST(const char *) suppression_files;
	bool writes_suppressions;
	int error_status; /* Or 0. */
	uint32_t fail_on; /* A bit for each rule; 0 stands for all. */
};

option_setter set_leaks, add_suppression_file, set_status, add_rules;

/* clang-format off */
#define JUDGING_OPTIONS(judging) \
	{"leaks", 0, "WHICH", set_leaks, &(judging).checks.all_leaks, \
	 "repeated (the default), or all: one-off survivors too"}, \
	{"suppressions", 0, "FILE", add_suppression_file, &(judging), \
	 "leave out the findings that FILE lists"}, \
	{"gen-suppressions", 0, NULL, set_true, &(judging).writes_suppressions, \
	 "write a suppression for each finding"}, \
	{"error-exitcode", 0, "N", set_status, &(judging).error_status, \
	 "exit with N if there is an error or a warning"}, \
	{"fail-on", 0, "RULES", add_rules, &(judging).fail_on, \
	 "only these rules set that status, which is then 1 by default"}
/* clang-format on */

/* After the options: reads the suppressions. */
int judging_prepare(struct judging *judging, struct error *err);

/* The caller frees the verdicts. */
struct verdicts judging_check(const struct judging *judging, const struct recording *recordings,
			      size_t count);

/* The status that the options ask for, or 0. Complains where tracing itself is at fault. */
int judging_status(const struct judging *judging, const struct verdicts *verdicts,
		   const struct recording *recordings, size_t count);
void judging_free(struct judging *judging);

#endif
