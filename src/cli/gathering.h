/* The recordings that the words of a command stand for. A zeroed struct has none. */
#ifndef CULENS_CLI_GATHERING_H
#define CULENS_CLI_GATHERING_H

#include "cli/options.h"

/* Each owns its path. */
struct paths {
	LIST(char *) list;
};

bool path_is_folder(const char *path);

/* Adds the path; or for a folder, its files whose names end in .culens, in order. */
int paths_add(struct paths *paths, const char *path, struct error *err);
void paths_free(struct paths *paths);

/*
 * Puts the files of each folder in its place; an empty one is an error. Under `culens env` a
 * recorder finishes just after its process, so this also waits for those whose process is gone.
 * The paths last as long as culens.
 */
int gather_recordings(struct parsed *parsed, struct error *err);

#endif
