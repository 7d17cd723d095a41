/* Which definition of a runtime function the loader would have chosen, had there been no agent. */
#ifndef CULENS_AGENT_RUNTIME_COPIES_H
#define CULENS_AGENT_RUNTIME_COPIES_H

#include <stdbool.h>
#include <stdint.h>

/*
 * For the code at `caller`, or with NULL for a lookup. `looked_up` is the definition in whose place
 * dlsym gave out the stub, or NULL. Returns NULL if there is none. *is_for_all tells whether every
 * object that is loaded would get the same.
 */
void *runtime_copies_find(const char *name, const char *version, const void *caller,
			  const void *looked_up, bool *is_for_all);

/* A hash of the objects that the answer depends on, which is far quicker to find. Never 0. */
uint64_t runtime_copies_parties(const char *name, const char *version);

#endif
