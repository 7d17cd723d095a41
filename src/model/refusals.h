/* The device code that one process could not load, link or compile. A zeroed struct is empty. */
#ifndef CULENS_MODEL_REFUSALS_H
#define CULENS_MODEL_REFUSALS_H

#include "model/holdings.h"

/* Of one piece of code, at one site. */
struct refusal {
	struct actor actor;
	uint32_t function;
	const char *result; /* Its name, or NULL. */
	uint64_t code;	    /* See layouts_of_refused. */
	uint64_t count, latest_ns;
};

struct refusals {
	LIST(struct refusal *) list;
	struct map by_key;
};

/* Takes a REFUSAL record. */
void refusals_add(struct refusals *refusals, const struct api_tables *api,
		  const struct stacks *stacks, const struct event *event);

/* Takes one as it stood, from a carry. */
void refusals_resume(struct refusals *refusals, const struct refusal *from);
void refusals_free(struct refusals *refusals);

#endif
