/* Reading whole recordings into models, for the commands that sum them up. */
#ifndef CULENS_CLI_RECORDINGS_H
#define CULENS_CLI_RECORDINGS_H

#include "cli/setters.h"
#include "format/reader.h"
#include "model/courses.h"
#include "model/launched.h"
#include "model/profile/profile.h"
#include "views/report.h"

/* A zeroed struct is empty. */
struct recordings {
	LIST(struct recording) list;
	LIST(struct reader *) readers; /* They own the tables. */
	LIST(struct error) unread;     /* Why each of the other files could not be read. */
	/* Owned. Loading fills and finishes those that there are. */
	struct profile *profile;
	struct courses *courses;
	struct launched *launched;
	LIST(struct time_window) windows; /* The profile's, in each recording. */
};

/* What `report` and `memory` share. */
struct reading_options {
	bool json, all;
	const char *output;
	struct scope scope;
};

/* clang-format off */
#define READING_OPTIONS(reading) \
	{"json", 0, NULL, set_true, &(reading).json, "one JSON object"}, \
	{"output", 'o', "FILE", set_path, &(reading).output, "write to FILE"}, \
	{"since", 0, "TIME", set_time, &(reading).scope.since_ns, \
	 "only what happened from this time on (1.5, 20ms)"}, \
	{"pid", 0, "PIDS", add_ids, &(reading).scope.pids, "only these processes"}
/* clang-format on */

/* As options_parse, for a command that takes recordings. The second also gathers them. */
int recordings_parse_words(const struct syntax *syntax, const char *command, char **words,
			   struct parsed *parsed, struct error *err);
int recordings_parse(const struct syntax *syntax, const char *command, char **words,
		     struct parsed *parsed, struct error *err);

/* Complains of each that cannot be read, and goes on. Returns the exit status so far. */
int recordings_load(struct recordings *recordings, char *const *paths, size_t count,
		    const struct scope *scope);

/* Counts one more complaint about a single file. False once there have been enough of them. */
bool recordings_may_complain(void);

/* As recording_end, and complains of each problem. */
void recording_note_problems(struct recording *recording, const struct reader *reader);

/* Complains of each that none of them has. Loading does this too. */
void recordings_check_pids(const struct recordings *recordings, const struct ids *pids);

/* Writes and frees the text. Returns the exit status. */
int reading_print(const struct reading_options *options, struct text *text);
void recordings_free(struct recordings *recordings);

#endif
