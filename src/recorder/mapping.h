/*
 * Mappings of files that the program can cut short. Touching one then raises SIGBUS, on which it
 * turns into zeroed memory of our own. Only one thread may use them.
 */
#ifndef CULENS_RECORDER_MAPPING_H
#define CULENS_RECORDER_MAPPING_H

#include <stdbool.h>
#include <stddef.h>

/* NULL, with errno set, if it fails. */
void *mapping_create(int fd, size_t size);
void mapping_destroy(void *memory);

/*
 * Takes SIGBUS on this thread from now on. One that a process has sent goes to `pass_on`, which
 * runs in the handler and may be NULL.
 */
void mappings_guard(void (*pass_on)(int sender));

/* Whether any has been found cut short. */
bool mappings_were_cut(void);

#endif
