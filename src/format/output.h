/* The file that a recording goes to, and the space that is left for it. */
#ifndef CULENS_FORMAT_OUTPUT_H
#define CULENS_FORMAT_OUTPUT_H

#include <stdbool.h>

#include "base/error.h"
#include "base/text.h"

struct output {
	int fd;
	bool regular;
	char *path;
	char *old_path; /* Where the file that was in the way went, or NULL. */
	uint64_t size;
	uint64_t min_free;
	bool nameless; /* A successor that is not yet at its path. */
};

/* Call output_close even if this fails. */
int output_open(struct output *output, const char *path, uint64_t min_free, struct error *err);

/* Fails if `size` more bytes would leave too little room for others, or for a trailer. */
int output_check_space(const struct output *output, uint64_t size, struct error *err);

/* Writes all of the bytes or none, and empties them. */
int output_write(struct output *output, struct text *bytes, struct error *err);

/* An empty file beside it. Where the file system can, it has no name, and so leaves no litter. */
int output_open_successor(const struct output *output, struct output *successor, struct error *err);

/* Puts the successor in its place, in one step, so that the name always has a whole recording. */
int output_replace(struct output *output, struct output *successor, struct error *err);

/* Removes and closes a successor. It may be closed already. */
void output_discard(struct output *successor);

void output_withdraw(struct output *output);
void output_close(struct output *output);

#endif
