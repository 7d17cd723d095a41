/* Where the recorder's events go. */
#ifndef CULENS_RECORDER_OUTLET_H
#define CULENS_RECORDER_OUTLET_H

#include "format/ring.h"
#include "recorder/describer.h"
#include "recorder/namer.h"
#include "recorder/timebase.h"

/* A batch is closed once its records take this much. */
#define OUTLET_BATCH_SIZE (12 * KIB)

struct outlet {
	struct timebase timebase;
	struct event_sink sink;
	struct namer *namer; /* NULL if nobody will see a stack. */
	struct describer *describer;
	uint64_t latest_ns; /* The end of the latest event. */
	uint64_t copies[(OUTLET_BATCH_SIZE + RING_MAX_RECORD) / 8]; /* Of a batch's records. */
	union record_buffer scratch;
};

/* Events come from one ring, in order of their end. A kernel's is earlier, but its call follows. */
static inline void outlet_send(struct outlet *outlet, const struct event *events, size_t count)
{
	const struct event *last = &events[count - 1];

	outlet->latest_ns = MOST(outlet->latest_ns, last->start_ns + last->duration_ns);
	outlet->sink.take(outlet->sink.context, events, count);
}

/* Waits as errands_send does. Returns the flags for a mark: what is still to come. */
static inline int outlet_send_answers(struct outlet *outlet, uint64_t now_ns, int64_t patience_ns)
{
	int pending = 0;

	if (describer_send(outlet->describer, outlet->sink, now_ns, patience_ns))
		pending |= MARK_LAYOUTS_PENDING;
	if (outlet->namer && namer_send(outlet->namer, outlet->sink, now_ns, patience_ns))
		pending |= MARK_PLACES_PENDING;
	return pending;
}

/* Sends a record that has no duration. */
static inline void outlet_state(struct outlet *outlet, const struct record *record, uint32_t image,
				uint64_t when_ns)
{
	outlet_send(outlet, &(struct event){record, when_ns, 0, image}, 1);
}

static inline void outlet_text(struct outlet *outlet, const struct record *header, uint32_t image,
			       uint64_t when_ns, const void *bytes, size_t size)
{
	outlet->scratch.record = *header;
	record_set_text(&outlet->scratch, bytes, size);
	outlet_state(outlet, &outlet->scratch.record, image, when_ns);
}

static inline void outlet_note(struct outlet *outlet, enum note_kind kind, uint32_t image,
			       uint64_t when_ns, const char *text, size_t length)
{
	outlet_text(outlet, &(struct record){.kind = RECORD_NOTE, .result = kind}, image, when_ns,
		    text, length);
}

static inline void outlet_drops(struct outlet *outlet, uint32_t image, uint64_t when_ns,
				uint64_t count)
{
	outlet->scratch.record = (struct record){.kind = RECORD_DROPS, .words = 1};
	outlet->scratch.record.payload[0] = count;
	if (count)
		outlet_state(outlet, &outlet->scratch.record, image, when_ns);
}

#endif
