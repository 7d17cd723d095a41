#include "views/export/packets.h"

#include "base/hash.h"
#include "views/export/protobuf.h"

/* With this many strings, both ends forget them all. */
#define MOST_INTERNED (32 * 1024)
#define SEQUENCE 1

/* The numbers of Perfetto's fields and constants. Each starts with its message's name. */
enum {
	TRACE_PACKET = 1,

	TRACEPACKET_TIMESTAMP = 8,
	TRACEPACKET_SEQUENCE = 10,
	TRACEPACKET_EVENT = 11,
	TRACEPACKET_INTERNED = 12,
	TRACEPACKET_FLAGS = 13,
	TRACEPACKET_TRACK = 60,
	TRACEPACKET_STATE_CLEARED = 1,
	TRACEPACKET_NEEDS_STATE = 2,

	EVENT_CATEGORY_IID = 3,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_IID = 10,
	EVENT_TRACK = 11,
	EVENT_COUNTER_VALUE = 30,
	EVENT_FLOW = 47,
	EVENT_TERMINATING_FLOW = 48,

	ANNOTATION_NAME_IID = 1,
	ANNOTATION_UINT = 3,
	ANNOTATION_STRING = 6,
	ANNOTATION_STRING_IID = 17,

	INTERNED_CATEGORIES = 1,
	INTERNED_NAMES = 2,
	INTERNED_ANNOTATION_NAMES = 3,
	INTERNED_ANNOTATION_STRINGS = 29,
	ENTRY_IID = 1,
	ENTRY_STRING = 2,

	DESCRIPTOR_UUID = 1,
	DESCRIPTOR_NAME = 2,
	DESCRIPTOR_PROCESS = 3,
	DESCRIPTOR_THREAD = 4,
	DESCRIPTOR_PARENT = 5,
	DESCRIPTOR_COUNTER = 8,

	TASK_PID = 1, /* Of both a process and a thread. */
	PROCESS_NAME = 6,
	PROCESS_LABELS = 8,
	THREAD_TID = 2,
	THREAD_NAME = 5,
	COUNTER_UNIT = 3,
	COUNTER_IN_BYTES = 3,
};

static void open_packet(struct packets *packets)
{
	struct text *out = &packets->outlet.text;

	packets->packet = proto_open(out, TRACE_PACKET);
	proto_number(out, TRACEPACKET_SEQUENCE, SEQUENCE);
}

static void close_packet(struct packets *packets)
{
	proto_close(&packets->outlet.text, packets->packet);
	outlet_flush_if_full(&packets->outlet);
}

static void clear_state_if_due(struct packets *packets)
{
	if (likely(packets->has_state && packets->interned.count < MOST_INTERNED))
		return;
	map_clear(&packets->interned);
	packets->has_state = true;
	open_packet(packets);
	proto_number(&packets->outlet.text, TRACEPACKET_FLAGS, TRACEPACKET_STATE_CLEARED);
	close_packet(packets);
}

static void describe_task(struct text *out, const struct track *track)
{
	bool is_thread = track->kind == TRACK_OF_THREAD;
	size_t task = proto_open(out, is_thread ? DESCRIPTOR_THREAD : DESCRIPTOR_PROCESS);

	proto_number(out, TASK_PID, track->pid);
	if (is_thread)
		proto_number(out, THREAD_TID, track->tid);
	if (track->name)
		proto_escaped(out, is_thread ? THREAD_NAME : PROCESS_NAME, track->name);
	if (track->label)
		proto_escaped(out, PROCESS_LABELS, track->label);
	proto_close(out, task);
}

void packets_track(struct packets *packets, const struct track *track)
{
	struct text *out = &packets->outlet.text;
	size_t descriptor;

	clear_state_if_due(packets);
	open_packet(packets);
	descriptor = proto_open(out, TRACEPACKET_TRACK);
	proto_number(out, DESCRIPTOR_UUID, track->uuid);
	if (track->parent) {
		proto_number(out, DESCRIPTOR_PARENT, track->parent);
		proto_escaped(out, DESCRIPTOR_NAME, track->name);
	} else {
		describe_task(out, track);
	}
	if (track->kind == TRACK_OF_BYTES) {
		size_t counter = proto_open(out, DESCRIPTOR_COUNTER);

		proto_number(out, COUNTER_UNIT, COUNTER_IN_BYTES);
		proto_close(out, counter);
	}
	proto_close(out, descriptor);
	close_packet(packets);
}

static uint64_t intern(struct packets *packets, uint32_t table, const char *string)
{
	uint64_t hash = hash_string(0, string);
	uintptr_t id = (uintptr_t)map_get(&packets->interned, hash, table);
	size_t entry;

	if (likely(id))
		return id;
	id = packets->interned.count + 1;
	map_put(&packets->interned, hash, table, (void *)id);
	entry = proto_open(&packets->definitions, table);
	proto_number(&packets->definitions, ENTRY_IID, id);
	proto_escaped(&packets->definitions, ENTRY_STRING, string);
	proto_close(&packets->definitions, entry);
	return id;
}

void packets_open(struct packets *packets, enum packet_type type, uint64_t track, uint64_t ns)
{
	struct text *out = &packets->outlet.text;

	clear_state_if_due(packets);
	open_packet(packets);
	proto_number(out, TRACEPACKET_TIMESTAMP, ns);
	if (type == PACKET_BEGIN || type == PACKET_INSTANT)
		proto_number(out, TRACEPACKET_FLAGS, TRACEPACKET_NEEDS_STATE);
	packets->event = proto_open(out, TRACEPACKET_EVENT);
	proto_number(out, EVENT_TYPE, type);
	proto_number(out, EVENT_TRACK, track);
}

void packets_name(struct packets *packets, const char *category, const char *name)
{
	struct text *out = &packets->outlet.text;

	proto_number(out, EVENT_CATEGORY_IID, intern(packets, INTERNED_CATEGORIES, category));
	proto_number(out, EVENT_NAME_IID, intern(packets, INTERNED_NAMES, name));
}

static size_t open_annotation(struct packets *packets, const char *key)
{
	struct text *out = &packets->outlet.text;
	size_t annotation = proto_open(out, EVENT_ANNOTATION);

	proto_number(out, ANNOTATION_NAME_IID, intern(packets, INTERNED_ANNOTATION_NAMES, key));
	return annotation;
}

static void annotate(struct packets *packets, const char *key, uint32_t field, uint64_t value)
{
	size_t annotation = open_annotation(packets, key);

	proto_number(&packets->outlet.text, field, value);
	proto_close(&packets->outlet.text, annotation);
}

void packets_number(struct packets *packets, const char *key, uint64_t value)
{
	annotate(packets, key, ANNOTATION_UINT, value);
}

void packets_string(struct packets *packets, const char *key, const char *value)
{
	annotate(packets, key, ANNOTATION_STRING_IID,
		 intern(packets, INTERNED_ANNOTATION_STRINGS, value));
}

void packets_paragraph(struct packets *packets, const char *key, const struct text *value)
{
	size_t annotation = open_annotation(packets, key);

	proto_bytes(&packets->outlet.text, ANNOTATION_STRING, value->bytes, value->length);
	proto_close(&packets->outlet.text, annotation);
}

void packets_flow(struct packets *packets, uint64_t id, bool ends)
{
	proto_fixed64(&packets->outlet.text, ends ? EVENT_TERMINATING_FLOW : EVENT_FLOW, id);
}

void packets_close(struct packets *packets)
{
	struct text *out = &packets->outlet.text, *definitions = &packets->definitions;

	proto_close(out, packets->event);
	if (definitions->length)
		proto_bytes(out, TRACEPACKET_INTERNED, definitions->bytes, definitions->length);
	definitions->length = 0;
	close_packet(packets);
}

void packets_end(struct packets *packets, uint64_t track, uint64_t ns)
{
	packets_open(packets, PACKET_END, track, ns);
	packets_close(packets);
}

void packets_counter(struct packets *packets, uint64_t track, uint64_t ns, uint64_t value)
{
	packets_open(packets, PACKET_COUNTER, track, ns);
	proto_number(&packets->outlet.text, EVENT_COUNTER_VALUE, value);
	packets_close(packets);
}

void packets_free(struct packets *packets)
{
	map_free(&packets->interned, NULL);
	text_free(&packets->definitions);
	text_free(&packets->outlet.text);
}
