/*
 * A run of bytes in a file or in memory. A file is never mapped, since touching a mapping of one
 * that has since been cut short raises SIGBUS. Messages give the cause, and not the file's name.
 */
#ifndef CULENS_PARAMS_INPUT_H
#define CULENS_PARAMS_INPUT_H

#include <stdbool.h>

#include "base/error.h"
#include "base/text.h"

/* The most that is held in memory as one: a pipe, a cubin, PTX, or an archive's member. */
#define INPUT_MAX_HELD (1024 * MIB)

struct input {
	const char *bytes; /* NULL for a file. */
	int fd;
	uint64_t start, size;
};

static inline bool input_has(const struct input *input, uint64_t offset, uint64_t size)
{
	return offset <= input->size && size <= input->size - offset;
}

/* The part must lie inside it. */
static inline struct input input_part(const struct input *input, uint64_t offset, uint64_t size)
{
	return (struct input){input->bytes, input->fd, input->start + offset, size};
}

/* Borrows the descriptor. A pipe is read to its end, into `held`. */
int input_from_descriptor(int fd, struct text *held, struct input *out, struct error *err);

int input_read(const struct input *input, uint64_t offset, void *to, size_t size,
	       struct error *err);

/* Finds all its bytes, which are copied into `buffer` unless they are in memory already. */
int input_view(const struct input *input, struct text *buffer, const char **out, struct error *err);

#endif
