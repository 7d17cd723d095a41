/* Which calls to show. */
#ifndef CULENS_VIEWS_FILTER_H
#define CULENS_VIEWS_FILTER_H

#include "base/error.h"
#include "model/model.h"

enum level {
	LEVEL_CRITICAL, /* Nothing. */
	LEVEL_ERROR,	/* Failed calls. */
	LEVEL_WARNING,	/* And the driver's log. */
	LEVEL_INFO,	/* And all calls but queries. */
	LEVEL_DEBUG,
};

struct filter {
	const char *option; /* That gave the expressions, for errors. */
	enum level level;
	bool failures_only;
	bool own_calls;
	LIST(const char *) expressions; /* Borrowed. */
	struct ids pids, tids;
	uint64_t since_ns, until_ns;

	/* Set by filter_compile. */
	bool *selected;		   /* By function. */
	LIST(char *) wanted_terms; /* Each name, glob or class that follows no "!". */
};

#define FILTER_EVERYTHING                                                                          \
	((struct filter){.option = "-e", .level = LEVEL_DEBUG, .until_ns = UINT64_MAX})

/* Fails on a term that selects nothing, since that is nearly always a typing mistake. */
int filter_compile(struct filter *filter, const struct api_tables *api, struct error *err);

bool filter_term_matches(const struct api_tables *api, const struct api_function *function,
			 const char *term);

bool filter_passes_process(const struct filter *filter, const struct process *process);
bool filter_passes_place(const struct filter *filter, const struct event *event,
			 const struct process *process);

/* For a call that has not failed. */
bool filter_passes_function(const struct filter *filter, const struct api_tables *api,
			    uint32_t function);
bool filter_passes_call(const struct filter *filter, const struct api_tables *api,
			const struct call *call);

void filter_free(struct filter *filter);

#endif
