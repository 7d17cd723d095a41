/* Copies what a call's pointers lead to, as the tables direct, once the call has returned. */
#ifndef CULENS_AGENT_CAPTURE_H
#define CULENS_AGENT_CAPTURE_H

#include "format/record.h"

/*
 * Before an acquisition. Its output may lie in one of its input arrays, as when graph nodes are
 * chained through one variable; this saves the element that the call will overwrite.
 */
void capture_before(const struct api_function *function, const uint64_t *words);

/*
 * Fills the payload and length of a record that has its result, and room for RECORD_MAX_SIZE, of
 * which a word stays free. Returns the handle of a kernel that it met and that kernels_find does
 * not know, or 0.
 */
uint64_t capture_call(struct record *record, const struct api_function *function,
		      const uint64_t *words);

#endif
