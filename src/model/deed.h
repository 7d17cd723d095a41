/* One effect of one call, with its operands read from the record. */
#ifndef CULENS_MODEL_DEED_H
#define CULENS_MODEL_DEED_H

#include "model/holdings.h"
#include "model/value.h"

#define DEVICE_UNSAID (-2)

struct deed {
	enum api_action action;
	uint64_t kinds;
	enum kind kind; /* The first of them. */
	struct actor actor;
	uint32_t tid;
	bool nested; /* In another call. */
	uint64_t start_ns, end_ns;
	/* Each is 0 where the call has no such operand. */
	uint64_t value, bytes, owner;
	uint64_t stream; /* See stream_identity. */
	int device;	 /* Or DEVICE_HOST, or DEVICE_UNSAID. */
};

/* Leaves the actor to the caller. */
void deed_read(struct deed *deed, const struct api_effect *effect, const struct api_tables *api,
	       const struct value *arguments, const struct event *event);

#endif
