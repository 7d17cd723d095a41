/*
 * The calling thread's stack, as a key. The first time a ring meets one, its definition is
 * published. The thread must have a ring; the key is 0 if that is full. All of these keep errno.
 */
#ifndef CULENS_AGENT_STACKS_H
#define CULENS_AGENT_STACKS_H

#include "base/x86_64.h"

/* Native and Python frames, from the caller that the link leads to, outwards. */
uint64_t stacks_take(const struct cpu_link *link);

/*
 * For the heap, where compilers and imports make millions of distinct stacks: further out, it has
 * no native frames but the user's, and none twice.
 */
uint64_t stacks_take_thinned(const struct cpu_link *link);

/* Only the innermost native frames. */
uint64_t stacks_take_short(const struct cpu_link *link);

/* Several times cheaper, and with no native frames where there are Python ones. */
uint64_t stacks_take_quickly(const struct cpu_link *link);

/* The same, but with the innermost native frame, which tells a framework's call from the user's. */
uint64_t stacks_take_with_caller(const struct cpu_link *link);

/*
 * For launches and copies: as stacks_take_quickly, but 0 on a thread of PyTorch's that is running
 * no Python. That is its backward pass, where no frame is the user's.
 */
uint64_t stacks_take_site(const struct cpu_link *link);

/* The key of the binary that an address is in, which is published likewise; or 0. */
uint64_t stacks_define_object(const void *inside);

/* After a library has been unloaded: its addresses may come to hold other code. */
void stacks_forget_all(void);

#endif
