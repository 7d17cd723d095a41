#include "model/incidents/progress.h"

#include <stdlib.h>

#define MAX_WAITS 16

struct stream {
	uint64_t finished_ns;
	bool is_blocking;
	/* The latest for each other stream: what comes here after `since_ns` follows that point. */
	LIST(struct stream_wait {
		uint64_t since_ns;
		struct stream_point point;
	})
	waits;
};

struct context {
	uint64_t finished_ns, blocking_finished_ns;
};

static bool is_per_thread(uint64_t stream)
{
	return stream >> 32 == UINT32_MAX;
}

/* Each context has default streams of its own. */
static uint64_t scope_of(struct stream_point point)
{
	return !point.stream || is_per_thread(point.stream) ? point.context : 0;
}

static struct stream *stream_of(struct progress *progress, struct stream_point point)
{
	return map_get_or_add(&progress->streams, point.stream, scope_of(point),
			      sizeof(struct stream));
}

static struct context *context_of(struct progress *progress, uint64_t context)
{
	return map_get_or_add(&progress->contexts, context, 0, sizeof(struct context));
}

void progress_add_stream(struct progress *progress, uint64_t handle, bool is_blocking)
{
	struct stream *stream = stream_of(progress, (struct stream_point){.stream = handle});

	/* The handle may be that of one which went with its context. */
	stream->waits.count = 0;
	stream->is_blocking = is_blocking;
}

/* Each step goes back in time, so the depth is at most the number of waits that are kept. */
static void finish(struct progress *progress, struct stream_point point, int depth)
{
	struct stream *stream = map_get(&progress->streams, point.stream, scope_of(point));

	if (!stream && depth && scope_of(point) != point.context)
		return;
	stream = stream ? stream : stream_of(progress, point);
	if (point.ns <= stream->finished_ns)
		return;
	stream->finished_ns = point.ns;
	if (!point.stream)
		context_of(progress, point.context)->blocking_finished_ns = point.ns;
	for (size_t i = 0; i < stream->waits.count && depth < MAX_WAITS; i++)
		if (stream->waits.items[i].since_ns <= point.ns)
			finish(progress, stream->waits.items[i].point, depth + 1);
}

void progress_finish(struct progress *progress, struct stream_point point)
{
	finish(progress, point, 0);
}

void progress_finish_context(struct progress *progress, uint64_t context, uint64_t ns)
{
	context_of(progress, context)->finished_ns = ns;
}

static void add_wait(struct stream *stream, struct stream_wait wait)
{
	size_t i = 0;

	while (i < stream->waits.count && stream->waits.items[i].point.stream != wait.point.stream)
		i++;
	if (i < stream->waits.count || i == MAX_WAITS)
		list_remove(&stream->waits, i % MAX_WAITS);
	*list_push(&stream->waits) = wait;
}

static void free_stream(void *stream)
{
	if (stream)
		free(((struct stream *)stream)->waits.items);
	free(stream);
}

void progress_apply(struct progress *progress, const struct deed *deed, uint64_t context)
{
	struct stream_point here = {context, deed->stream, deed->start_ns};
	struct stream_point *event;

	switch (deed->action) {
	case ACTION_RECORD_EVENT:
		stream_of(progress, here);
		event = map_get_or_add(&progress->events, deed->value, 0, sizeof(*event));
		*event = here;
		break;
	case ACTION_WAIT_EVENT:
		event = map_get(&progress->events, deed->value, 0);
		if (event)
			add_wait(stream_of(progress, here),
				 (struct stream_wait){deed->end_ns, *event});
		break;
	case ACTION_AWAIT_EVENT:
		event = map_get(&progress->events, deed->value, 0);
		if (event)
			finish(progress, *event, 1);
		break;
	case ACTION_AWAIT_STREAM:
		progress_finish(progress, here);
		break;
	case ACTION_AWAIT_CONTEXT:
		progress_finish_context(progress, context, here.ns);
		break;
	case ACTION_RELEASE:
		if (deed->kind == KIND_EVENT)
			free(map_remove(&progress->events, deed->value, 0));
		else if (deed->kind == KIND_STREAM)
			free_stream(map_remove(&progress->streams, deed->value, 0));
		break;
	default:
		break;
	}
}

bool progress_has_finished(const struct progress *progress, struct stream_point point)
{
	const struct stream *stream = map_get(&progress->streams, point.stream, scope_of(point));
	const struct context *context = map_get(&progress->contexts, point.context, 0);
	bool is_blocking = is_per_thread(point.stream) || (stream && stream->is_blocking);

	return (stream && point.ns <= stream->finished_ns) ||
	       (context && (point.ns <= context->finished_ns ||
			    (is_blocking && point.ns <= context->blocking_finished_ns)));
}

void progress_free(struct progress *progress)
{
	map_free(&progress->streams, free_stream);
	map_free(&progress->events, free);
	map_free(&progress->contexts, free);
}
