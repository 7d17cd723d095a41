/* Where a recording goes if nobody has named a place, and the working folder is read-only. */
#ifndef CULENS_CLI_REFUGE_H
#define CULENS_CLI_REFUGE_H

#include "format/writer.h"

/*
 * NULL for the working folder. Else it says where, and may lower a default size. `tmpdir` may be
 * NULL.
 */
const char *refuge_folder(const char *tmpdir, struct disk_limits *limits);

#endif
