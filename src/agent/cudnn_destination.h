/* Where cuDNN writes its log when it has no callback, and in what form. */
#ifndef CULENS_AGENT_CUDNN_DESTINATION_H
#define CULENS_AGENT_CUDNN_DESTINATION_H

#include <limits.h>
#include <stdio.h>

#include "agent/objects.h"

enum cudnn_severity {
	CUDNN_FATAL,
	CUDNN_ERROR,
	CUDNN_WARNING,
	CUDNN_INFO,
};

/* With neither, it writes nothing. */
struct cudnn_destination {
	FILE **stream;
	char path[PATH_MAX];
};

/*
 * Returns false where the agent cannot be sure, and so must leave the log to cuDNN. `in_use`: it
 * has opened its file by now.
 */
bool cudnn_destination_find(struct cudnn_destination *out, const struct object *cudnn, bool in_use);

/* A message is lines that each end in a NUL, and then an empty one. */
size_t cudnn_message_size(const char *lines);
void cudnn_destination_write(const struct cudnn_destination *destination, int severity,
			     const char *lines);

#endif
