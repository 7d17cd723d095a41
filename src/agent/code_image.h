/* Tells what device code lies at an address, and how far it goes. Any address will do. */
#ifndef CULENS_AGENT_CODE_IMAGE_H
#define CULENS_AGENT_CODE_IMAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct code_image {
	enum {
		IMAGE_OTHER, /* Or unreadable, or past CODE_MAX_SIZE. It has no size. */
		IMAGE_PTX,
		IMAGE_FATBIN,
		IMAGE_CUBIN,
	} kind;
	const char *bytes;
	size_t size; /* Only PTX has been read that far: to look at a page can load it from disk. */
};

/* `limit` is what the caller says that there is, or SIZE_MAX. */
struct code_image code_image_at(const void *address, size_t limit);

/* What a fatbin or a cubin was built for, each as a FACT_TARGET. Returns how many. */
size_t code_image_targets(const struct code_image *code, uint32_t *targets, size_t limit);

bool cubin_has_debug_info(const struct code_image *cubin);

#endif
