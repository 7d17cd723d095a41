/* The first words among a job's arguments, or its kernel's parameters, that may be addresses. */
#ifndef CULENS_MODEL_INCIDENTS_POINTERS_H
#define CULENS_MODEL_INCIDENTS_POINTERS_H

#include "base/hash.h"
#include "model/incidents/watcher.h"

#define POINTERS_MAX 16
#define POINTERS_MAX_WORDS 64

struct pointers {
	uint64_t items[POINTERS_MAX];
	uint32_t count;
	uint64_t hash;
};

static inline void pointers_add(struct pointers *pointers, const void *words, size_t count)
{
	for (size_t i = 0; i < LEAST(count, POINTERS_MAX_WORDS); i++) {
		uint64_t word = api_load((const uint64_t *)words + i, 8);

		if (word >> 32 && !(word >> 56) && pointers->count < POINTERS_MAX) {
			pointers->items[pointers->count++] = word;
			pointers->hash = hash_word(pointers->hash, word);
		}
	}
}

static inline void pointers_find(struct pointers *pointers, const struct seen_call *job)
{
	pointers->count = pointers->hash = 0;
	if (job->params)
		pointers_add(pointers, job->params->bytes, job->params->size / 8);
	else if (job->meaning->job == JOB_COPY)
		pointers_add(pointers, job->event->record->payload, job->event->record->words);
}

#endif
