/* cuDNN and the driver, as the process already has them. Nothing here loads a library. */
#ifndef CULENS_EMBED_LIBRARY_H
#define CULENS_EMBED_LIBRARY_H

#include <stdbool.h>

struct library {
	void *handle;
	bool owned;	 /* The reference is ours, and not the caller's. */
	bool incomplete; /* A function that was asked for is missing. */
};

/* `given` is a handle from dlopen, or NULL for the one that is loaded. */
int library_open_cudnn(struct library *library, void *given);
int library_open_driver(struct library *library, void *given);
/* Accepts a zeroed library. */
void library_close(struct library *library);

void *library_function(struct library *library, const char *name);

#endif
