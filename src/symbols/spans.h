/* Finds the innermost of many ranges that holds a number. A zeroed list is empty. */
#ifndef CULENS_SYMBOLS_SPANS_H
#define CULENS_SYMBOLS_SPANS_H

#include <stdint.h>

#include "base/memory.h"

struct span {
	uint64_t start, end;
	uint32_t value;
	uint32_t rank;	/* Of spans with the same bounds, the highest is found. */
	uint32_t outer; /* One past the nearest earlier span that ends later; or 0. */
};

typedef LIST(struct span) span_list;

void spans_add(span_list *spans, uint64_t start, uint64_t end, uint32_t value, uint32_t rank);

/* Must come between the last spans_add and the first spans_find. */
void spans_sort(span_list *spans);
const struct span *spans_find(const span_list *spans, uint64_t number);

#endif
