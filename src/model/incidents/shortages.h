/* The detail of an INCIDENT_OUT_OF_MEMORY. */
#ifndef CULENS_MODEL_INCIDENTS_SHORTAGES_H
#define CULENS_MODEL_INCIDENTS_SHORTAGES_H

#include "model/incidents/sequel.h"
#include "model/incidents/watcher.h"

/* No machine has this much: a size like it is a negative number. */
#define NEGATIVE_SIZE (1ULL << 63)

/* What a site held. Of a library's handles, the bytes that go with them. */
struct stake {
	const struct site *site;
	struct amount amount;
};

/* About the latest failure, which a program may have died of; but see incident_tell_of. */
struct shortage {
	struct sequel sequel;
	uint64_t ns;
	enum kind kind;
	uint64_t asked;	   /* 0 where the call has no size. */
	uint64_t gathered; /* Pages that its pool had just got for the same request. They count as
			      free. */
	const struct pool *pool;
	const struct account *account; /* Or NULL. */

	uint64_t available, total; /* The total is 0 for the host, and where it is not known. */
	bool has_available, is_estimate;
	struct breakdown parts;
	uint64_t modules;
	LIST(struct stake) stakes;

	const struct incident *tried_again; /* Its pool did at once, and failed there too. */
	struct actor next;		    /* Where the thread next got memory, if it did. */
	uint64_t next_bytes;
};

#endif
