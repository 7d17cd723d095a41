/* Where a recording goes if nobody has named a place, and the working folder is read-only. */
#ifndef CULENS_CLI_REFUGE_H
#define CULENS_CLI_REFUGE_H

#include "format/writer.h"

/*
 * If need be, replaces *pattern, a file's name, with one in a temporary folder, and says so.
 * There it may lower a default size. Returns *pattern. That and `tmpdir` may be NULL.
 */
const char *refuge_place(char **pattern, const char *tmpdir, struct disk_limits *limits);

#endif
