#include "model/incidents/sequel.h"

void sequels_begin(struct sequels *sequels, struct incident *incident, uint32_t tid)
{
	for (size_t i = sequels->open.count; i--;)
		if (sequels->open.items[i] == incident)
			list_remove(&sequels->open, i);
	*list_push(&sequels->open) = incident;
	*sequel_of(incident) = (struct sequel){tid, 0};
}

void sequels_count_job(struct sequels *sequels, uint32_t tid)
{
	for (size_t i = sequels->open.count; i--;) {
		struct sequel *sequel = sequel_of(sequels->open.items[i]);

		if (sequel->tid == tid && ++sequel->jobs == SEQUEL_JOBS)
			list_remove(&sequels->open, i);
	}
}

struct incident *sequels_next(const struct sequels *sequels, uint32_t tid, size_t *index)
{
	while (*index < sequels->open.count) {
		struct incident *incident = sequels->open.items[sequels->open.count - ++*index];

		if (sequel_of(incident)->tid == tid)
			return incident;
	}
	return NULL;
}
