/* Follows, from outside, what a process calls itself: by setproctitle, or by PR_SET_NAME. */
#ifndef CULENS_RECORDER_TITLE_H
#define CULENS_RECORDER_TITLE_H

#include <sys/types.h>

#include "base/text.h"
#include "recorder/outlet.h"

struct title {
	uint64_t due_ns;
	uint64_t hash; /* Of the last that was sent, or else of the command. */
};

/* Appends its words as they are now, each with a NUL. Nothing if the process is gone. */
void title_read_command(struct text *words, pid_t pid);

struct title title_of_command(const char *words, size_t size);

/* Sends a TITLE record if a look is due, and the title has changed. */
void title_follow(struct title *title, pid_t pid, uint32_t image, struct outlet *outlet,
		  uint64_t now_ns);

#endif
