#ifndef CULENS_BASE_CLOCK_H
#define CULENS_BASE_CLOCK_H

#include <errno.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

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

/*
 * For the whole time, however many signals come, so that pauses can be added up. Unlike libc's
 * sleeps, it is not a cancellation point.
 */
static inline void clock_sleep(int64_t ns)
{
	struct timespec end = clock_span(clock_ns(CLOCK_MONOTONIC) + ns);

	while (syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) &&
	       errno == EINTR)
		continue;
}

#endif
