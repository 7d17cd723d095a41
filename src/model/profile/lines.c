#include "model/profile/lines.h"

#include <stdlib.h>

#include "model/path.h"

struct line {
	struct line_time time;
	uint64_t costliest_ns, longest_wait_ns; /* Of one stack. */
};

struct line_time *line_times_at(struct line_times *lines, uint64_t stack, uint32_t function)
{
	return map_get_or_add(&lines->by_stack, stack, function, sizeof(struct line_time));
}

static void add(struct line *line, const struct line_time *more, const struct stack *stack,
		const char *call)
{
	struct line_time *sum = &line->time;

	if (!sum->call || more->host_ns > line->costliest_ns) {
		line->costliest_ns = more->host_ns;
		sum->stack = stack;
		sum->call = call;
	}
	if (more->wait_ns > line->longest_wait_ns) {
		line->longest_wait_ns = more->wait_ns;
		sum->wait_call = call;
	}
	sum->calls += more->calls;
	sum->host_ns += more->host_ns;
	sum->operations += more->operations;
	sum->gpu_ns += more->gpu_ns;
	sum->waits += more->waits;
	sum->wait_ns += more->wait_ns;
}

void line_times_settle(struct line_times *lines, const struct model *model, struct profile *profile)
{
	struct path path = {0};

	for (size_t i = 0; i < lines->by_stack.capacity; i++) {
		const struct map_entry *entry = &lines->by_stack.entries[i];
		const struct stack *stack;
		struct line *line;

		if (!entry->value)
			continue;
		stack = stacks_find(&model->stacks, entry->major);
		path_expand_stack(&path, stack);
		line = map_get_or_add(&lines->by_line, path_hash(&path, DETAIL_LEAD), 0,
				      sizeof(*line));
		if (!line->time.call)
			*list_push(&profile->lines) = &line->time;
		add(line, entry->value, stack, api_function_name(model->api, entry->minor));
	}
	path_free(&path);
	map_free(&lines->by_stack, free);
}

void line_times_free(struct line_times *lines)
{
	map_free(&lines->by_stack, free);
	map_free(&lines->by_line, free);
}
