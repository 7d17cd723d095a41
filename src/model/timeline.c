#include "model/timeline.h"

#include "base/macros.h"

static void raise_to(struct reading *slice, const struct reading *reading)
{
	for (int series = 0; series < SERIES; series++)
		slice->of[series] = MOST(slice->of[series], reading->of[series]);
}

static void join_pairs(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->count; i++) {
		if (i % 2)
			raise_to(&timeline->slices[i / 2], &timeline->slices[i]);
		else
			timeline->slices[i / 2] = timeline->slices[i];
	}
	timeline->count = (timeline->count + 1) / 2;
	timeline->slice_ns *= 2;
}

void timeline_set(struct timeline *timeline, uint64_t ns, struct reading reading)
{
	uint64_t since;

	if (unlikely(!timeline->count)) {
		timeline->start_ns = ns;
		timeline->slice_ns = MICROSECOND;
		timeline->count = 1;
	}
	since = ns - LEAST(ns, timeline->start_ns);
	if (unlikely(since >= timeline->count * timeline->slice_ns)) {
		while (since / timeline->slice_ns >= TIMELINE_SLICES)
			join_pairs(timeline);
		while (timeline->count <= since / timeline->slice_ns)
			timeline->slices[timeline->count++] = timeline->latest;
	}
	raise_to(&timeline->slices[timeline->count - 1], &reading);
	timeline->latest = reading;
}

struct reading timeline_at(const struct timeline *timeline, uint64_t ns)
{
	uint64_t slice;

	if (!timeline->count || ns < timeline->start_ns)
		return (struct reading){0};
	slice = (ns - timeline->start_ns) / timeline->slice_ns;
	return slice < timeline->count ? timeline->slices[slice] : timeline->latest;
}
