/* Perfetto's tracks, each described when it is first asked for. All give a track's uuid. */
#ifndef CULENS_VIEWS_EXPORT_TRACKS_H
#define CULENS_VIEWS_EXPORT_TRACKS_H

#include "views/export/packets.h"

/* A zeroed struct with its packets is empty. */
struct tracks {
	struct packets *packets;
	LIST(int32_t) pid_shifts; /* By process. */
	struct map uses_by_pid;
	struct map threads, families;
	size_t lanes;
	uint64_t last_uuid;
};

/* In the order of their ids, and before all else of each. */
void tracks_add_process(struct tracks *tracks, const struct export_process *process);

/* Perfetto keeps a process's first name, and NCCL may tell its rank only later. */
void tracks_label_rank(struct tracks *tracks, const struct export_process *process);

/* Of the thread; or where the tid is 0, of the process. The name may be NULL. */
uint64_t tracks_task(struct tracks *tracks, struct export_place at, const char *name);

/* For instants, and for slices that are known to nest. */
uint64_t tracks_child(struct tracks *tracks, uint64_t parent, const char *name);

/*
 * For a slice that may overlap others in any way, and come in any order: one of several tracks
 * with that name, which has no slice from its start on. Perfetto draws them as one.
 */
uint64_t tracks_lane(struct tracks *tracks, uint64_t parent, const char *name,
		     struct export_place at);

/* A new one each time. */
uint64_t tracks_add(struct tracks *tracks, enum track_kind kind, uint64_t parent, const char *name);

void tracks_free(struct tracks *tracks);

#endif
