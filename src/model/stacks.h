/* The stacks that a recording defines. A zeroed struct has none. */
#ifndef CULENS_MODEL_STACKS_H
#define CULENS_MODEL_STACKS_H

#include "base/map.h"
#include "format/record.h"
#include "model/origin.h"

struct object_file {
	char *path;
	const char *name; /* The path's last part. */
	enum origin origin;
	const struct pool *pool; /* The one that it keeps, or NULL. */
};

struct place {
	char *function, *file; /* Either may be NULL. */
	uint32_t line;
	enum origin origin;
	bool julia;
	uint64_t function_hash, hash; /* Of function and file; and of those and the line. */
};

/* Places can come long after their frame does. */
struct frame {
	bool native;
	const struct object_file *object; /* NULL for Python, and for code made at run time. */
	uint64_t offset;		  /* 0 for a top-level statement of Julia's. */
	uint64_t last_stack;		  /* The key of the latest that has it. */
	size_t place_count;
	struct place *places;
};

/* Its own frames, innermost first; then the `shared` outermost ones of its base. */
struct stack {
	const struct stack *base;
	uint64_t key;
	uint64_t shape; /* The same for stacks that differ only in how they recurse. */
	uint32_t count, shared;
	bool has_python;
	const struct frame *frames[];
};

/* Who did something: a function's name, and the stack if there is one. */
struct actor {
	const char *call;
	const struct stack *stack;
};

struct stacks {
	struct map objects, frames, stacks;
	struct map scripts; /* By the hash of a Python file's name: its frames and its label. */
};

void stacks_define(struct stacks *stacks, const struct record *definition);

/* NULL for 0, and where the definition was lost. */
static inline const struct stack *stacks_find(const struct stacks *stacks, uint64_t key)
{
	return map_get(&stacks->stacks, key, 0);
}

/* Innermost first, and up to `limit`. Returns how many. The stack may be NULL. */
size_t stack_frames(const struct stack *stack, const struct frame **frames, size_t limit);

/* The pool that a driver call with this stack got memory for, or NULL. Needs no places. */
const struct pool *stack_pool(const struct stack *stack);

/* Whether one of its innermost frames is in an object whose name starts like that. */
bool stack_enters(const struct stack *stack, const char *name);

void stacks_free(struct stacks *stacks);

#endif
