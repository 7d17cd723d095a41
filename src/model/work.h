/*
 * What one of cuDNN's backend operations computes, or a graph of them. Engines and plans share
 * their graph's, so it outlasts the descriptors that it was made from.
 */
#ifndef CULENS_MODEL_WORK_H
#define CULENS_MODEL_WORK_H

#include "model/settings.h"

#define WORK_OPERATIONS 8

/* A tensor that is in memory. */
struct operand {
	struct label name;
	struct shape shape;
	int64_t uid;
	bool is_input, is_output;
	bool is_added_to; /* Its operation has a beta. */
};

struct work {
	uint32_t references;
	uint64_t identity; /* The same for graphs that were built alike. */
	double beta;	   /* Of an operation that has one. */
	uint32_t operation_count, operand_count;
	struct label operations[WORK_OPERATIONS]; /* The first ones. */
	struct operand *operands;
};

/* Each of these makes *work if it is NULL, and leaves any other holder's as it was. */
void work_add_operation(struct work **work, struct label name);
void work_add_operand(struct work **work, const char *attribute, const struct shape *shape,
		      int64_t uid);
void work_set_beta(struct work **work, double beta);
void work_merge(struct work **work, const struct work *operation, uint64_t identity);

/* Lets go of *work, and holds `other` instead. Either may be NULL. */
void work_share(struct work **work, struct work *other);

#endif
