#include "model/profile/lines.h"

#include <stdlib.h>

#include "base/hash.h"
#include "model/path.h"

struct line {
	struct line_time time;
	uint64_t costliest_ns, longest_wait_ns; /* Of one function. */
};

struct line_time *line_times_at(struct line_times *lines, uint64_t stack, uint32_t function)
{
	return map_get_or_add(&lines->by_stack, stack, function, sizeof(struct line_time));
}

static void add_up(struct line_time *sum, const struct line_time *more)
{
	sum->calls += more->calls;
	sum->host_ns += more->host_ns;
	sum->operations += more->operations;
	sum->gpu_ns += more->gpu_ns;
	sum->waits += more->waits;
	sum->wait_ns += more->wait_ns;
}

/* `of_call` is all that the line has so far in that function. */
static void name_costliest(struct line *line, const struct line_time *of_call,
			   const struct stack *stack, const char *call)
{
	if (!line->time.call || of_call->host_ns > line->costliest_ns) {
		line->costliest_ns = of_call->host_ns;
		line->time.stack = stack;
		line->time.call = call;
	}
	if (of_call->wait_ns > line->longest_wait_ns) {
		line->longest_wait_ns = of_call->wait_ns;
		line->time.wait_call = call;
	}
}

void line_times_settle(struct line_times *lines, const struct model *model, struct profile *profile)
{
	struct path path = {0};

	for (size_t i = 0; i < lines->by_stack.capacity; i++) {
		const struct map_entry *entry = &lines->by_stack.entries[i];
		const struct stack *stack;
		struct line_time *of_call;
		struct line *line;
		const char *call;
		uint64_t key;

		if (!entry->value)
			continue;
		stack = stacks_find(&model->stacks, entry->major);
		call = api_function_name(model->api, entry->minor);
		path_expand_stack(&path, stack);
		key = path_hash(&path, DETAIL_LEAD);
		line = map_get_or_add(&lines->by_line, key, 0, sizeof(*line));
		of_call = map_get_or_add(&lines->by_call, key, hash_string(0, call),
					 sizeof(*of_call));
		if (!line->time.call)
			*list_push(&profile->lines) = &line->time;
		add_up(&line->time, entry->value);
		add_up(of_call, entry->value);
		name_costliest(line, of_call, stack, call);
	}
	path_free(&path);
	map_free(&lines->by_stack, free);
}

void line_times_free(struct line_times *lines)
{
	map_free(&lines->by_stack, free);
	map_free(&lines->by_line, free);
	map_free(&lines->by_call, free);
}
