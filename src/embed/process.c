#include "embed/process.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

struct process *this_process;

void *process_map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_WIPEONFORK);
	/* MAP_POPULATE is only a hint. */
	return memset(memory, 0, size);
}

/* Not every kernel wipes on fork, and not every fork runs the handlers, so both are used. */
static void forget_parent(void)
{
	memset(this_process, 0, sizeof(*this_process));
}

static void map_process(void)
{
	this_process = process_map(sizeof(*this_process));
	if (this_process && pthread_atfork(NULL, NULL, forget_parent)) {
		munmap(this_process, sizeof(*this_process));
		this_process = NULL;
	}
}

int process_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	static _Atomic uint64_t identities; /* A child inherits this, and counts on from it. */
	uint64_t none = 0;

	pthread_once(&once, map_process);
	if (!this_process)
		return -ENOMEM;
	atomic_compare_exchange_strong(&this_process->identity, &none, ++identities);
	return 0;
}
