/* What many recordings say, with each distinct line once. A zeroed struct is empty. */
#ifndef CULENS_VIEWS_DIGEST_H
#define CULENS_VIEWS_DIGEST_H

#include "base/text.h"
#include "model/recording.h"

/* More recordings than this are summed up, and not shown one by one. */
#define DIGEST_FROM 4

struct digest {
	LIST(struct digest_line *) lines;
	struct map by_hash;
	struct text draft; /* Write whole lines here, fit for a terminal, and then take them. */
};

/* The lines are about that process; or with NULL, about the whole recording. */
void digest_take(struct digest *digest, const struct recording *recording,
		 const struct process *process);

/* The first few, each after whom it is about, of so many recordings. Leaves it empty. */
void digest_finish(struct digest *digest, struct text *out, const char *heading, const char *prefix,
		   size_t recordings);

/* The problems and the notices of them all. */
void digest_of_notices(struct text *out, const char *prefix, const struct recording *recordings,
		       size_t count);

/* Cuts what follows `start` to its first few lines, and one that counts the rest. */
void digest_cut_short(struct text *out, size_t start, const char *prefix);

#endif
