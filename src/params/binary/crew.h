/* Threads that unpack and read pieces of device code, in bounded memory. */
#ifndef CULENS_PARAMS_CREW_H
#define CULENS_PARAMS_CREW_H

#include "params/binary/fatbin.h"
#include "params/binary/read.h"

/* A cubin or PTX: an entry of a fatbin, or else a file described as one. */
struct piece {
	struct fatbin_entry entry; /* Reading makes its target exact. */
	bool is_in_fatbin;
	const char *origin;
	uint64_t position; /* For progress. */

	/* What came of it. All that it points to is the crew's, until crew_finish. */
	struct catalog found;
	int rc;
	const char *cause;
	const char *types_fault; /* A whole message on its debug information; or NULL. */
};

/* `total` is for progress. The options are borrowed until the end. */
struct crew *crew_start(const struct read_options *options, uint64_t total);

/* Fails if it left pieces unread. Each of the others has its own result. */
int crew_read(struct crew *crew, struct piece *pieces, size_t count, struct error *err);

/* Frees the crew, and hands what it allocated for the pieces to the arena. */
void crew_finish(struct crew *crew, struct arena *arena);

static inline bool target_is_wanted(const struct read_options *options, const struct target *target)
{
	const struct target *arch = &options->arch;

	return !arch->sm ||
	       (arch->sm == target->sm && (!arch->variant || arch->variant == target->variant));
}

/* Then code without debug information is not even unpacked. */
static inline bool wants_only_types(const struct read_options *options)
{
	return options->type || options->typed_only;
}

#endif
