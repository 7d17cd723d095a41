#include "tests/unit/unit.h"
#include "views/export/gauge.h"
#include "views/export/tracks.h"

#define SLICES 60000

/* Nothing is written once an outlet has failed. */
#define DISCARDED_PACKETS                                                                          \
	{                                                                                          \
		.outlet.failure = -1                                                               \
	}

TEST(slices_in_one_lane_never_overlap_and_lanes_stay_few)
{
	static uint64_t ends[SLICES + 1];
	struct packets packets = DISCARDED_PACKETS;
	struct tracks tracks = {.packets = &packets};
	uint64_t seed = 1;

	for (uint64_t i = 0; i < SLICES; i++) {
		/* Late, out of order, often touching, and some of no length. */
		struct export_place at = {.start_ns = i * 4 + random_below(&seed, 40),
					  .duration_ns = random_below(&seed, 12)};
		uint64_t lane = tracks_lane(&tracks, 1, "stream", at);

		assert_true(ends[lane] <= at.start_ns);
		ends[lane] = at.start_ns + at.duration_ns;
	}
	assert_in_range(tracks.last_uuid, 2, 16);
	tracks_free(&tracks);
	packets_free(&packets);
}

TEST(endless_overlaps_and_names_get_new_tracks_and_are_forgotten)
{
	struct packets packets = DISCARDED_PACKETS;
	struct tracks tracks = {.packets = &packets};

	for (uint64_t i = 1; i <= SLICES; i++) {
		struct export_place at = {.start_ns = i, .duration_ns = SLICES};

		assert_int_equal(tracks_lane(&tracks, i % 2 ? 1 : i, "ranges", at), i);
		assert_true(tracks.families.count + tracks.lanes < SLICES / 3);
	}
	tracks_free(&tracks);
	packets_free(&packets);
}

static void raise_peaks(struct reading *peaks, const struct reading *reading)
{
	for (int series = 0; series < SERIES; series++)
		peaks->of[series] = MOST(peaks->of[series], reading->of[series]);
}

TEST(a_gauge_keeps_the_peaks_and_the_end_of_each_window)
{
	struct gauge gauge = {0};
	struct reading peaks = {0}, last = {0};
	uint64_t seed = 2, windows = 0, previous_ns = 0;

	for (uint64_t ns = 1; ns < 100 * GAUGE_WINDOW; ns += GAUGE_WINDOW / 50) {
		struct reading reading, kept = {0};
		struct gauge_points points;

		for (int series = 0; series < SERIES; series++)
			reading.of[series] = random_below(&seed, MIB);
		points = gauge_set(&gauge, ns, &reading);
		for (size_t i = 0; i < points.count; i++) {
			assert_true(points.items[i].ns > previous_ns);
			previous_ns = points.items[i].ns;
			raise_peaks(&kept, &points.items[i].reading);
		}
		if (points.count) {
			assert_memory_equal(&kept, &peaks, sizeof(peaks));
			assert_memory_equal(&points.items[points.count - 1].reading, &last,
					    sizeof(last));
			peaks = (struct reading){0};
			windows++;
		}
		raise_peaks(&peaks, &reading);
		last = reading;
	}
	assert_int_equal(windows, 99);
	assert_true(gauge_close(&gauge).count);
	assert_false(gauge_set(&gauge, SECOND, &last).count + gauge_close(&gauge).count);
}

RUN_TESTS(cmocka_unit_test(slices_in_one_lane_never_overlap_and_lanes_stay_few),
	  cmocka_unit_test(endless_overlaps_and_names_get_new_tracks_and_are_forgotten),
	  cmocka_unit_test(a_gauge_keeps_the_peaks_and_the_end_of_each_window))
