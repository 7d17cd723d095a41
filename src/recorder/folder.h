/* The recorder's end of the channel: the private folder, its control file and its sockets. */
#ifndef CULENS_RECORDER_FOLDER_H
#define CULENS_RECORDER_FOLDER_H

#include "base/error.h"
#include "format/channel.h"

#define FOLDER_PATH_SIZE 400

struct folder {
	char path[FOLDER_PATH_SIZE];
	int fd;	    /* Locked. Whatever comes to have that path, this is the folder. */
	int socket; /* CHANNEL_FILES, or -1. */
	struct channel_control *control;
	/* Whether a mapping holds a lock after its descriptor is closed, as it does on Linux. */
	bool mappings_hold_locks;
	int64_t touched_ns;
};

/* In `parent`; or with NULL, in the first of the usual places that will have it. */
int folder_create(struct folder *folder, const char *parent, struct error *err);

/* Makes a socket that only this user can reach, and that does not block. Or -1. */
int folder_bind(const char *path, const char *name, int type);

/* Call it often. It keeps the folder from looking abandoned where locks are not seen. */
void folder_touch(struct folder *folder);

/* Whether agents can still find it. */
bool folder_is_in_place(const struct folder *folder);

/* Tells the agents that nobody reads any more, and removes the files. */
void folder_remove(struct folder *folder);

/* The same, for the folder of a recorder that has died. */
void folder_remove_abandoned(const char *path);

#endif
