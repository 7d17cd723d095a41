/* Thins out an account's readings. Of each window it keeps every series' highest, and the last. */
#ifndef CULENS_VIEWS_EXPORT_GAUGE_H
#define CULENS_VIEWS_EXPORT_GAUGE_H

#include <stdbool.h>

#include "base/macros.h"
#include "model/timeline.h"

#define GAUGE_WINDOW MILLISECOND

struct gauge_point {
	uint64_t serial, ns;
	struct reading reading;
};

/* A zeroed struct reads zero. */
struct gauge {
	bool is_open;
	uint64_t opened_ns;
	struct gauge_point highest[SERIES], last;
};

struct gauge_points {
	size_t count;
	struct gauge_point items[SERIES + 1]; /* In order. */
};

/* Both give the points of the window that they close, if any. */
struct gauge_points gauge_set(struct gauge *gauge, uint64_t ns, const struct reading *reading);
struct gauge_points gauge_close(struct gauge *gauge);

#endif
