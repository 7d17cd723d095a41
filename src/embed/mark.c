#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "embed/agent.h"
#include "include/culens.h"

/* It runs before the destructors of the static objects that were made before the first mark. */
static void bid_farewell_at_exit(void)
{
	atexit(culens_agent_farewell);
}

int culens_mark(const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved = errno;

	if (!name)
		return -EINVAL;
	if (!culens_agent_mark)
		return 0;
	pthread_once(&once, bid_farewell_at_exit);
	culens_agent_mark(name);
	errno = saved;
	return culens_agent_folder() != NULL;
}
