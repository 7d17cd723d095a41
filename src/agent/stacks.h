/*
 * The calling thread's stack, as a key. The first time a ring meets one, its definition is
 * published. The thread must have a ring; the key is 0 if that is full. All of these keep errno.
 */
#ifndef CULENS_AGENT_STACKS_H
#define CULENS_AGENT_STACKS_H

#include "base/x86_64.h"

/* Native and Python frames, from `start` outwards. */
uint64_t stacks_take(struct cpu_frame start);

/*
 * For the heap, where compilers and imports make millions of distinct stacks: further out, it has
 * no native frames but the user's, and none twice.
 */
uint64_t stacks_take_thinned(struct cpu_frame start);

/* Only the innermost native frames. */
uint64_t stacks_take_short(struct cpu_frame start);

/* Several times cheaper, and with no native frames where there are Python ones. */
uint64_t stacks_take_quickly(struct cpu_frame start);

/* The same, but with the innermost native frame, which tells a framework's call from the user's. */
uint64_t stacks_take_with_caller(struct cpu_frame start);

/*
 * For launches and copies: as stacks_take_quickly, but 0 on a thread of PyTorch's that is running
 * no Python. That is its backward pass, where no frame is the user's.
 */
uint64_t stacks_take_site(struct cpu_frame start);

/* The key of the binary that an address is in, which is published likewise; or 0. */
uint64_t stacks_define_object(const void *inside);

/* After a library has been unloaded: its addresses may come to hold other code. */
void stacks_forget_all(void);

#endif
