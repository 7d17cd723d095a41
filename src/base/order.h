/* For the functions that qsort takes. */
#ifndef CULENS_BASE_ORDER_H
#define CULENS_BASE_ORDER_H

#include <stddef.h>

/* -1, 0 or 1, as `a` is less than `b`, equal to it or greater. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline int order_first_of(const int *orders, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (orders[i])
			return orders[i];
	return 0;
}

#endif
