/*
 * A script is a recording in a form that survives mutation: a head, then entries, with no checksum
 * and nothing packed. It names functions by a hash, so it also survives new API tables.
 */
#ifndef CULENS_FUZZ_SCRIPT_H
#define CULENS_FUZZ_SCRIPT_H

#include "format/file.h"
#include "fuzz/support/fuzz.h"

/* Changes one number in the tables that the script needs. A zeroed one changes nothing. */
struct script_patch {
	uint8_t table, change, amount;
	uint16_t number;
};

struct script_head {
	uint64_t view;
	struct script_patch patches[4];
};

/* Its record's payload follows. A capture's member counts from its function's first parameter. */
struct script_entry {
	uint64_t start_ns, duration_ns;
	uint32_t image;
	uint32_t function_name; /* Its checksum; or else the record's own number stands. */
};

struct script {
	struct script_head head;
	LIST(struct script_entry *) entries; /* Each a block of its own. */
};

static inline struct record *script_record(const struct script_entry *entry)
{
	return (struct record *)(entry + 1);
}

static inline size_t script_entry_size(const struct script_entry *entry)
{
	return sizeof(*entry) + record_size(script_record(entry));
}

static inline struct event script_event(const struct script_entry *entry)
{
	return (struct event){script_record(entry), entry->start_ns, entry->duration_ns,
			      entry->image};
}

uint32_t script_name_of(const struct api_tables *api, uint32_t function);

/* Its row in the built-in tables; or -1. */
int script_function(uint32_t name);

/* The capture after `previous`, or with NULL the first, in a valid call; or NULL. */
struct capture *script_next_capture(const struct api_tables *api, struct record *call,
				    struct capture *previous);

/* Any bytes are a script. */
struct script script_read(const uint8_t *data, size_t size);

/* Leaves out the entries that do not fit. Returns the size. */
size_t script_write(const struct script *script, uint8_t *data, size_t room);
void script_free(struct script *script);

/* Gives the events that the recording is to have. The script is now in terms of these tables. */
typedef void script_sender(const struct script *script, const struct api_tables *api,
			   struct event_sink to);

/* Just the script's own. */
script_sender script_send;

/* Makes a recording of it, with or without its patches, and gives that to its view. */
void script_play(const uint8_t *data, size_t size, bool patches, script_sender *send);

/* As LLVMFuzzerCustomMutator, which changes the head's patches only if asked; and its crossover. */
size_t script_mutate(uint8_t *data, size_t size, size_t room, unsigned seed, bool patches);
size_t script_cross(const uint8_t *first, size_t first_size, const uint8_t *second,
		    size_t second_size, uint8_t *out, size_t room, unsigned seed);

/* Runs one of the commands that read a recording, in one of its forms. */
void fuzz_view(char *path, uint64_t view, bool must_open);

#endif
