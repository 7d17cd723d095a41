/* A model, with what is known of the file that it came from. */
#ifndef CULENS_MODEL_RECORDING_H
#define CULENS_MODEL_RECORDING_H

#include "format/reader.h"
#include "model/model.h"

struct recording {
	const char *path;
	const struct model *model;
	int64_t started_ns;	     /* Since 1970; 0 if that is not known. */
	LIST(const char *) problems; /* With the file. */
	bool has_holes;		     /* Not only its end is missing. */
	bool is_growing;
};

/* Of one that has its path. Returns its new model, which has holdings, for the caller to feed. */
struct model *recording_begin(struct recording *recording, const struct reader *reader,
			      struct scope scope);

/* Once the reader has come to the end. The problems are borrowed from it. */
void recording_end(struct recording *recording, const struct reader *reader);

#endif
