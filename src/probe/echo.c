/* A library that calls PROBE_CALL and answers it too, so that tracing can be tried with no driver.
 */
#include "probe/probe.h"

#define NO_DEVICE 100

int cuInit(unsigned flags);

/* It fails, since a failure is recorded with its stack. Weak, so that the call is not inlined. */
__attribute__((weak)) int cuInit(unsigned flags)
{
	(void)flags;
	return NO_DEVICE;
}

int probe_echo(void)
{
	return cuInit(0) == NO_DEVICE;
}
