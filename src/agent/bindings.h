/*
 * A binding ties a stub, which the program calls, to a real function. Each function has one for
 * its export. A second library that defines the same function gets a spare one.
 */
#ifndef CULENS_AGENT_BINDINGS_H
#define CULENS_AGENT_BINDINGS_H

#include "format/channel.h"

#define API_ROW(row, name, shape) API_##name = (row),
enum api_row {
	API_FUNCTIONS(API_ROW)
};

#define SPARE_BINDINGS 1400
#define BINDING_SIZE 40
#define SIMPLE_MAX_OUTPUTS 2
#define LAUNCH_WORDS 11

enum path {
	PATH_UNCHOSEN,
	PATH_GENERAL,
	PATH_COUNTED,
	PATH_SIMPLE, /* Recorded, with nothing to follow but a few scalar outputs. */
	PATH_LAUNCH, /* LAUNCH_WORDS integers, with nothing to follow but a kernel's parameters. */
};

/* Storing the path publishes the fields after it. */
struct binding {
	void *_Atomic real;
	uint16_t function;
	_Atomic uint8_t path;
	uint8_t followed_count;
	uint8_t launched_word; /* From 1; 0 if no argument is a kernel to launch. */
	int32_t usual_result;  /* The result at which a counted call is only counted. */
	struct followed {
		uint32_t member;
		uint16_t size;
		uint16_t word;
	} followed[SIMPLE_MAX_OUTPUTS];
	uint8_t words;
	_Atomic bool absent; /* The agent has wanted it for itself, and the driver lacks it. */
};

static_assert(sizeof(struct binding) == BINDING_SIZE, "the stubs compute with it");

extern struct binding bindings[API_FUNCTION_COUNT + SPARE_BINDINGS];

/* False in a process that has never touched CUDA, nor taken a stack. */
extern _Atomic bool bindings_in_use;

static inline bool binding_is_spare(const struct binding *binding)
{
	return binding >= bindings + API_FUNCTION_COUNT;
}

/* The first row whose name is not before `name`. */
uint32_t function_lower_bound(const char *name);

/* The row of that exact name, or -1. */
int function_find(const char *name);

/* Finds the real function if need be. NULL if no loaded library defines it. */
void *binding_resolve(struct binding *binding);
void binding_choose_path(struct binding *binding);

/* What to hand the program in place of `real`. */
void *binding_stub_for(uint32_t function, void *real);

/* Unbinds functions whose library has gone: it may come back at another address. */
void bindings_forget_unloaded(void);

#endif
