/* What belongs to one process, and must not be believed in its child. */
#ifndef CULENS_EMBED_PROCESS_H
#define CULENS_EMBED_PROCESS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* All zero again after a fork: unlocked, detached, and with no callback in flight. */
struct process {
	_Atomic uint64_t identity; /* Differs from every ancestor's. */
	pthread_mutex_t lock;	   /* For attaching and detaching. */
	struct culens_log *attached;
	_Atomic uint32_t gate; /* See log_cudnn.c. */
};

/* Never freed. NULL until process_init has succeeded. */
extern struct process *this_process;

int process_init(void);

/* Zeroed and resident memory that a child does not share, so a write to it never has to copy. */
void *process_map(size_t size);

#endif
