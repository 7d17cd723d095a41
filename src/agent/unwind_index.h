/* The sorted index that the linker makes of an object's unwind tables: .eh_frame_hdr. */
#ifndef CULENS_AGENT_UNWIND_INDEX_H
#define CULENS_AGENT_UNWIND_INDEX_H

#include <stdbool.h>

/*
 * Sets *fde and *function if the address has an entry. Returns false if it cannot tell, since the
 * tables have a form that is not the usual one. It takes no lock where object_at takes none.
 */
bool unwind_index_search(const void *address, const void **fde, void **function);

#endif
