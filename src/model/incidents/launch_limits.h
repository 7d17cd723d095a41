/* What a refused call asked for, what the device and the kernel allow, and where the two clash. */
#ifndef CULENS_MODEL_INCIDENTS_LAUNCH_LIMITS_H
#define CULENS_MODEL_INCIDENTS_LAUNCH_LIMITS_H

#include "model/incidents/watcher.h"

#define AXES 3
#define WARP_THREADS 32
#define PORTABLE_CLUSTER 8
#define MAX_TARGETS 24

struct launch_request {
	enum {
		REQUEST_OTHER, /* Such as a load. */
		REQUEST_LAUNCH,
		REQUEST_SHARED, /* Only to raise a kernel's limit on shared memory. */
	} kind;
	uint64_t handle; /* Or 0. */
	uint64_t grid[AXES], block[AXES];
	uint64_t cluster[AXES]; /* Zeros where there is none. */
	uint64_t shared;
	uint64_t params_hash;
};

/* What the recording does not say is 0, unless it is the same on every GPU. */
struct launch_limits {
	uint64_t threads, block[AXES], grid[AXES], block_registers;
	uint64_t processors, major, minor, opted_in_shared;

	uint64_t kernel_threads; /* Where this is known, so are the next five. */
	uint64_t registers, static_shared, dynamic_shared, required_cluster[AXES], large_clusters;
	uint64_t resident_blocks, cluster;

	uint32_t targets[MAX_TARGETS]; /* Sorted and distinct; each as a FACT_TARGET. */
	uint32_t target_count;
};

enum breach_kind {
	BREACH_NONE,
	BREACH_EMPTY_GRID,
	BREACH_EMPTY_BLOCK,
	BREACH_EMPTY_CLUSTER,
	BREACH_GRID,
	BREACH_BLOCK,
	BREACH_THREADS,
	BREACH_REGISTERS,
	BREACH_BOUNDS,
	BREACH_OPT_IN,
	BREACH_SHARED,
	BREACH_NO_CLUSTERS,
	BREACH_CLUSTER_SHAPE,
	BREACH_CLUSTER_GRID,
	BREACH_CLUSTER_SIZE,
	BREACH_COOPERATIVE,
	BREACH_NO_IMAGE,
	BREACHES,
};

struct breach {
	enum breach_kind kind;
	uint32_t axis;
	uint64_t asked, allowed;
};

void launch_request_read(struct launch_request *request, const struct seen_call *call);
void launch_limits_read(struct launch_limits *limits, const struct seen_call *call);

/* The first limit that it breaks. */
struct breach breach_find(const struct launch_request *request, const struct launch_limits *limits);

/* Of the three dimensions; UINT64_MAX where that overflows. */
uint64_t axes_product(const uint64_t *axes);

/* A thread gets its registers in eights, and a block its warps in fours: see cuda_occupancy.h. */
#define REGISTER_STEP 8
#define THREAD_STEP (4 * WARP_THREADS)

#endif
