/* One effect of one call on the contents of memory. */
#ifndef CULENS_MODEL_ACCESS_H
#define CULENS_MODEL_ACCESS_H

#include "model/footprint.h"
#include "model/holdings.h"
#include "model/value.h"

struct access {
	const struct api_effect *effect;
	const struct api_tables *api;
	const struct value *arguments; /* With their descriptors. */
	const struct event *event;
	struct actor actor;
	int device; /* The current one. */
};

/* NULL where it has no such operand. */
static inline const struct value *access_operand(const struct access *access,
						 enum api_operand operand)
{
	return value_find(access->api, access->arguments, access->effect->operands[operand]);
}

/* The caller frees it. A tensor whose descriptor is not known has at least its first byte. */
struct footprint access_footprint(const struct access *access);

#endif
