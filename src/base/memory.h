/*
 * Allocation that does not fail: out of memory, culens says so and aborts. A traced program runs
 * on, and its recording stays readable. Not for the agent.
 */
#ifndef CULENS_BASE_MEMORY_H
#define CULENS_BASE_MEMORY_H

#include <stddef.h>
#include <string.h>

void *memory_check(void *allocated) __attribute__((returns_nonnull));
void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_copy(const void *from, size_t size) __attribute__((returns_nonnull));
char *memory_string(const char *from, size_t length) __attribute__((returns_nonnull));

/* Gives an array room for `needed` elements, and may move it. */
void *memory_grow(void *array, size_t *capacity, size_t needed, size_t size)
	__attribute__((returns_nonnull));

#define LIST(type)                                                                                 \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

/* The address of a new, uninitialised last element. */
#define list_push(list)                                                                            \
	((list)->count == (list)->capacity                                                         \
		 ? (void)((list)->items =                                                          \
				  memory_grow((list)->items, &(list)->capacity, (list)->count + 1, \
					      sizeof(__typeof__(*(list)->items))))                 \
		 : (void)0,                                                                        \
	 &(list)->items[(list)->count++])

/* Keeps the order of the others. */
#define list_remove(list, index)                                                                   \
	memmove((list)->items + (index), (list)->items + (index) + 1,                              \
		(--(list)->count - (index)) * sizeof(__typeof__(*(list)->items)))

#endif
