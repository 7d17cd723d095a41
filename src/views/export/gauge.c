#include "views/export/gauge.h"

#include <string.h>

struct gauge_points gauge_close(struct gauge *gauge)
{
	struct gauge_points points = {0};

	for (uint64_t given = 0; gauge->is_open;) {
		const struct gauge_point *next = &gauge->last;

		for (int series = 0; series < SERIES; series++)
			if (gauge->highest[series].serial > given &&
			    gauge->highest[series].serial < next->serial)
				next = &gauge->highest[series];
		points.items[points.count++] = *next;
		given = next->serial;
		gauge->is_open = next != &gauge->last;
	}
	return points;
}

struct gauge_points gauge_set(struct gauge *gauge, uint64_t ns, const struct reading *reading)
{
	struct gauge_points closed = {0};

	if (!memcmp(reading, &gauge->last.reading, sizeof(*reading)))
		return closed;
	if (ns - gauge->opened_ns >= GAUGE_WINDOW)
		closed = gauge_close(gauge);
	gauge->last = (struct gauge_point){gauge->last.serial + 1, ns, *reading};
	for (int series = 0; series < SERIES; series++)
		if (!gauge->is_open ||
		    reading->of[series] > gauge->highest[series].reading.of[series])
			gauge->highest[series] = gauge->last;
	if (!gauge->is_open)
		gauge->opened_ns = ns;
	gauge->is_open = true;
	return closed;
}
