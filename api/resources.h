/*
 * What each call does to the things that a program holds. Unlike the tables, these rows are not in
 * a recording: they name functions and arguments, so the newest rows apply to the oldest file.
 */
#ifndef CULENS_API_RESOURCES_H
#define CULENS_API_RESOURCES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api/generated/kinds.h"

enum kind_place {
	PLACE_NONE, /* A handle, which has no size. */
	PLACE_DEVICE,
	PLACE_HOST,
};

enum kind_flag {
	KIND_IS_IN_CONTEXT = 1 << 0, /* It goes when its context does. */
	KIND_IS_COUNTED = 1 << 1,    /* Acquired again, it needs one more release. */
	KIND_IS_ADDRESS = 1 << 2,    /* Its value is where its bytes start. */
	KIND_IS_CODE = 1 << 3,	     /* Runtimes load these by themselves, as they need them. */
	KIND_IS_PART = 1 << 4,	     /* Of another resource, which is the one to report. */
	KIND_IS_CHARGED = 1 << 5,    /* With the memory that is allocated inside its creation. */
};

struct api_kind_row {
	const char *name; /* As in JSON. */
	const char *one, *many;
	const char *release; /* What to call, as advice. */
	const char *handles; /* A glob for the short names of the types that its values have. */
	enum kind space; /* The first of the kinds whose values are distinct from each other's. */
	enum kind_place place;
	uint32_t flags;
};

enum api_action {
	ACTION_ACQUIRE,
	ACTION_RELEASE,
	ACTION_MAP,
	ACTION_UNMAP,
	ACTION_CREATE_CONTEXT,
	ACTION_DESTROY_CONTEXT,
	ACTION_SET_CONTEXT,
	ACTION_PUSH_CONTEXT,
	ACTION_POP_CONTEXT,
	ACTION_RETAIN_PRIMARY,
	ACTION_RELEASE_PRIMARY,
	ACTION_RESET_PRIMARY,
	ACTION_BEGIN_CAPTURE,
	ACTION_END_CAPTURE,
	ACTION_RECORD_EVENT,
	ACTION_WAIT_EVENT,
	ACTION_ADD_ALLOCATION,
	ACTION_ADD_FREE,
	ACTION_INSTANTIATE,
	ACTION_LAUNCH_GRAPH,
	ACTION_FORGET_GRAPH,
	ACTION_ADD_NODE,  /* To its owner; with a value, all the nodes of that graph. */
	ACTION_EDIT_NODE, /* Of its owner; with none, of any graph that is not executable. */
	ACTION_COMPLETE,
	ACTION_AWAIT_STREAM,
	ACTION_AWAIT_EVENT,
	ACTION_AWAIT_CONTEXT,
	/* From here on, what a call does to the contents of memory. */
	ACTION_SEARCH,
	ACTION_EXECUTE,
	ACTION_READ,
	ACTION_WRITE,
	ACTION_MAY_WRITE,
};

/* docs/api-tables.md says what each means. */
enum api_operand {
	OPERAND_VALUE,
	OPERAND_BYTES,
	OPERAND_ROWS,
	OPERAND_SHAPE,
	OPERAND_LEVELS,
	OPERAND_LOCATION,
	OPERAND_DEVICE,
	OPERAND_STREAM,
	OPERAND_OWNER,
	OPERAND_SORT,
	OPERAND_UNIT,
	OPERAND_PITCH,
	OPERAND_FACTOR,
	OPERANDS,
};

/* Sorted by function. One that has several rows does them in order. */
struct api_effect {
	const char *function;
	enum api_action action;
	uint64_t kinds; /* A bit for the kind that it acquires, or for each that it can release. */
	const char *operands[OPERANDS]; /* An argument, then fields, with dots between; or NULL. */
};

extern const struct api_kind_row api_kinds[KINDS];
extern const struct api_effect api_effects[];
extern const size_t api_effect_count;

#endif
