/*
 * What a program asks of its recorder, on a connection of its own. The answer is a line, "ok" or
 * "error", and then all until the connection is closed.
 */
#ifndef CULENS_FORMAT_QUESTION_H
#define CULENS_FORMAT_QUESTION_H

#include "format/record.h"

/* Bindings pass these, so they never change. */
enum question_flag {
	QUESTION_JSON = 1 << 0,
	QUESTION_NOTES = 1 << 1,
};

struct question {
	uint32_t flags, image;
	uint32_t has_mark;
	char since[RANGE_MAX_NAME + 1];
};

#endif
