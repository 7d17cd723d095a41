/* Finds the files that agents announce, and keeps the set of sources. */
#ifndef CULENS_RECORDER_COLLECTOR_H
#define CULENS_RECORDER_COLLECTOR_H

#include "base/map.h"
#include "recorder/arrivals.h"
#include "recorder/source.h"

struct collector {
	struct folder folder;
	pid_t command_pid;
	pid_t guest; /* See recorder.guest. */
	struct outcome guest_outcome;
	bool is_awaited; /* Someone waits for a mark, so even an idle survey sends one. */
	LIST(struct source *) sources;
	struct map numbers; /* Those that images have had: a word of bits for each 64. */
	struct arrivals arrivals;
	uint32_t announced;
	uint64_t looked_ns; /* For arrivals, though none was announced. */
	char sound_control[CHANNEL_RECORDERS_PART];
	bool is_damaged, damage_told; /* Of the control file and the folder. */
	uint64_t unsurveyed;	      /* Bytes drained since the last survey. */
	uint64_t marked_ns;
	int mark_result;
	struct outlet outlet;
};

/* Once the control file has its settings, and before the program starts. */
void collector_start(struct collector *collector);

/* Sends the records that are ready. Returns the size of the largest batch. */
uint64_t collector_drain(struct collector *collector);

/* Sends all that is known so far, and then a mark. */
void collector_survey(struct collector *collector);

/* The last survey, after the command has ended. Ends every source. */
void collector_finish(struct collector *collector, struct outcome command);

#endif
