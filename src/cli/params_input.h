/* What `culens params` reads, and which of its kernels are wanted. */
#ifndef CULENS_CLI_PARAMS_INPUT_H
#define CULENS_CLI_PARAMS_INPUT_H

#include "params/binary/read.h"
#include "params/ranking.h"
#include "params/spelling.h"

struct words_given {
	LIST(const char *) list;
};

struct params_input {
	struct words_given files, layouts, patterns;
	char **flags; /* The compiler's; or NULL. */
	struct read_options reading;
	uint32_t budget;
};

bool params_input_is_layout(const char *path);

/* Both complain of what goes wrong, carry on, and return whether all went well. */
bool params_input_read(const struct params_input *input, struct catalog *catalog);

/*
 * Gives the kernels the budget, and the target if they have none. It is wrong to find nothing,
 * so that a guard cannot pass by accident; but unless the catalog is whole, that has been said.
 */
bool params_input_select(const struct params_input *input, struct catalog *catalog,
			 struct speller *speller, struct ranking *ranking, bool is_whole);

#endif
