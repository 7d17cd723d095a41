/* Prints each finding of a live run once, when it has become certain. A zeroed struct is ready. */
#ifndef CULENS_CLI_HERALD_H
#define CULENS_CLI_HERALD_H

#include "checks/certainty.h"
#include "cli/pace.h"

struct herald {
	struct certainty certainty;
	struct pace pace;
	size_t printed;
};

/* As often as one likes, while all frames have their names. Appends whole lines. */
void herald_tend(struct herald *herald, struct text *out, const char *prefix,
		 const struct model *model, const struct check_options *options, bool colour);

/* Notes which of the final findings have been printed, and takes back those that are not there. */
void herald_conclude(const struct herald *herald, struct text *out, const char *prefix,
		     struct verdicts *final);
void herald_free(struct herald *herald);

#endif
