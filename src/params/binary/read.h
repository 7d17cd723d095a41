/* Finds the kernels in an executable, library, object, archive, fatbin, cubin or PTX. */
#ifndef CULENS_PARAMS_READ_H
#define CULENS_PARAMS_READ_H

#include "params/catalog.h"

/* Zeroed, it reads everything, on the calling thread. */
struct read_options {
	unsigned threads;
	struct target
		arch;	  /* Code for another sm, or variant if it has one, is not even unpacked. */
	const char *type; /* Adds the types of this name, as FORM_TYPE, and no kernel. */
	/* Only kernels that debug information describes. It is quick where there is none. */
	bool typed_only;
	/* The file is an object that was compiled just now, for the host alone. */
	bool is_of_source;
	/* May be NULL. Called by one thread at a time, with bytes of this file. */
	void (*progress)(void *context, uint64_t done, uint64_t total);
	void *context;
};

/*
 * The path may be a pipe's, or "-" for standard input. The file may be overwritten meanwhile.
 * Both add a signature for each kernel and target, in the same order however many threads there
 * are. A file without kernels is no error, unless it has device code that had to be passed over.
 * After a failure, what was sound has still been added.
 */
int params_read_file(const char *path, const struct read_options *options, struct catalog *catalog,
		     struct error *err);
int params_read_memory(const void *bytes, size_t size, const char *origin,
		       const struct read_options *options, struct catalog *catalog,
		       struct error *err);

#endif
