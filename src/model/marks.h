/* One process's marks, and what it acquired between two. A zeroed struct has none. */
#ifndef CULENS_MODEL_MARKS_H
#define CULENS_MODEL_MARKS_H

#include "base/memory.h"
#include "model/history.h"

#define MARKS_REMEMBERED 4096

struct holdings;

/* From the first mark with one name, to the first after it with the other. */
struct span_names {
	const char *from, *to; /* NULL if no span is asked for. */
};

enum span_stage {
	SPAN_AHEAD,
	SPAN_OPEN,
	SPAN_CLOSED,
};

/* What one site acquired in the span and held at its end; and still held at a farewell. */
struct remainder {
	const struct site *site;
	struct amount at_mark, at_farewell;
};

struct mark {
	uint64_t name; /* Its hash. */
	struct moment at;
};

struct marks {
	LIST(struct mark) latest; /* A ring. */
	uint64_t count;

	enum span_stage stage;
	/* A process goes by another's marks, unless it makes the first of the two itself. */
	enum {
		SPAN_NONE,
		SPAN_OF_OTHERS,
		SPAN_OF_ITS_OWN,
	} span;
	LIST(struct remainder) remainders; /* Once it is closed. */
	bool bade_farewell;
};

static inline enum span_stage span_after_mark(enum span_stage stage, struct span_names names,
					      const char *name)
{
	const char *awaited = stage == SPAN_AHEAD ? names.from : names.to;

	return stage != SPAN_CLOSED && awaited && !strcmp(awaited, name) ? stage + 1 : stage;
}

/* One of this process's own, made now. */
void marks_add(struct holdings *holdings, struct span_names names, const char *name);

/* The span of the recording as a whole has come to this stage. */
void marks_follow_others(struct holdings *holdings, enum span_stage stage);

void marks_bid_farewell(struct holdings *holdings);

/* The process has ended, so a span that is open ends too. */
void marks_finish(struct holdings *holdings);

/* What is left of it at the end: for Python and Julia, before they tear their objects down. */
struct amount remainder_at_end(const struct marks *marks, const struct remainder *remainder);

/* When the latest with that name was made, or NULL. */
const struct moment *marks_find(const struct marks *marks, const char *name);

void marks_free(struct marks *marks);

#endif
