/* The layouts of kernels that a recording defines. A zeroed struct has none. */
#ifndef CULENS_MODEL_LAYOUTS_H
#define CULENS_MODEL_LAYOUTS_H

#include "base/map.h"
#include "format/pieces.h"
#include "model/kernel.h"

struct layouts {
	struct pieces pieces;
	struct map refused, launched; /* Of catalogs. */
	struct map sole; /* By fingerprint: the one among those launched, or if there are more, this
			    map. */
};

/* Takes a LAYOUT record. Like a place, it can come long after what it is about. */
void layouts_define(struct layouts *layouts, const struct record *record);

/* The kernels that are over their limit in the code with that key; or NULL. */
static inline const struct catalog *layouts_of_refused(const struct layouts *layouts, uint64_t code)
{
	return map_get(&layouts->refused, code, 0);
}

/*
 * The same parameters, with names and types; or NULL. Where the kernel's code is not known, they
 * are those of the only kernel like it.
 */
const struct signature *layouts_of_launched(const struct layouts *layouts,
					    const struct kernel *kernel, const uint64_t *code);

void layouts_free(struct layouts *layouts);

#endif
