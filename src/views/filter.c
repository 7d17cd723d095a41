#include "views/filter.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

#include "base/prefix.h"
#include "base/suggest.h"
#include "base/text.h"

#define SEPARATORS ", \t\r\n"
#define STRACE_PREFIX "trace="

static uint32_t class_bit(const struct api_tables *api, const char *name)
{
	for (uint32_t row = 0; row < api->class_count; row++)
		if (!strcasecmp(api_text(api, api->classes[row].name), name))
			return 1U << row;
	return 0;
}

bool filter_term_matches(const struct api_tables *api, const struct api_function *function,
			 const char *term)
{
	if (*term == '%')
		return function->classes & class_bit(api, term + 1);
	return !strcasecmp(term, "all") ||
	       !fnmatch(term, api_text(api, function->name), FNM_CASEFOLD) ||
	       !fnmatch(term, api_text(api, function->base_name), FNM_CASEFOLD);
}

static int refuse(const struct filter *filter, const struct api_tables *api, const char *term,
		  struct error *err)
{
	struct suggestion suggestion = {.typed = term, .length = strlen(term)};
	struct text hint = {0};

	while (suggestion.length && term[suggestion.length - 1] == '*')
		suggestion.length--;
	for (uint32_t row = 0; row < api->function_count; row++)
		suggestion_consider(&suggestion, api_text(api, api->functions[row].base_name));
	if (*term == '%' || class_bit(api, term)) {
		text_add(&hint, "; the classes are");
		for (uint32_t row = 0; row < api->class_count; row++)
			text_format(&hint, " %%%s", api_text(api, api->classes[row].name));
	} else if (starts_with(term, "cuda")) {
		text_add(&hint, "; calls to the runtime show as the driver calls that they make, "
				"and --failed-only shows those that fail before they make any");
	} else if (suggestion.best) {
		text_format(&hint, "; did you mean %s?", suggestion.best);
	}
	error_explain(err, EINVAL, "%s: '%s' matches no function%s", filter->option, term,
		      text_string(&hint));
	text_free(&hint);
	return -EINVAL;
}

static int apply_term(struct filter *filter, const struct api_tables *api, const char *term,
		      bool wanted, struct error *err)
{
	bool found = false;
	/* The runtime's successes are not recorded, so their absence from a trace would mislead. */
	bool takes_runtime = !wanted || filter->failures_only || *term == '%';

	for (uint32_t row = 0; row < api->function_count; row++) {
		const struct api_function *function = &api->functions[row];

		if (filter_term_matches(api, function, term)) {
			filter->selected[row] = wanted;
			found |= takes_runtime || !api_is_of_runtime(api, function);
		}
	}
	return found ? 0 : refuse(filter, api, term, err);
}

/* As in strace, "!" applies to all that follows it in the list. */
static int apply_expression(struct filter *filter, const struct api_tables *api,
			    const char *expression, bool first, struct error *err)
{
	bool wanted = true, empty = true;
	int rc = 0;

	if (starts_with(expression, STRACE_PREFIX))
		expression += strlen(STRACE_PREFIX);
	while (rc == 0 && *(expression += strspn(expression, SEPARATORS))) {
		size_t length = strcspn(expression, SEPARATORS);
		char *term;

		if (*expression == '!') {
			if (first && empty)
				memset(filter->selected, true, api->function_count);
			wanted = false;
			expression++;
			continue;
		}
		term = memory_string(expression, length);
		rc = apply_term(filter, api, term, wanted, err);
		if (wanted)
			*list_push(&filter->wanted_terms) = term;
		else
			free(term);
		expression += length;
		empty = false;
	}
	return empty ? error_explain(err, EINVAL, "%s needs a name, a glob or a %%class",
				     filter->option)
		     : rc;
}

int filter_compile(struct filter *filter, const struct api_tables *api, struct error *err)
{
	int rc = 0;

	filter->selected = memory_zeroed(api->function_count, sizeof(bool));
	memset(filter->selected, !filter->expressions.count, api->function_count);
	for (size_t i = 0; rc == 0 && i < filter->expressions.count; i++)
		rc = apply_expression(filter, api, filter->expressions.items[i], i == 0, err);
	return rc;
}

bool filter_passes_process(const struct filter *filter, const struct process *process)
{
	return ids_admit(&filter->pids, process->pid);
}

bool filter_passes_place(const struct filter *filter, const struct event *event,
			 const struct process *process)
{
	return event->start_ns >= filter->since_ns && event->start_ns <= filter->until_ns &&
	       filter_passes_process(filter, process) &&
	       ids_admit(&filter->tids, event->record->tid);
}

bool filter_passes_function(const struct filter *filter, const struct api_tables *api,
			    uint32_t function)
{
	return filter->selected[function] && !filter->failures_only &&
	       filter->level >=
		       (api->functions[function].flags & API_QUERY ? LEVEL_DEBUG : LEVEL_INFO);
}

bool filter_passes_call(const struct filter *filter, const struct api_tables *api,
			const struct call *call)
{
	const struct record *record = call->event->record;

	if ((record->flags & RECORD_OWN && !filter->own_calls) ||
	    !filter_passes_place(filter, call->event, call->process))
		return false;
	return call_failed(call)
		       ? filter->selected[record->function] && filter->level >= LEVEL_ERROR
		       : filter_passes_function(filter, api, record->function);
}

void filter_free(struct filter *filter)
{
	free(filter->expressions.items);
	free(filter->pids.items);
	free(filter->tids.items);
	free(filter->selected);
	for (size_t i = 0; i < filter->wanted_terms.count; i++)
		free(filter->wanted_terms.items[i]);
	free(filter->wanted_terms.items);
}
