/* The places in which a CUPTI may lie, in order. `culens doctor` shares this with the agent. */
#ifndef CULENS_AGENT_CUPTI_SEARCH_H
#define CULENS_AGENT_CUPTI_SEARCH_H

#include <stdbool.h>
#include <stddef.h>

/* Names the file, in place of a search. */
#define CUPTI_VARIABLE "CULENS_CUPTI"
#define CUPTI_OLDEST_MAJOR 12

struct cupti_search {
	bool (*load)(const char *path); /* Returns whether that one will do. */
	int newest;			/* The driver's major version. */
	const char *runtime, *stand_in; /* Paths of loaded libraries, or NULL. */
	struct cupti_home {		/* Folders of Python's packages. */
		const char *path;
		size_t length;
	} packages[4];
	size_t count;
};

/* Returns whether one was loaded. */
bool cupti_search(const struct cupti_search *search);

#endif
