/* The recorder's end of the channel: the private folder and its control file. */
#ifndef CULENS_RECORDER_FOLDER_H
#define CULENS_RECORDER_FOLDER_H

#include "base/error.h"
#include "format/channel.h"

#define FOLDER_PATH_SIZE 400

struct folder {
	char path[FOLDER_PATH_SIZE];
	struct channel_control *control;
	/* Whether a mapping holds a lock after its descriptor is closed, as it does on Linux. */
	bool mappings_hold_locks;
};

int folder_create(struct folder *folder, struct error *err);

/* Tells the agents that nobody reads any more, and removes the files. */
void folder_remove(struct folder *folder);

/* The same, for the folder of a recorder that has died. */
void folder_remove_abandoned(const char *path);

#endif
