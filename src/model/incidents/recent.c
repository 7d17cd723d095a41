#include "model/incidents/recent.h"

#include <stdlib.h>

#define PARAMS_ROOM (512 * KIB)
/* No stream has this identity, so only a wait for the context covers what is on it. */
#define ENDED_STREAM 1

static uint64_t keep_params(struct recent *recent, const struct capture *params)
{
	size_t span = capture_span(params->size), at = recent->params_end % PARAMS_ROOM;

	if (at + span > PARAMS_ROOM) {
		recent->params_end += PARAMS_ROOM - at;
		at = 0;
	}
	if (unlikely(at + span >= recent->params.capacity))
		text_room(&recent->params, at + span);
	memcpy(recent->params.bytes + at, params, sizeof(*params) + params->size);
	recent->params_end += span;
	return recent->params_end - span + 1;
}

struct recent_launch *recent_add(struct recent *recent, const struct seen_call *call,
				 uint64_t context)
{
	struct recent_launch *launch;

	if (recent->count < RECENT_LAUNCHES) {
		launch = list_push(&recent->launches);
	} else {
		launch = recent_at(recent, recent->count);
		recent->forgotten = launch->has_finished ? (struct stream_point){0} : launch->end;
	}
	recent->count++;
	*launch = (struct recent_launch){
		call->at,
		{context, call->stream, call->at.ns + call->event->duration_ns},
		call->launched,
		call->params ? keep_params(recent, call->params) : 0,
		.is_graph = call->meaning->job == JOB_GRAPH,
		.nested = call->event->record->depth,
	};
	return launch;
}

const struct capture *recent_params(const struct recent *recent, const struct recent_launch *launch)
{
	uint64_t at = launch->params_at - 1;

	if (!launch->params_at || recent->params_end - at > PARAMS_ROOM)
		return NULL;
	return (const struct capture *)(recent->params.bytes + at % PARAMS_ROOM);
}

void recent_settle(struct recent *recent, const struct progress *progress)
{
	for (size_t i = 0; i < recent->launches.count; i++) {
		struct recent_launch *launch = &recent->launches.items[i];

		launch->has_finished |= progress_has_finished(progress, launch->end);
	}
}

void recent_end_stream(struct recent *recent, const struct progress *progress, uint64_t stream)
{
	for (size_t i = 0; i < recent->launches.count; i++) {
		struct recent_launch *launch = &recent->launches.items[i];

		if (launch->end.stream != stream)
			continue;
		launch->has_finished |= progress_has_finished(progress, launch->end);
		launch->end.stream = ENDED_STREAM;
	}
}

void recent_free(struct recent *recent)
{
	free(recent->launches.items);
	text_free(&recent->params);
}
