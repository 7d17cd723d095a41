/* The names of a kernel's parameters, from its source, since nvcc leaves them out of DWARF. */
#ifndef CULENS_PARAMS_DECLARATION_H
#define CULENS_PARAMS_DECLARATION_H

#include "base/map.h"
#include "params/catalog.h"

/* Files that have been read. A zeroed struct is empty. */
struct source_files {
	struct map by_path;
	size_t bytes;
};

/*
 * Names the parameters that have no name, if the kernel's file declares `identifier` on the
 * kernel's line with parameters that could be these. Parameters of a pack all get its name.
 */
void declaration_name_params(struct source_files *files, const struct signature *kernel,
			     const char *identifier, struct layout_field *params,
			     struct arena *arena);
void source_files_free(struct source_files *files);

#endif
