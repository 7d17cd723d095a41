/* Small files of the kernel's, such as those in /proc. */
#ifndef CULENS_RECORDER_PROC_H
#define CULENS_RECORDER_PROC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PROC_PATH_SIZE 64

/*
 * Writes /proc/PID/NAME and returns it. It is "", which cannot be opened, where /proc is that of
 * another pid namespace and so would tell of another process.
 */
const char *proc_path(char path[PROC_PATH_SIZE], pid_t pid, const char *name);

/* Reads what fits, and ends it with a NUL. Returns its length, which is 0 after a failure. */
size_t proc_read(const char *path, char *bytes, size_t size);

/* The number after `label` on the first line of the text that starts with it. */
bool proc_number(const char *text, const char *label, uint64_t *number);

#endif
