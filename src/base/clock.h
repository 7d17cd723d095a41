#ifndef CULENS_BASE_CLOCK_H
#define CULENS_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#include "base/macros.h"

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline struct timespec clock_span(int64_t ns)
{
	return (struct timespec){.tv_sec = ns / SECOND, .tv_nsec = ns % SECOND};
}

static inline void clock_sleep(int64_t ns)
{
	struct timespec span = clock_span(ns);

	nanosleep(&span, NULL);
}

#endif
