/* Each thread's last calls and those in flight: after a death by a signal, or during a hang. */
#ifndef CULENS_VIEWS_THREADS_H
#define CULENS_VIEWS_THREADS_H

#include "base/text.h"
#include "model/model.h"

enum threads_extent {
	THREADS_AFTER_RUN, /* Only those that died or were in a call, and fewer calls. */
	THREADS_BRIEF,
	THREADS_ALL,
};

/* Writes nothing, not even the heading, if there is no such thread. */
void threads_text(struct text *out, const char *heading, const char *prefix,
		  const struct model *model, enum threads_extent extent);

/* The elements of "threads" for the recording with that index. */
void threads_json(struct text *out, const struct model *model, size_t index);

#endif
