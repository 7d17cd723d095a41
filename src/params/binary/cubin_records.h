/* The records in which a cubin describes a kernel: its section ".nv.info.KERNEL". */
#ifndef CULENS_PARAMS_CUBIN_RECORDS_H
#define CULENS_PARAMS_CUBIN_RECORDS_H

#include "params/binary/image.h"

#define FORMAT_SIZED 4 /* The last. Formats count from 1. */

#define INFO_PARAM_BANK 0x0a
#define INFO_PARAM 0x17
#define INFO_PARAMS_SIZE 0x19
#define INFO_TOOLKIT 0x37
#define INFO_LARGE_PARAM 0x45

struct record {
	uint8_t format, attribute;
	uint16_t value; /* With FORMAT_SIZED, the number of bytes that follow. */
};

struct span {
	const char *bytes;
	size_t size;
};

/* Set the first three, and zero the rest. */
struct record_reader {
	const struct image *image;
	struct pool *pool;
	struct catalog *catalog;
	LIST(struct param_record) params; /* Of the kernel at hand, with plain sizes. */
};

/* False if the string at `start` is empty or has no NUL after it. `out` has what was looked at. */
bool span_string(struct span table, size_t start, struct span *out);

/* False at the end, where `rest` is empty unless a record was cut short. */
bool record_next(struct span *rest, struct record *record, struct span *payload);

/* Fails unless the parameters are all there, in order, and end where the stated total does. */
int records_add_kernel(struct record_reader *reader, struct span name, struct span records,
		       struct error *err);
void record_reader_free(struct record_reader *reader);

#endif
