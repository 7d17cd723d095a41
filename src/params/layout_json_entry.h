/* One element of a layout's "kernels" or "types", once it has been parsed. */
#ifndef CULENS_PARAMS_LAYOUT_JSON_ENTRY_H
#define CULENS_PARAMS_LAYOUT_JSON_ENTRY_H

#include <jansson.h>

#include "base/text.h"
#include "params/catalog.h"

struct entry_reader {
	struct arena *arena;
	struct text path; /* "kernels[0].params[2]". After a failure, it leads to the cause. */
	struct error *err;
};

/* Both fill a signature that is zeroed but for its origin. */
int entry_read_kernel(struct entry_reader *reader, const json_t *object, struct signature *kernel);
int entry_read_type(struct entry_reader *reader, const json_t *object, struct signature *kernel);

#endif
