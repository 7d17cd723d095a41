/* A process's anonymous mappings. Unlike other blocks, any part of one can be released. */
#ifndef CULENS_MODEL_MAPPINGS_H
#define CULENS_MODEL_MAPPINGS_H

#include "model/holdings.h"

struct mapping {
	uint64_t start, end;
	struct site *site;
	uint64_t acquired_ns;
};

/* A zeroed struct with holdings is empty. */
struct mappings {
	struct holdings *holdings;
	void *tree;
};

/* It replaces whatever was there. */
void mappings_add(struct mappings *mappings, struct site *site, uint64_t address, uint64_t size,
		  uint64_t ns, bool replaces);

/* Of what was mapped by `ns`. Returns whether there was any. */
bool mappings_remove(struct mappings *mappings, uint64_t address, uint64_t size, uint64_t ns);

void mappings_visit(const struct mappings *mappings,
		    void (*visit)(void *context, const struct mapping *mapping), void *context);

/* Takes one of those, which its site has counted already. */
void mappings_resume(struct mappings *mappings, const struct mapping *mapping);

void mappings_free(struct mappings *mappings);

#endif
