#include "recorder/resident.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/prefix.h"

#define SHORTEST_GAP (50 * MILLISECOND)

/* The numbers that follow `label` on the first line that starts with it. */
static bool read_numbers(const char *path, const char *label, uint64_t *numbers, int count)
{
	FILE *file = fopen(path, "re");
	char line[256], *at = NULL;

	while (file && !at && fgets(line, sizeof(line), file))
		if (starts_with(line, label))
			at = line + strlen(label);
	for (int i = 0; at && i < count; i++)
		numbers[i] = strtoull(at, &at, 10);
	if (file)
		fclose(file);
	return at;
}

void resident_sample(struct resident *resident, pid_t pid, uint32_t image, struct outlet *outlet,
		     uint64_t now_ns)
{
	enum {
		MAPPED,
		RESIDENT,
		SHARED,
		FIELDS
	};
	uint64_t pages[FIELDS], available_kib = 0, page = sysconf(_SC_PAGESIZE);
	struct record *record = &outlet->scratch.record;
	struct record_sample sample = {0};
	char path[64];

	if (now_ns < resident->due_ns)
		return;
	resident->due_ns = now_ns + SHORTEST_GAP;
	snprintf(path, sizeof(path), "/proc/%d/statm", pid);
	if (!read_numbers(path, "", pages, FIELDS) || !pages[RESIDENT])
		return;
	sample.used = pages[RESIDENT] * page;
	sample.part = sample.used - LEAST(pages[SHARED], pages[RESIDENT]) * page;
	if (sample.used == resident->sent.used && sample.part == resident->sent.part)
		return;
	read_numbers("/proc/meminfo", "MemAvailable:", &available_kib, 1);
	sample.available = available_kib * KIB;
	resident->sent = sample;
	*record = (struct record){
		.kind = RECORD_SAMPLE, .words = sizeof(sample) / 8, .result = SAMPLE_HOST};
	memcpy(record->payload, &sample, sizeof(sample));
	outlet_state(outlet, record, image, now_ns);
}
