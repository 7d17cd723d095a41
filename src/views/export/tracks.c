#include "views/export/tracks.h"

#include <stdlib.h>

#include "base/hash.h"
#include "views/names.h"
#include "views/ranks.h"

/* Beyond these, tracks are forgotten: a new lane is always safe, and a thread keeps its uuid. */
#define MOST_REMEMBERED (16 * 1024)
#define MOST_LANES 256
/* Perfetto knows a process by its pid. Linux has none as high as half of this. */
#define PID_STEP 10000000
#define COMMAND_LENGTH 80

struct lane {
	uint64_t uuid, free_ns;
};

/* The tracks with one parent and one name. */
struct family {
	uint64_t nested; /* Or 0. */
	LIST(struct lane) lanes;
};

/* Those of other tracks count from 1. */
static uint64_t uuid_of_task(const struct export_process *process, uint32_t tid)
{
	return (uint64_t)process->id << 32 | tid;
}

/* A pid that is used again keeps its last digits, for as long as there is room. */
static int32_t shift_of(struct tracks *tracks, const struct export_process *process)
{
	int pid = process->process->pid;
	uint32_t *uses = map_get_or_add(&tracks->uses_by_pid, pid, 0, sizeof(*uses));

	/* 0 is a pid that was lost, and to Perfetto the idle task. */
	if (pid > 0 && *uses < INT32_MAX / PID_STEP)
		return (int32_t)(*uses)++ * PID_STEP;
	return (int32_t)(PID_STEP / 2 + process->id - pid);
}

void tracks_add_process(struct tracks *tracks, const struct export_process *process)
{
	const char *host = process->source->recording->model->host;
	int32_t shift = shift_of(tracks, process);
	struct text name = {0};

	*list_push(&tracks->pid_shifts) = shift;
	rank_label(&name, process->process, ": ");
	name_title(&name, process->process, COMMAND_LENGTH);
	if (host)
		text_format(&name, " on %s", host);
	if (shift)
		text_format(&name, " (pid %d)", process->process->pid);
	packets_track(tracks->packets, &(struct track){TRACK_OF_PROCESS, uuid_of_task(process, 0),
						       .pid = process->process->pid + shift,
						       .name = text_string(&name)});
	text_free(&name);
}

void tracks_label_rank(struct tracks *tracks, const struct export_process *process)
{
	struct text label = {0};

	rank_label(&label, process->process, "");
	packets_track(tracks->packets,
		      &(struct track){TRACK_OF_PROCESS, uuid_of_task(process, 0),
				      .pid = process->process->pid +
					     tracks->pid_shifts.items[process->id - 1],
				      .label = text_string(&label)});
	text_free(&label);
}

uint64_t tracks_task(struct tracks *tracks, struct export_place at, const char *name)
{
	uint64_t uuid = uuid_of_task(at.process, at.tid);
	int32_t shift = tracks->pid_shifts.items[at.process->id - 1];

	if (!at.tid || (!name && map_get(&tracks->threads, uuid, 0)))
		return uuid;
	if (tracks->threads.count == MOST_REMEMBERED)
		map_clear(&tracks->threads);
	map_put(&tracks->threads, uuid, 0, tracks);
	packets_track(tracks->packets,
		      &(struct track){TRACK_OF_THREAD, uuid,
				      .pid = at.process->process->pid + shift,
				      .tid = (int32_t)(at.tid + shift), .name = name});
	return uuid;
}

uint64_t tracks_add(struct tracks *tracks, enum track_kind kind, uint64_t parent, const char *name)
{
	packets_track(tracks->packets,
		      &(struct track){kind, ++tracks->last_uuid, parent, .name = name});
	return tracks->last_uuid;
}

static void free_family(void *family)
{
	free(((struct family *)family)->lanes.items);
	free(family);
}

static struct family *family_of(struct tracks *tracks, uint64_t parent, const char *name)
{
	if (unlikely(tracks->families.count + tracks->lanes >= MOST_REMEMBERED)) {
		map_free(&tracks->families, free_family);
		tracks->lanes = 0;
	}
	return map_get_or_add(&tracks->families, parent, hash_string(0, name),
			      sizeof(struct family));
}

uint64_t tracks_child(struct tracks *tracks, uint64_t parent, const char *name)
{
	struct family *family = family_of(tracks, parent, name);

	if (!family->nested)
		family->nested = tracks_add(tracks, TRACK_OF_SLICES, parent, name);
	return family->nested;
}

uint64_t tracks_lane(struct tracks *tracks, uint64_t parent, const char *name,
		     struct export_place at)
{
	struct family *family = family_of(tracks, parent, name);
	struct lane taken = {.free_ns = at.start_ns + at.duration_ns};

	for (size_t i = 0; i < family->lanes.count; i++) {
		struct lane *lane = &family->lanes.items[i];

		if (lane->free_ns <= at.start_ns) {
			lane->free_ns = taken.free_ns;
			return lane->uuid;
		}
	}
	taken.uuid = tracks_add(tracks, TRACK_OF_SLICES, parent, name);
	if (family->lanes.count < MOST_LANES) {
		*list_push(&family->lanes) = taken;
		tracks->lanes++;
	}
	return taken.uuid;
}

void tracks_free(struct tracks *tracks)
{
	map_free(&tracks->families, free_family);
	map_free(&tracks->threads, NULL);
	map_free(&tracks->uses_by_pid, free);
	free(tracks->pid_shifts.items);
}
