#include "model/graphs.h"

#include <stdlib.h>

#include "model/limits.h"

static struct capture_state *capture_with(const struct graphs *graphs, enum kind kind,
					  uint64_t value)
{
	for (size_t i = 0; i < graphs->captures.count; i++)
		if (map_get(&graphs->captures.items[i]->members, value, kind))
			return graphs->captures.items[i];
	return NULL;
}

static void join(struct capture_state *capture, enum kind kind, uint64_t value)
{
	if (capture)
		map_put(&capture->members, value, kind, capture);
}

static void add_deed(struct plan *plan, const struct deed *deed, enum api_action action)
{
	struct deed *added = list_push(&plan->deeds);

	*added = *deed;
	added->action = action;
	added->kind = KIND_GRAPH_MEMORY;
}

static struct plan *plan_of(struct graphs *graphs, uint64_t graph)
{
	return map_get_or_add(&graphs->plans, graph, 0, sizeof(struct plan));
}

static void copy_plan(struct graphs *graphs, const struct plan *from, uint64_t to)
{
	for (size_t i = 0; from && i < from->deeds.count; i++)
		add_deed(plan_of(graphs, to), &from->deeds.items[i], from->deeds.items[i].action);
}

static void free_plan(void *plan)
{
	if (plan)
		free(((struct plan *)plan)->deeds.items);
	free(plan);
}

static void free_capture(struct capture_state *capture)
{
	map_free(&capture->members, NULL);
	free(capture->plan.deeds.items);
	free(capture);
}

bool graphs_capture(struct graphs *graphs, const struct deed *deed)
{
	struct capture_state *capture =
		deed->stream ? capture_with(graphs, KIND_STREAM, deed->stream) : NULL;

	if (capture)
		add_deed(&capture->plan, deed, deed->action);
	return capture;
}

uint64_t graphs_capture_origin(const struct graphs *graphs, uint64_t stream)
{
	const struct capture_state *capture = capture_with(graphs, KIND_STREAM, stream);

	return capture ? capture->origin : 0;
}

uint64_t graphs_event_origin(const struct graphs *graphs, uint64_t event)
{
	const struct capture_state *capture = capture_with(graphs, KIND_EVENT, event);

	return capture ? capture->origin : 0;
}

bool graphs_end_capture(struct graphs *graphs, const struct deed *deed)
{
	for (size_t i = 0; i < graphs->captures.count; i++) {
		struct capture_state *capture = graphs->captures.items[i];
		bool is_new = !capture->into;

		if (capture->origin != deed->stream)
			continue;
		if (deed->value)
			copy_plan(graphs, &capture->plan, deed->value);
		free_capture(capture);
		list_remove(&graphs->captures, i);
		return is_new;
	}
	return true;
}

void graphs_forget_stream(struct graphs *graphs, uint64_t stream)
{
	struct capture_state *capture = capture_with(graphs, KIND_STREAM, stream);

	if (capture && capture->origin == stream)
		graphs_end_capture(graphs, &(struct deed){.stream = stream});
	else if (capture)
		map_remove(&capture->members, stream, KIND_STREAM);
}

void graphs_apply(struct graphs *graphs, const struct deed *deed)
{
	struct capture_state *capture;

	switch (deed->action) {
	case ACTION_BEGIN_CAPTURE:
		if (graphs->captures.count == MAX_OPEN_CAPTURES)
			graphs_end_capture(
				graphs,
				&(struct deed){.stream = (*graphs->captures.items)->origin});
		/* The end of an earlier one may have been dropped, or have come with its context's.
		 */
		graphs_forget_stream(graphs, deed->stream);
		capture = *list_push(&graphs->captures) = memory_zeroed(1, sizeof(*capture));
		capture->origin = deed->stream;
		capture->into = deed->owner;
		join(capture, KIND_STREAM, deed->stream);
		break;
	case ACTION_RECORD_EVENT:
		capture = capture_with(graphs, KIND_EVENT, deed->value);
		if (capture)
			map_remove(&capture->members, deed->value, KIND_EVENT);
		join(capture_with(graphs, KIND_STREAM, deed->stream), KIND_EVENT, deed->value);
		break;
	case ACTION_WAIT_EVENT:
		join(capture_with(graphs, KIND_EVENT, deed->value), KIND_STREAM, deed->stream);
		break;
	case ACTION_ADD_ALLOCATION:
	case ACTION_ADD_FREE:
		if (deed->value)
			add_deed(plan_of(graphs, deed->owner), deed,
				 deed->action == ACTION_ADD_FREE ? ACTION_RELEASE : ACTION_ACQUIRE);
		break;
	default:
		free_plan(map_remove(&graphs->plans, deed->value, 0));
		if (deed->action == ACTION_INSTANTIATE)
			copy_plan(graphs, graphs_plan(graphs, deed->owner), deed->value);
	}
}

void graphs_resume_deed(struct graphs *graphs, uint64_t graph, uint64_t origin,
			const struct deed *deed)
{
	struct capture_state *capture = capture_with(graphs, KIND_STREAM, origin);

	if (graph || capture)
		add_deed(graph ? plan_of(graphs, graph) : &capture->plan, deed, deed->action);
}

void graphs_free(struct graphs *graphs)
{
	while (graphs->captures.count)
		free_capture(graphs->captures.items[--graphs->captures.count]);
	free(graphs->captures.items);
	map_free(&graphs->plans, free_plan);
	*graphs = (struct graphs){0};
}
