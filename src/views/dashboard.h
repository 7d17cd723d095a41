/* One frame of `memory --watch`: processes, live memory by site, call rates and findings. */
#ifndef CULENS_VIEWS_DASHBOARD_H
#define CULENS_VIEWS_DASHBOARD_H

#include "views/report.h"

/* What the last frame had. A zeroed struct has had none. */
struct dashboard {
	struct map held;  /* By a site's key: struct amount. */
	struct map calls; /* By the hash of a function's name: uint64_t. */
	uint64_t frames;
};

struct frame_request {
	const struct recording *recordings;
	size_t count;
	uint64_t elapsed_ns; /* Since the last frame. */
	bool is_last;
	bool json, all, colour;
	size_t lines; /* That it should fit in, or 0. */
};

void dashboard_frame(struct dashboard *dashboard, struct text *out,
		     const struct frame_request *request);
void dashboard_free(struct dashboard *dashboard);

#endif
