/* The trace: decides which lines there are, and writes them out. */
#ifndef CULENS_VIEWS_TRACE_H
#define CULENS_VIEWS_TRACE_H

#include "views/filter.h"
#include "views/lines.h"

#define TRACE_NO_TAIL UINT64_MAX

struct trace_options {
	struct filter filter; /* Compiled. */
	struct line_style style;
	bool table; /* In place of lines. */
	bool live;  /* A blocked call is shown at once, since its end cannot be waited for. */
	uint64_t tail;
};

struct trace;

/* The options must outlive it. */
struct trace *trace_create(const struct trace_options *options, struct text_sink sink);
struct observer trace_observer(struct trace *trace);

/* What events must wait for before they are shown: flags of marks. */
int trace_awaits(const struct trace_options *options);

/* Both return 0, or -errno once a write has failed; after that nothing more is written. */
int trace_flush(struct trace *trace);
int trace_finish(struct trace *trace);

void trace_destroy(struct trace *trace);

#endif
