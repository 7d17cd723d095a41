/* Carries what decides where later calls acquire and release: contexts, captures and graphs. */
#include "model/carry/subjects.h"

static void code_context(struct coder *coder, struct context *context, bool *is_primary)
{
	CODE(coder, context->handle);
	CODE(coder, context->device);
	CODE(coder, context->retains);
	CODE(coder, *is_primary);
}

void read_context(struct coder *coder)
{
	struct contexts *contexts = &coder->estate->contexts;
	struct context read = {0}, *context;
	bool is_primary = false;

	code_context(coder, &read, &is_primary);
	context = map_get_or_add(&contexts->by_handle, read.handle, 0, sizeof(*context));
	*context = read;
	if (is_primary)
		map_put(&contexts->primary_by_device, context->device, 0, context);
}

static void write_context(struct coder *coder, struct context *context)
{
	bool is_primary =
		map_get(&coder->estate->contexts.primary_by_device, context->device, 0) == context;

	coder_begin(coder, SUBJECT_CONTEXT);
	code_context(coder, context, &is_primary);
	coder_end(coder);
}

void read_current(struct coder *coder)
{
	struct deed push = {ACTION_PUSH_CONTEXT, .tid = code_number(coder, 0)};

	while (coder_has_more(coder)) {
		CODE(coder, push.value);
		contexts_apply(&coder->estate->contexts, &push);
	}
}

static void write_current(struct coder *coder, uint32_t tid, const struct context_stack *stack)
{
	coder_begin(coder, SUBJECT_CURRENT);
	code_number(coder, tid);
	for (uint64_t i = stack->depth - LEAST(stack->depth, CONTEXT_STACK_DEPTH); i < stack->depth;
	     i++)
		code_number(coder, stack->handles[i % CONTEXT_STACK_DEPTH]);
	coder_end(coder);
}

/* Its stream is the origin of the capture that holds it, and then `graph` is 0. */
static void code_graph_deed(struct coder *coder, uint64_t *graph, uint64_t *origin,
			    struct deed *deed)
{
	CODE(coder, *graph);
	CODE(coder, *origin);
	deed->action = code_number(coder, deed->action == ACTION_RELEASE) ? ACTION_RELEASE
									  : ACTION_ACQUIRE;
	code_actor(coder, &deed->actor);
	CODE(coder, deed->tid);
	CODE(coder, deed->nested);
	CODE(coder, deed->start_ns);
	CODE(coder, deed->value);
	CODE(coder, deed->bytes);
	CODE(coder, deed->owner);
	CODE(coder, deed->stream);
	CODE(coder, deed->device);
}

void read_graph_deed(struct coder *coder)
{
	uint64_t graph = 0, origin = 0;
	struct deed deed = {0};

	code_graph_deed(coder, &graph, &origin, &deed);
	if (coder_require(coder, deed.actor.call))
		graphs_resume_deed(&coder->estate->graphs, graph, origin, &deed);
}

static void write_plan(struct coder *coder, uint64_t graph, uint64_t origin, struct plan *plan)
{
	for (size_t i = 0; i < plan->deeds.count; i++) {
		coder_begin(coder, SUBJECT_GRAPH_DEED);
		code_graph_deed(coder, &graph, &origin, &plan->deeds.items[i]);
		coder_end(coder);
	}
}

void read_capture(struct coder *coder)
{
	struct graphs *graphs = &coder->estate->graphs;
	struct deed begin = {.action = ACTION_BEGIN_CAPTURE};
	struct capture_state *capture;

	CODE(coder, begin.stream);
	CODE(coder, begin.owner);
	graphs_apply(graphs, &begin);
	capture = graphs->captures.items[graphs->captures.count - 1];
	while (coder_has_more(coder)) {
		enum kind kind = code_number(coder, 0) ? KIND_EVENT : KIND_STREAM;

		map_put(&capture->members, code_number(coder, 0), kind, capture);
	}
}

static void write_capture(struct coder *coder, struct capture_state *capture)
{
	coder_begin(coder, SUBJECT_CAPTURE);
	code_number(coder, capture->origin);
	code_number(coder, capture->into);
	MAP_FOR_EACH(member, &capture->members) {
		code_number(coder, member->minor == KIND_EVENT);
		code_number(coder, member->major);
	}
	coder_end(coder);
	write_plan(coder, 0, capture->origin, &capture->plan);
}

void surroundings_write(struct coder *coder)
{
	const struct estate *estate = coder->estate;

	MAP_FOR_EACH(entry, &estate->contexts.by_handle)
		write_context(coder, entry->value);
	MAP_FOR_EACH(entry, &estate->contexts.by_thread)
		write_current(coder, entry->major, entry->value);
	for (size_t i = 0; i < estate->graphs.captures.count; i++)
		write_capture(coder, estate->graphs.captures.items[i]);
	MAP_FOR_EACH(entry, &estate->graphs.plans)
		write_plan(coder, entry->major, 0, entry->value);
}
