/* Keeps ranks, jobs and restarts from each other's files, and their lines apart. */
#ifndef CULENS_CLI_NAMING_H
#define CULENS_CLI_NAMING_H

#include "base/error.h"
#include "model/model.h"

/*
 * The path for a recording, from the user's pattern or with NULL the command's default. It may be
 * claimed, so that no other culens on any host takes it: call naming_release once it is created.
 */
int naming_choose(const char *pattern, const char *command, bool is_guest, char **out,
		  struct error *err);

/* Accepts NULL. */
void naming_release(const char *path);

/* Gives a path from that pattern this process's rank, if all ranks would else have the same. */
void naming_add_rank(const char *pattern, char **path);

/* Under a launcher: "culens: [rank 3] ". Else it leaves the prefix alone. */
void naming_prefix(char *prefix, size_t size, const struct model *model);

/* Sends the LAUNCH record of this process, if it has any such variable. */
void naming_record_launch(struct event_sink sink);

#endif
