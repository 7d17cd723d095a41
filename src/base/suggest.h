/* Finds what a mistyped word was meant to be. */
#ifndef CULENS_BASE_SUGGEST_H
#define CULENS_BASE_SUGGEST_H

#include <stddef.h>

struct suggestion {
	const char *typed;
	size_t length;
	const char *best; /* NULL while nothing is close. */
	size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);

#endif
