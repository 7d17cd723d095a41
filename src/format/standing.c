#include "format/standing.h"

#include <stdlib.h>

#include "base/hash.h"

/* What makes two records of a kind the same. Of those, the latest stands. */
enum identity {
	PASSING,
	BY_CONTENT, /* In whichever image. */
	BY_PIECE,   /* Likewise, but only as a part of the same whole. */
	BY_FILE,    /* The first string after a word. */
	BY_IMAGE,   /* And by its function. */
	BY_IMAGE_AND_CONTENT,
	BY_IMAGE_AND_WORD,
};

static const uint8_t identities[UINT8_MAX + 1] = {
	[RECORD_COMMAND] = BY_IMAGE,
	[RECORD_PROCESS] = BY_IMAGE,
	[RECORD_TITLE] = BY_IMAGE,
	[RECORD_LAUNCH] = BY_IMAGE,
	[RECORD_NOTE] = BY_IMAGE_AND_CONTENT,
	[RECORD_OBJECT] = BY_CONTENT,
	[RECORD_FRAME] = BY_CONTENT,
	[RECORD_PLACE] = BY_CONTENT,
	[RECORD_STACK] = BY_CONTENT,
	[RECORD_NAME] = BY_CONTENT,
	[RECORD_LAYOUT] = BY_PIECE,
	[RECORD_LABEL] = BY_FILE,
	[RECORD_FORK] = BY_IMAGE,
	[RECORD_TIMING] = BY_IMAGE,
	[RECORD_RANGE] = BY_IMAGE_AND_WORD,
};

/* Some kinds also tell of moments. */
static bool is_passing(const struct record *record)
{
	return (record->kind == RECORD_RANGE && record->function != RANGE_NAME_THREAD) ||
	       (record->kind == RECORD_FORK && record->function != FORK_INHERITED) ||
	       (record->kind == RECORD_TIMING && record->function == TIMING_LOST);
}

static uint64_t identity_of(struct standing *standing, const struct event *event)
{
	const struct record *record = event->record;
	uint64_t in_image = hash_word(event->image, (uint64_t)record->function << 32);
	uint64_t content = hash_bytes(hash_word(record->function, (uint64_t)record->result << 32),
				      record->payload, record->words * 8UL);

	switch (identities[record->kind]) {
	case BY_PIECE:
		if (((const struct record_piece *)record->payload)->offset)
			content = hash_word(standing->last_piece, content);
		return standing->last_piece = content;
	case BY_FILE:
		return hash_string(0, (const char *)(record->payload + 1));
	case BY_IMAGE:
		return in_image;
	case BY_IMAGE_AND_CONTENT:
		return hash_word(in_image, content);
	case BY_IMAGE_AND_WORD:
		return hash_word(in_image, record->payload[0]);
	default:
		return content;
	}
}

static NEVER_INLINE void keep(struct standing *standing, const struct event *event)
{
	struct event *kept = map_get_or_add(&standing->by_identity, identity_of(standing, event),
					    event->record->kind, sizeof(*kept));

	if (!kept->record)
		*list_push(&standing->events) = kept;
	free((void *)kept->record);
	*kept = *event;
	kept->record = memory_copy(event->record, record_size(event->record));
}

void standing_take(struct standing *standing, const struct event *events, size_t count)
{
	for (const struct event *event = events; event < events + count; event++)
		if (unlikely(identities[event->record->kind]) && !is_passing(event->record))
			keep(standing, event);
}

void standing_repeat(const struct standing *standing, struct event_sink to)
{
	for (size_t i = 0; i < standing->events.count; i++)
		event_send(to, standing->events.items[i]);
}

void standing_free(struct standing *standing)
{
	for (size_t i = 0; i < standing->events.count; i++)
		free((void *)standing->events.items[i]->record);
	free(standing->events.items);
	map_free(&standing->by_identity, free);
}
