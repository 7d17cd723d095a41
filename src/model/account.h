/* What one process has on one device, or on the host, in bytes. */
#ifndef CULENS_MODEL_ACCOUNT_H
#define CULENS_MODEL_ACCOUNT_H

#include "format/record.h"
#include "model/timeline.h"

#define DEVICE_HOST SAMPLE_HOST

enum share {
	SHARE_OTHER,
	SHARE_POOL,	       /* PyTorch's segments. */
	SHARE_TENSORS,	       /* Inside those, and so no further use of the device. */
	SHARE_ORDERED,	       /* Inside the driver's pool. */
	SHARE_ORDERED_TENSORS, /* Likewise, where PyTorch uses that in place of its own. */
	SHARES,
};

struct balance {
	uint64_t ns;
	uint64_t bytes[SHARES];
	/* From the nearest sample, if there is one. */
	bool sampled;
	uint64_t driver_pool, rest;
};

/* The parts add up to the device's use. */
struct breakdown {
	uint64_t tensors, slack, other, rest, total;
};

struct account {
	int device;
	bool counting; /* Peaks and the timeline start with the span that was asked for. */
	struct balance now, peak;
	uint64_t peak_serial; /* Rises with each new peak. */
	bool peak_needs_sample;
	uint64_t most_pool, most_tensors, most_total;
	/* What went with a context since the last acquisition: a runtime ends its own at exit. */
	uint64_t abandoned[SHARES];
	struct record_sample sample; /* The latest. */
	struct timeline timeline;
};

void account_start_counting(struct account *account, uint64_t ns);
void account_add(struct account *account, enum share share, uint64_t bytes, uint64_t ns);
void account_remove(struct account *account, enum share share, uint64_t bytes, uint64_t ns);
void account_sample(struct account *account, const struct record_sample *sample, uint64_t ns);

/* The limit that the latest sample's `available` is measured against, or 0 if it is the machine's.
 */
static inline uint64_t account_cgroup_limit(const struct account *account)
{
	return account->device == DEVICE_HOST ? account->sample.cgroup_limit : 0;
}

/* What the program had not released when it ended. */
struct balance account_at_end(const struct account *account);
struct breakdown balance_break_down(const struct balance *balance);

/* Of a device: what the sample has beyond the balance is the rest. */
void balance_take_sample(struct balance *balance, const struct record_sample *sample);

#endif
