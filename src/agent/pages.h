/* The agent's private memory. It goes past libc, where --host would take it for the program's. */
#ifndef CULENS_AGENT_PAGES_H
#define CULENS_AGENT_PAGES_H

#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Zeroed, and backed as it is touched; or NULL. */
static inline void *pages_take(size_t size)
{
	long address = syscall(SYS_mmap, 0L, size, (long)(PROT_READ | PROT_WRITE),
			       (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);

	return address == -1 ? NULL : (void *)address;
}

static inline void pages_return(void *address, size_t size)
{
	syscall(SYS_munmap, address, size);
}

#endif
