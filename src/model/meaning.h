/* What a function means to the ledger, worked out once from the tables and the effects. */
#ifndef CULENS_MODEL_MEANING_H
#define CULENS_MODEL_MEANING_H

#include "api/resources.h"
#include "format/record.h"

#define MEANING_MAX_USES 4

/* Work that a call gives the device. */
enum job {
	JOB_NONE,
	JOB_KERNEL,
	JOB_GRAPH,
	JOB_COPY, /* Or a memset. */
};

/* Words are numbered from 1. */
struct meaning {
	const struct api_effect *effects;
	bool is_known;
	uint8_t effect_count;
	bool releases, acquires, launches;
	bool needs_search; /* Its effects are all on contents, and none of them is a search. */
	bool takes_effect_at_end, describes;
	uint8_t launched_word;
	uint32_t params_member;
	struct use {
		uint8_t word, kind;
	} uses[MEANING_MAX_USES];

	enum job job;
	uint8_t job_word; /* The kernel or the graph. */
	uint8_t stream_word;
	uint32_t config_member,
		stream_offset; /* Where the stream is in a struct; the row from 1. */
};

/* Each is worked out when it is first wanted, since a program calls few of the functions. */
struct meanings {
	const struct api_tables *api;
	struct meaning by_function[];
};

/* The caller frees them. */
struct meanings *meanings_create(const struct api_tables *api);
void meanings_work_out(struct meanings *meanings, uint32_t function);

static inline const struct meaning *meaning_of(struct meanings *meanings, uint32_t function)
{
	if (unlikely(!meanings->by_function[function].is_known))
		meanings_work_out(meanings, function);
	return &meanings->by_function[function];
}

static inline bool meaning_is_on_contents(const struct meaning *meaning)
{
	return meaning->effect_count && meaning->effects->action >= ACTION_SEARCH;
}

/* The same for every way of naming it: 0 for the legacy stream; each thread's own has its own. */
uint64_t stream_identity(const struct api_tables *api, const struct record *call, uint64_t stream);

/* The identity of a job's stream. */
uint64_t meaning_stream(const struct meaning *meaning, const struct api_tables *api,
			const struct record *call);

#endif
