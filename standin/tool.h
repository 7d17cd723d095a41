/* What the stand-in driver tells the stand-in CUPTI. */
#ifndef CULENS_STANDIN_TOOL_H
#define CULENS_STANDIN_TOOL_H

#include "format/record.h"

struct tool_work {
	enum work_kind kind;
	const char *name;
	uint32_t blocks, threads;
	uint64_t bytes;
	enum memory_kind from, to;
	int device;
	const void *stream, *graph;
	bool continues; /* The call that gave the work before it also gave this. */
};

struct tool {
	void (*submit)(const struct tool_work *work);
	void (*wait)(void); /* Until all of it is done. */
};

/* Or NULL. */
extern __attribute__((visibility("default"))) const struct tool *_Atomic stand_in_tool;

#endif
