/* One sequence of Perfetto's trace packets: tracks, and events whose strings are interned. */
#ifndef CULENS_VIEWS_EXPORT_PACKETS_H
#define CULENS_VIEWS_EXPORT_PACKETS_H

#include "views/export/outlet.h"

/* As TrackEvent.Type. */
enum packet_type {
	PACKET_BEGIN = 1,
	PACKET_END = 2,
	PACKET_INSTANT = 3,
	PACKET_COUNTER = 4,
};

enum track_kind {
	TRACK_OF_SLICES,
	TRACK_OF_BYTES,
	TRACK_OF_PROCESS,
	TRACK_OF_THREAD,
};

struct track {
	enum track_kind kind;
	uint64_t uuid, parent; /* A process and a thread have no parent, but a pid. */
	int32_t pid, tid;
	const char *name;  /* A thread's may be NULL. */
	const char *label; /* Of a process; or NULL. */
};

/* A zeroed struct with its outlet's target is ready. */
struct packets {
	struct outlet outlet;
	struct map interned; /* By hash and table: the id, as a pointer. */
	bool has_state;
	struct text definitions; /* That the open event needs. */
	size_t packet, event;	 /* Where those were opened. */
};

/* A track is described before its events, and may be again. */
void packets_track(struct packets *packets, const struct track *track);

/* An event is opened, given its details, and closed. Strings may be any bytes. */
void packets_open(struct packets *packets, enum packet_type type, uint64_t track, uint64_t ns);
void packets_name(struct packets *packets, const char *category, const char *name);
void packets_number(struct packets *packets, const char *key, uint64_t value);
void packets_string(struct packets *packets, const char *key, const char *value);

/* This one is already escaped, and keeps its lines. */
void packets_paragraph(struct packets *packets, const char *key, const struct text *value);

/* An arrow goes from the event that starts a flow to the later one that ends it. */
void packets_flow(struct packets *packets, uint64_t id, bool ends);
void packets_close(struct packets *packets);

/* Whole events. */
void packets_end(struct packets *packets, uint64_t track, uint64_t ns);
void packets_counter(struct packets *packets, uint64_t track, uint64_t ns, uint64_t value);

void packets_free(struct packets *packets);

#endif
