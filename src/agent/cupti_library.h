/* Finding a CUPTI, and its functions. */
#ifndef CULENS_AGENT_CUPTI_LIBRARY_H
#define CULENS_AGENT_CUPTI_LIBRARY_H

#include <stdbool.h>

#include "agent/cupti_api.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define CUPTI_POINTER(name, parameters) int(*name) parameters;

/* Filled in by cupti_load. */
extern struct cupti {
	CUPTI_FUNCTIONS(CUPTI_POINTER)
	uint32_t version;
} cupti __attribute__((visibility("hidden")));

/*
 * Takes the one that the process has, or else loads one. Only once cuInit has succeeded, since
 * CUPTI can crash without a driver. If there is none, a note says what to install.
 */
bool cupti_load(void);

#endif
