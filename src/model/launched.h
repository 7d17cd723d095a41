/* The kernels that were launched in one recording or several. It needs no GPU times. */
#ifndef CULENS_MODEL_LAUNCHED_H
#define CULENS_MODEL_LAUNCHED_H

#include "model/model.h"

/* All that have one symbol. */
struct launched_kernel {
	struct kernel *kernel;	   /* The first that has a layout, if any has. */
	const struct model *model; /* That defines it. */
	bool has_variants;	   /* Another has other parameters. */
	uint64_t launches;	   /* That succeeded, into a capture too; or 0. */
	struct actor first;
};

struct launched {
	LIST(struct launched_kernel *) list;
	uint64_t unnamed; /* Launches of kernels that the driver gave no name. */
	uint64_t replays; /* Of graphs, whose kernels only GPU times can count. */
	struct map by_symbol;

	/* Of the recording that is being read. */
	const struct model *model;
	struct meanings *meanings;
	struct map by_handle; /* And by image. */
};

struct launched *launched_create(void);

/* The sink takes a recording's events after the model, which must outlive what is found. */
struct event_sink launched_begin(struct launched *launched, const struct model *model);

/* Or NULL. */
const struct launched_kernel *launched_find(const struct launched *launched, const char *symbol);
void launched_destroy(struct launched *launched);

#endif
