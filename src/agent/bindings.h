/*
 * A binding ties a stub, which the program calls, to a real function. Each function has one for
 * its export. Those of cuDNN and cuBLAS also have one for each symbol version, so that the loader
 * tells major versions apart. Any other library that defines the same function gets a spare one.
 */
#ifndef CULENS_AGENT_BINDINGS_H
#define CULENS_AGENT_BINDINGS_H

#include "format/channel.h"

#define API_ROW(row, name, shape) API_##name = (row),
enum api_row {
	API_FUNCTIONS(API_ROW)
};

enum api_library_row {
	API_LIBRARIES LIBRARIES
};

/* Only the stand-ins for the driver and for CUPTI export this. */
#define STAND_IN_MARKER "culens_stand_in"

#define EXPORTED_BINDINGS (API_FUNCTION_COUNT + API_VERSIONED_COUNT)
#define SPARE_BINDINGS 2600
#define BINDINGS (EXPORTED_BINDINGS + SPARE_BINDINGS)
#define BINDING_SIZE 48
#define SIMPLE_MAX_OUTPUTS 2
#define MAX_FOLLOWED 4

enum path {
	PATH_UNCHOSEN,
	PATH_GENERAL,
	PATH_COUNTED,
	PATH_SIMPLE, /* Recorded, with nothing to follow but a few scalar outputs. */
	PATH_SITED,  /* Likewise, with a cheap stack. */
	PATH_QUEUES, /* Likewise, with a site. */
	PATH_SETTER, /* Recorded, with nothing to follow but short input arrays of one length. */
	PATH_LAUNCH, /* cuLaunchKernel's. Only its own entry has the shortcut. */
	PATH_CONFIGURED_LAUNCH,
	PATH_SCALED, /* Wide, with nothing to follow but cuDNN's alphas and betas. */
	PATH_CREATE, /* These three are counted for a fleeting descriptor, and else recorded. */
	PATH_DESTROY,
	PATH_FINALIZE,
	PATH_CHANGED, /* The general path, for a function that an option changes. */
	PATH_PASSED,  /* Neither recorded nor counted. */
	PATHS
};

/* Storing the path publishes what the shortcuts read, which comes first. */
struct binding {
	void *_Atomic target; /* The real function, or what that only forwards to. */
	uint16_t function;
	_Atomic uint8_t path;
	uint8_t followed_count;
	uint8_t launched_word; /* From 1; 0 if no argument is a kernel to launch. */
	uint8_t length_word;   /* Of a setter, likewise. */
	uint8_t selector_word; /* Likewise: the sizes are then in element_sizes. */
	bool is_sited;
	int32_t usual_result; /* The result at which a counted call is only counted. */
	struct followed {
		uint16_t member;
		uint8_t size;
		uint8_t word;
	} followed[MAX_FOLLOWED];
	uint8_t words, float_words, stack_words;
	_Atomic bool absent; /* The agent has wanted it for itself, and the driver lacks it. */
	void *_Atomic real;
};

static_assert(sizeof(struct binding) == BINDING_SIZE, "the stubs compute with it");

extern struct binding bindings[BINDINGS];

/* False in a process that has never touched CUDA, nor taken a stack. */
extern _Atomic bool bindings_in_use;

static inline bool binding_is_spare(const struct binding *binding)
{
	return binding >= bindings + EXPORTED_BINDINGS;
}

/* A library's export without a version: only its caller tells which copy is meant. */
static inline bool binding_goes_by_caller(const struct binding *binding)
{
	return binding < bindings + API_FUNCTION_COUNT &&
	       api_builtin.functions[binding->function].library != LIBRARY_DRIVER;
}

/* The first row whose name is not before `name`. */
uint32_t function_lower_bound(const char *name);

/* The row of that exact name, or -1. */
int function_find(const char *name);

/* Finds the real function if need be. NULL if no loaded library defines it. */
void *binding_resolve(struct binding *binding);
void binding_choose_path(struct binding *binding);

/* Has the next call of each of a library's functions choose its path again. */
void bindings_unchoose(enum api_library_row library);

/* NULL if there are no more. */
struct binding *binding_for(uint32_t function, void *real);

/* The one for the copy of the library that the code at `caller` would have reached. */
struct binding *binding_for_caller(struct binding *binding, const void *caller);

/* The code at `caller` has looked a function up. That may be a shim, which will forward to it. */
void binding_see_lookup(uint32_t function, const void *caller, void *found);

/* What to hand the program in place of `real`. */
void *binding_stub_for(uint32_t function, void *real);

/* Unbinds functions whose library has gone: it may come back at another address. */
void bindings_forget_unloaded(void);

#endif
