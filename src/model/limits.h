/*
 * Far past what programs do. These things are searched one by one, or are large, so without a limit
 * a small damaged file could take minutes or gigabytes. docs/limits.md says what happens past each.
 */
#ifndef CULENS_MODEL_LIMITS_H
#define CULENS_MODEL_LIMITS_H

#define LAST_DEVICE 255
#define MAX_OPEN_CALLS 8192
#define MAX_OPEN_CAPTURES 1024 /* In one process. */

#endif
