/*
 * Gives the writer its carries, and from the first one on keeps settling the failures. See
 * format/writer.h and model/carry/carry.h.
 */
#ifndef CULENS_CLI_TRIMMER_H
#define CULENS_CLI_TRIMMER_H

#include "cli/pace.h"
#include "format/merge.h"
#include "format/standing.h"
#include "format/writer.h"
#include "model/model.h"

/* With its first three fields it is ready. */
struct trimmer {
	struct writer *writer;
	struct model *model;	   /* It has holdings. */
	const struct merge *ahead; /* What the writer has had and the model not; or NULL. */
	struct standing standing;
	bool has_begun;
	struct pace pace;
	struct map settled; /* By image. */
};

/* In the place of the model's own sink. */
struct event_sink trimmer_sink(struct trimmer *trimmer);

/* Adds a carry to the writer, between any two events. */
void trimmer_carry(struct trimmer *trimmer);

/* After a mark with nothing pending. It settles at most once a second. */
void trimmer_tend(struct trimmer *trimmer);

/* After the model is finished. */
void trimmer_finish(struct trimmer *trimmer);
void trimmer_free(struct trimmer *trimmer);

#endif
