/* Keeps ranks, jobs and restarts from each other's files, and their lines apart. */
#ifndef CULENS_CLI_NAMING_H
#define CULENS_CLI_NAMING_H

#include "base/error.h"
#include "model/model.h"

/*
 * The path for a recording, from the user's pattern or with NULL the command's default, in `folder`
 * if that is not NULL. It may be claimed, so that no other culens on any host takes it: call
 * naming_release once it is created.
 */
int naming_choose(const char *pattern, const char *folder, const char *command, bool is_guest,
		  char **out, struct error *err);

/* Accepts NULL. */
void naming_release(const char *path);

/* As open_text_file; but a file that another rank has open, or has written in, is added to. */
int naming_open_log(const char *path, struct error *err);

/* Under a launcher: "culens: [rank 3] ". Else it leaves the prefix alone. */
void naming_prefix(char *prefix, size_t size, const struct model *model);

/* Sends the LAUNCH record of this process, if it has any such variable. */
void naming_record_launch(struct event_sink sink);

#endif
