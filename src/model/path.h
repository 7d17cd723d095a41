/* A stack as people read it: a step for each function, inlined or not, and whose each is. */
#ifndef CULENS_MODEL_PATH_H
#define CULENS_MODEL_PATH_H

#include "base/memory.h"
#include "model/stacks.h"

struct step {
	const struct frame *frame;
	struct place place;
	bool inlined;
};

/* Whether it is Python or Julia, whose memory is a collector's to free. */
static inline bool step_is_managed(const struct step *step)
{
	return !step->frame->native || step->place.julia;
}

struct path {
	LIST(struct step) steps; /* Innermost first. */
	size_t lead;		 /* The user's innermost step, or else the best that there is. */
	uint32_t inner;		 /* A bit for the origin of each step before the lead. */
};

/* Reuses the path's memory. The stack may be NULL. */
void path_expand_stack(struct path *path, const struct stack *stack);

/* NULL for an empty path. */
static inline const struct step *path_lead(const struct path *path)
{
	return path->steps.count ? &path->steps.items[path->lead] : NULL;
}

/* Whether a report shows this step: the lead, and the user's own steps. */
static inline bool path_shows(const struct path *path, size_t index)
{
	return index == path->lead || path->steps.items[index].place.origin == ORIGIN_USER;
}

/* Whether a step before `end` is in a binary whose path has this in it. */
bool path_passes_object(const struct path *path, size_t end, const char *part);

/* Likewise, in a function that matches one of these globs, each of which ends with a NUL. */
bool path_passes_function(const struct path *path, size_t end, const char *globs);

enum path_detail {
	DETAIL_LEAD,
	DETAIL_SHOWN,
	DETAIL_ALL, /* But for the interpreter's steps, which change as it warms up. */
};

/* The same for paths that read the same, in any run and however deep they recurse. */
uint64_t path_hash(const struct path *path, enum path_detail detail);

void path_free(struct path *path);

#endif
