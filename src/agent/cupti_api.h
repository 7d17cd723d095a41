/*
 * As much of CUPTI as culens uses, so that building needs no toolkit. These fields lie alike in
 * every version from 12.0 to 13.2, and the tests compare them with the headers that are installed.
 */
#ifndef CULENS_AGENT_CUPTI_API_H
#define CULENS_AGENT_CUPTI_API_H

#include <stddef.h>
#include <stdint.h>

#define CUPTI_SONAME "libcupti.so"
#define CUPTI_DOMAIN_DRIVER 1
#define CUPTI_SITE_ENTER 0
#define CUPTI_FLUSH_FORCED 1
#define CUPTI_NO_MORE 12
#define CUPTI_NOT_INITIALISED 15
#define CUPTI_HAS_SUBSCRIBER 39
#define CUPTI_VERSION_12_0 18
#define CUPTI_VERSION_12_9 27

enum cupti_kind {
	CUPTI_COPY = 1,
	CUPTI_MEMSET = 2,
	CUPTI_KERNEL = 10, /* CONCURRENT_KERNEL: the other kind makes them run one at a time. */
	CUPTI_PEER_COPY = 22,
};

struct cupti_kernel {
	uint32_t kind;
	uint16_t configuration, registers;
	uint32_t caches[2];
	uint64_t start, end, completed;
	uint32_t device, context, stream;
	uint32_t grid[3], block[3];
	uint32_t static_shared, dynamic_shared, local[2];
	uint32_t correlation;
	uint64_t grid_id;
	const char *name;
	uint64_t unused[5];
	uint32_t shared_limit, graph;
};

/* Copies and memsets. */
struct cupti_transfer {
	uint32_t kind;
	uint8_t direction, from, to, flags; /* Of a copy. */
	uint64_t bytes, start, end;
	uint32_t device, context, stream;
	union {
		struct {
			uint32_t correlation;
			uint16_t flags, memory; /* Of a memset. */
			uint32_t unused[5], graph;
		} local;
		struct {
			uint32_t ends[4], correlation, unused[4], graph;
		} peer;
	};
};

struct cupti_call {
	int site;
	const char *function;
	const void *params, *result, *symbol, *context;
	uint32_t context_id;
	uint64_t *scratch;
	uint32_t correlation;
};

typedef void cupti_callback(void *user, int domain, uint32_t id, const struct cupti_call *call);
typedef void cupti_request(uint8_t **buffer, size_t *size, size_t *most_records);
typedef void cupti_complete(void *context, uint32_t stream, uint8_t *buffer, size_t size,
			    size_t used);
typedef uint64_t cupti_clock(void);

/* clang-format off */
#define CUPTI_FUNCTIONS(F) \
	F(cuptiGetVersion, (uint32_t *version)) \
	F(cuptiGetResultString, (int result, const char **text)) \
	F(cuptiSubscribe, (void **subscriber, cupti_callback *callback, void *user)) \
	F(cuptiUnsubscribe, (void *subscriber)) \
	F(cuptiGetCallbackName, (int domain, uint32_t id, const char **name)) \
	F(cuptiEnableCallback, (uint32_t enable, void *subscriber, int domain, uint32_t id)) \
	F(cuptiActivityRegisterTimestampCallback, (cupti_clock *clock)) \
	F(cuptiActivityRegisterCallbacks, (cupti_request *request, cupti_complete *complete)) \
	F(cuptiActivityEnable, (enum cupti_kind kind)) \
	F(cuptiActivityDisable, (enum cupti_kind kind)) \
	F(cuptiActivityFlushAll, (uint32_t flags)) \
	F(cuptiActivityGetNextRecord, (uint8_t *buffer, size_t used, const void **record)) \
	F(cuptiActivityGetNumDroppedRecords, (void *context, uint32_t stream, size_t *dropped))
/* clang-format on */

#endif
