/*
 * What culens uses and glibc 2.17 lacks. The portable build puts this before every source file.
 * The kernel that it runs on may well have these, and callers cope where it does not.
 */
#ifndef CULENS_PACKAGING_OLD_GLIBC_H
#define CULENS_PACKAGING_OLD_GLIBC_H

/* Else macros take the place of the string functions, and cannot be passed a compound literal. */
#define __NO_STRING_INLINES

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define EM_CUDA 190
#define MADV_WIPEONFORK 18
#define MFD_CLOEXEC 1U
#define X86_64_MEMFD_CREATE 319

static inline int memfd_create(const char *name, unsigned flags)
{
	return (int)syscall(X86_64_MEMFD_CREATE, name, flags);
}

static inline void *reallocarray(void *array, size_t count, size_t size)
{
	size_t total;

	if (!__builtin_mul_overflow(count, size, &total))
		return realloc(array, total);
	errno = ENOMEM;
	return NULL;
}

#endif
