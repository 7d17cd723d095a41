/* The files that a run needs. The caller frees each path. */
#ifndef CULENS_CLI_PATHS_H
#define CULENS_CLI_PATHS_H

#include <stdbool.h>

#include "base/error.h"
#include "base/text.h"

int path_of_program(char **out, struct error *err);

/* A file of the installation, found from this program so that the whole can be moved. */
int path_of_part(const char *name, char **out, struct error *err);
int path_of_agent(bool host, char **out, struct error *err);

/* Replaces %h, %p, %q{VARIABLE} and %%. */
int path_expand(const char *pattern, int pid, char **out, struct error *err);

/* Appends what expands to that path. */
void path_add_literally(struct text *pattern, const char *path);

#define PATH_SUFFIX ".culens"

/* The first part of the name of a command's recording. */
char *path_default_stem(const char *command);

#endif
