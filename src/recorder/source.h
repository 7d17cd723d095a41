/* One process image that has touched CUDA: its rings, its notes and its end. */
#ifndef CULENS_RECORDER_SOURCE_H
#define CULENS_RECORDER_SOURCE_H

#include "base/memory.h"
#include "recorder/arrivals.h"
#include "recorder/fate.h"
#include "recorder/resident.h"
#include "recorder/tap.h"
#include "recorder/title.h"

struct source {
	struct channel_image *shared;
	int fd;	   /* Of the image's file, to try its lock. */
	int watch; /* See fate_watch. */
	uint32_t number;
	struct channel_identity identity; /* As it was at first. */
	pid_t local_pid;		  /* In our namespace, or 0 if that is not known. */
	bool is_damaged, damage_told;
	bool replaced; /* A later image has its pid. */
	bool is_alone; /* Its recorder would not see such a later image. */
	bool gone;
	uint64_t gone_ns;
	uint32_t notes_sent;
	uint64_t drops_sent;
	struct resident resident;
	struct title title;
	LIST(struct tap *) taps;
};

/* Takes over the descriptor and the mapping, and sends the PROCESS record. */
struct source *source_create(const struct arrival *arrival, struct channel_image *shared,
			     struct outlet *outlet);

bool sources_share_a_process(const struct source *a, const struct source *b);

void source_check_if_gone(struct source *source, bool trust_lock, uint64_t now_ns);

/* As tap_survey, for all its rings. Once it is gone, this is the last look at them. */
uint64_t source_survey(struct source *source, struct outlet *outlet, uint64_t now_ns, bool last);

/* How it ended, as far as anyone but its parent can tell; ENDING_RUNNING while that is open. */
struct outcome source_outcome(const struct source *source, uint64_t now_ns, bool last);

/* Sends the PROCESS_END record. */
void source_destroy(struct source *source, struct outcome outcome, struct outlet *outlet);

#endif
