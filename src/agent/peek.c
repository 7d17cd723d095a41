#include "agent/peek.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/x86_64.h"

#define KERNEL_SIGSET_SIZE 8
#define KNOWN_PAGES 4
#define CALLERS_FRAMES (32 * KIB)
#define NO_SUCH_OPERATION (-1)

/*
 * The kernel copies the signal set in before it checks the operation, so the error tells whether
 * it could, and nothing changes. Sandboxes that forbid process_vm_readv allow this call.
 */
static bool page_is_readable(uintptr_t page)
{
	int error = errno;
	bool readable;

	if (!page)
		return false;
	syscall(SYS_rt_sigprocmask, NO_SUCH_OPERATION, page, NULL, KERNEL_SIGSET_SIZE);
	readable = errno == EINVAL;
	errno = error;
	return readable;
}

bool peek_is_readable(const void *address, size_t size)
{
	uintptr_t start = (uintptr_t)address;

	if (start + size < start)
		return false;
	for (uintptr_t page = start - start % CPU_PAGE; size && page < start + size;
	     page += CPU_PAGE)
		if (!page_is_readable(page))
			return false;
	return true;
}

bool peek_is_on_host(const void *address, size_t size)
{
	/* Pages just above the stack pointer, which stay for as long as the thread runs below. */
	static _Thread_local uintptr_t known[KNOWN_PAGES]
		__attribute__((tls_model("initial-exec")));
	uintptr_t start = (uintptr_t)address, page = start / CPU_PAGE;
	uintptr_t *slot = &known[page % KNOWN_PAGES];
	bool on_stack = start - (uintptr_t)__builtin_frame_address(0) < CALLERS_FRAMES;

	if (on_stack && *slot == page && (start + size - 1) / CPU_PAGE == page)
		return true;
	if (!peek_is_readable(address, size))
		return false;
	if (on_stack)
		*slot = page;
	return true;
}

size_t peek_string_length(const char *string, size_t limit)
{
	size_t length = 0;

	while (length < limit) {
		const char *at = string + length;
		size_t span = LEAST(CPU_PAGE - (uintptr_t)at % CPU_PAGE, limit - length), found;

		if (!peek_is_readable(at, span))
			return SIZE_MAX;
		found = strnlen(at, span);
		length += found;
		if (found < span)
			break;
	}
	return length;
}
