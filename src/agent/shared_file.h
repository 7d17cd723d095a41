/* The files that the recorder maps too. Each function returns NULL or false with errno set. */
#ifndef CULENS_AGENT_SHARED_FILE_H
#define CULENS_AGENT_SHARED_FILE_H

#include "format/channel.h"

#define SHARED_FOLDER_SIZE 448

/* Whether the process was started under culens. */
bool shared_folder_is_set(void);

/* Where its path is kept. */
char *shared_folder(void);

/* Fails with EPERM in a folder that is not this user's alone, and with EPROTO if it is too small.
 */
void *shared_file_open(const char *name, size_t size);

struct shared_file {
	char name[CHANNEL_NAME_SIZE];
	uint32_t image;
	size_t head_size;
	size_t data_size, least_data_size; /* The first is halved while there is little room. */
	bool tells_pid; /* The recorder is to learn from the kernel who made it. */
	void (*fill)(void *memory, const struct shared_file *file);
};

/*
 * Makes it, has it filled, and announces it. It is zeroed, backed by memory from the start, and
 * locked for as long as it is mapped.
 */
void *shared_file_publish(struct shared_file *file, struct channel_control *control);

#endif
