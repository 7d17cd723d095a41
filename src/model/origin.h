/* Whose code something is, going by its path or its name. */
#ifndef CULENS_MODEL_ORIGIN_H
#define CULENS_MODEL_ORIGIN_H

#include <stdbool.h>
#include <stdint.h>

enum origin {
	ORIGIN_USER,
	ORIGIN_PACKAGE,	  /* Installed, and not known here. It leads where the user has no frame. */
	ORIGIN_BINDING,	  /* A framework's scripted side, which acquires what it is asked to. */
	ORIGIN_FRAMEWORK, /* Keeps pools, caches and handles of its own. */
	ORIGIN_DRIVER,	  /* Likewise. */
	ORIGIN_RUNTIME,	  /* The CUDA runtime. */
	ORIGIN_SYSTEM, /* The C and C++ libraries, their headers, and a language's own modules. */
	ORIGIN_INTERPRETER, /* Its frames say nothing that those of Python or Julia do not. */
};

/* A framework's allocator, which takes device memory in bulk and hands it out in pieces. */
struct pool {
	const char *name;
	const char *objects; /* A pattern for the libraries that it lives in. */
	bool tells_of_tensors;
	const char *setting; /* What makes each piece a driver call. */
};

enum origin origin_of_object(const char *path);
enum origin origin_of_python(const char *file);

/* Names may be NULL. A wrapper only adapts a calling convention. */
enum origin origin_of_julia(const char *file, uint32_t line);
bool file_is_julia(const char *file);
bool function_is_julia_wrapper(const char *function);

/* For a place in one of the user's own binaries. Either name may be NULL. */
enum origin origin_of_code(const char *function, const char *file);

const struct pool *pool_of_object(const char *path);

/* The same pool, in a recording that has no tensors. */
const struct pool *pool_without_tensors(const struct pool *pool);

#endif
