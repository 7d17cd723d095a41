/* One cubin or one module of PTX, whole and in memory, and the readers of both. */
#ifndef CULENS_PARAMS_IMAGE_H
#define CULENS_PARAMS_IMAGE_H

#include <errno.h>

#include "params/binary/pool.h"
#include "params/catalog.h"

/* Of one file. Packed code could otherwise name thousands for each byte of it. */
#define MAX_KERNELS 2000000

static inline int too_many_kernels(struct error *err)
{
	return error_explain(err, E2BIG, "a file is limited to 2 million kernels");
}

struct image {
	const char *origin; /* Lasts as long as the catalog. */
	const char *bytes;
	size_t size;
	bool is_in_fatbin;
	struct target target; /* As far as a fatbin tells. A reader fills in the rest. */
	bool has_types;	      /* The reader found debug information in it. */
};

/* Whether a file that starts so is a cubin, or can be PTX in any encoding. */
bool cubin_starts(const char *head, size_t size);
bool ptx_may_start(const char *head, size_t size);

/*
 * Both add the kernels that are sound, and fail with the first fault, whose message does not name
 * the file. The first gives -ENOEXEC for text that is not PTX at all.
 */
int ptx_read(struct image *image, struct pool *pool, struct catalog *catalog, struct error *err);
int cubin_read(struct image *image, struct pool *pool, struct catalog *catalog, struct error *err);

#endif
