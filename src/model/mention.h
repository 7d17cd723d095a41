/* The evidence that goes with a finding. */
#ifndef CULENS_MODEL_MENTION_H
#define CULENS_MODEL_MENTION_H

#include "base/text.h"
#include "model/history.h"
#include "model/stacks.h"
#include "model/value.h"

/* Another place that a finding is about. */
struct mention {
	const char *role;  /* For JSON: "free". */
	const char *label; /* For people: "freed at". NULL where there is only the detail. */
	struct actor actor;
	uint32_t tid;	      /* Or 0. */
	struct text detail;   /* A line that goes before the stack, if it is not empty. Escaped. */
	struct value params;  /* Of a launch; else it has no kernel. */
	struct amount amount; /* Of memory that is held there, or zero. */
	bool is_minor;	      /* Text has only the first few of these. */
};

/* A number of its arithmetic, for JSON. */
struct figure {
	const char *name;
	uint64_t value;
};

#endif
