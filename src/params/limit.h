/* How many bytes of parameters a kernel may have, and why. */
#ifndef CULENS_PARAMS_LIMIT_H
#define CULENS_PARAMS_LIMIT_H

#include "base/text.h"
#include "params/catalog.h"

#define LIMIT_LARGE 32764
/* Where that does not apply, ptxas allows the first, and CUDA C++'s front end the second. */
#define LIMIT_PTXAS 4352
#define LIMIT_FRONT_END 4096

/* What the large limit needs. */
#define LARGE_SINCE_SM 70
#define LARGE_SINCE_PTX 81
#define LARGE_SINCE_TOOLKIT 121

struct limit {
	uint32_t bytes;
	/* What is held against it: the size, unless a parameter is aligned to more than 16 bytes.
	 */
	uint64_t counted;
	bool old_sm, old_ptx, old_toolkit; /* Each keeps it below LIMIT_LARGE. */
	bool is_stated, is_assumed;	   /* It was given; or nothing is known of the target. */
	bool is_budget;			   /* It is the user's own. */
};

struct limit limit_of(const struct signature *kernel);

static inline bool limit_is_exceeded(const struct limit *limit)
{
	return limit->counted > limit->bytes;
}

/* Whether it is one of those that a newer target lifts. */
static inline bool limit_is_small(const struct limit *limit)
{
	return !limit->is_budget &&
	       (limit->bytes == LIMIT_PTXAS || limit->bytes == LIMIT_FRONT_END);
}

/* A few words: "PTX 8.0 is older than 8.1". */
void limit_reason(struct text *out, const struct signature *kernel, const struct limit *limit);

/*
 * Gives parameters of known alignment the offsets that they have in a cubin for `sm`; with 0,
 * those that the limit is held against. Returns the end of the last.
 */
uint64_t params_place(struct layout_field *params, uint32_t count, uint16_t sm);

/* "8.1" for 81. */
void target_version(struct text *out, unsigned version);

/* The same as a member of an object that is open; nothing for 0. */
void target_version_json(struct text *out, const char *key, unsigned version);

/* "sm_90a", or "compute_90a" for PTX. Nothing where it is not known. */
void target_name(struct text *out, const struct signature *kernel);

/* From "sm_90a", "compute_90" or "90", in any letter case. Sets sm and variant alone. */
bool target_parse(const char *name, size_t length, struct target *target);

#endif
