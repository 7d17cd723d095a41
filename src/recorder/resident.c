#include "recorder/resident.h"

#include <stdlib.h>
#include <unistd.h>

#include "recorder/proc.h"

#define SHORTEST_GAP (50 * MILLISECOND)
#define CGROUP_GAP (2 * SECOND)

static bool read_use(pid_t pid, struct record_sample *sample)
{
	enum {
		MAPPED,
		RESIDENT,
		SHARED,
		FIELDS
	};
	uint64_t pages[FIELDS], page = sysconf(_SC_PAGESIZE);
	char path[PROC_PATH_SIZE], line[256], *at = line;

	proc_read(proc_path(path, pid, "statm"), line, sizeof(line));
	for (int i = 0; i < FIELDS; i++)
		pages[i] = strtoull(at, &at, 10);
	sample->used = pages[RESIDENT] * page;
	sample->part = sample->used - LEAST(pages[SHARED], pages[RESIDENT]) * page;
	return sample->used;
}

/* What the host has left, or the process's cgroup if that has less. */
static void read_room(struct resident *resident, pid_t pid, struct record_sample *sample,
		      uint64_t now_ns)
{
	char path[PROC_PATH_SIZE], text[512];
	uint64_t host_kib = 0, left;
	bool knows_host;

	proc_read("/proc/meminfo", text, sizeof(text));
	knows_host = proc_number(text, "MemAvailable:", &host_kib);
	sample->available = host_kib * KIB;
	if (now_ns >= resident->room_due_ns) {
		resident->room_due_ns = now_ns + CGROUP_GAP;
		resident->room =
			cgroup_room_of(proc_path(path, pid, "cgroup"), "/proc/self/mountinfo");
		resident->anonymous_then = sample->part;
	}
	left = resident->room.available + resident->anonymous_then;
	left = LEAST(left - LEAST(sample->part, left), resident->room.limit);
	if (resident->room.limit && (!knows_host || left <= sample->available)) {
		sample->available = left;
		sample->cgroup_limit = resident->room.limit;
	}
}

void resident_sample(struct resident *resident, pid_t pid, uint32_t image, struct outlet *outlet,
		     uint64_t now_ns)
{
	struct record *record = &outlet->scratch.record;
	struct record_sample sample = {0};

	if (now_ns < resident->due_ns)
		return;
	resident->due_ns = now_ns + SHORTEST_GAP;
	if (!read_use(pid, &sample) ||
	    (sample.used == resident->sent.used && sample.part == resident->sent.part))
		return;
	read_room(resident, pid, &sample, now_ns);
	resident->sent = sample;
	*record = (struct record){
		.kind = RECORD_SAMPLE, .words = sizeof(sample) / 8, .result = SAMPLE_HOST};
	memcpy(record->payload, &sample, sizeof(sample));
	outlet_state(outlet, record, image, now_ns);
}
