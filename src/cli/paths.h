/* The files that a run needs. The caller frees each path. */
#ifndef CULENS_CLI_PATHS_H
#define CULENS_CLI_PATHS_H

#include "base/error.h"

/* This program, or NULL with errno set. */
char *path_of_self(void);

/* A file of the installation, found from this program so that the whole can be moved. */
int path_of_part(const char *name, char **out, struct error *err);

/* Replaces %h, %p, %q{VARIABLE} and %%. */
int path_expand(const char *pattern, char **out, struct error *err);

/* The pattern for a command's recording. */
char *path_default_pattern(const char *command);

#endif
