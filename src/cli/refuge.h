/* Where a recording goes if nobody has named a place, and the working folder is read-only. */
#ifndef CULENS_CLI_REFUGE_H
#define CULENS_CLI_REFUGE_H

#include <stdint.h>

/*
 * If need be, replaces *pattern, a file's name, with one in a temporary folder, and says so.
 * There it may raise a default *min_free. Returns *pattern. That and `tmpdir` may be NULL.
 */
const char *refuge_place(char **pattern, const char *tmpdir, uint64_t *min_free);

#endif
