/*
 * Publishes memory that comes and goes without a driver call. An acquisition is dated and published
 * after the allocator has acted, and a release before, so one address is never seen out of order.
 */
#ifndef CULENS_AGENT_BLOCKS_H
#define CULENS_AGENT_BLOCKS_H

#include "agent/thread.h"

static ALWAYS_INLINE void blocks_publish(enum record_kind kind, enum block_source source,
					 int device, struct record_block block, uint64_t when)
{
	struct ring_call *open = self.open;
	struct ring_record *out = thread_begin_record(sizeof(*out) + sizeof(block));

	if (likely(out)) {
		out->start = out->end = when;
		out->record =
			(struct record){kind, 0, 0, source, sizeof(block) / 8, device, self.tid};
		if (source != BLOCK_TENSOR)
			out->record.flags = self.block_flags;
		*(struct record_block *)out->record.payload = block;
		thread_publish(out);
	} else {
		thread_count_drop();
	}
	thread_end_record(open);
}

#endif
