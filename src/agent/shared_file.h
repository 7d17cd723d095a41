/* Files in the channel's folder. Each function returns NULL or false with errno set. */
#ifndef CULENS_AGENT_SHARED_FILE_H
#define CULENS_AGENT_SHARED_FILE_H

#include <stdbool.h>
#include <stddef.h>

#define SHARED_FOLDER_SIZE 448

/* Whether the process was started under culens. */
bool shared_folder_is_set(void);

/* Where its path is kept. */
char *shared_folder(void);

void *shared_file_open(const char *name, size_t size);

/* Whether a file of this size is within the limits, and leaves the program room for its own. */
bool shared_file_fits(size_t size);

/* Zeroed, backed by memory from the start, locked for as long as it is mapped, and not yet seen. */
void *shared_file_create(const char *name, size_t size);
bool shared_file_reveal(const char *name);

#endif
