/* The file that an OBJECT record names. */
#ifndef CULENS_RECORDER_OBJECT_H
#define CULENS_RECORDER_OBJECT_H

#include <fcntl.h>
#include <sys/stat.h>

#include "format/record.h"

/* Or -1. The path is the program's word, and merely to open a device or a pipe has its effects. */
static inline int object_open(const struct record_object *object)
{
	struct stat status;

	return !stat(object->path, &status) && S_ISREG(status.st_mode)
		       ? open(object->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
		       : -1;
}

#endif
