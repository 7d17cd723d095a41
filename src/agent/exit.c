/* Only a parent learns a process's status, so the agent reports it for all the others. */
#include <stdlib.h>

#include "agent/gpu_times.h"
#include "agent/image.h"
#include "agent/objects.h"

__attribute__((visibility("default"))) void _exit(int status)
{
	static void *_Atomic real;

	gpu_times_finish();
	image_note_exit(status);
	((void (*)(int))objects_libc_function("_exit", &real))(status);
	__builtin_unreachable();
}

__attribute__((visibility("default"))) void _Exit(int status)
{
	_exit(status);
}
