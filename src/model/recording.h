/* A model, with what is known of the file that it came from. */
#ifndef CULENS_MODEL_RECORDING_H
#define CULENS_MODEL_RECORDING_H

#include "model/model.h"

struct recording {
	const char *path;
	const struct model *model;
	int64_t started_ns;	     /* Since 1970; 0 if that is not known. */
	LIST(const char *) problems; /* With the file. */
	bool has_holes;		     /* Not only its end is missing. */
	bool is_growing;
};

#endif
