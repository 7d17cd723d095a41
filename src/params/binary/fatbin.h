/* A fatbin is a container of entries: the same code for several targets, each perhaps packed. */
#ifndef CULENS_PARAMS_FATBIN_H
#define CULENS_PARAMS_FATBIN_H

#include "params/binary/input.h"
#include "params/catalog.h"

enum entry_kind {
	ENTRY_PTX,
	ENTRY_CUBIN,
	ENTRY_LTO, /* From here on they cannot be read. */
	ENTRY_OBFUSCATED,
	ENTRY_UNKNOWN,
	ENTRY_KINDS,
};

enum entry_packing {
	PACKING_NONE,
	PACKING_LZ4,
	PACKING_ZSTD,
};

struct fatbin_entry {
	struct input payload;
	uint64_t size; /* Unpacked, as it is stated. */
	enum entry_kind kind;
	enum entry_packing packing;
	struct target target; /* A cubin has the PTX version of its container. */
	bool is_debug;
};

/* Set the first two, and zero the rest. */
struct fatbin_finder {
	struct input region;
	bool is_loose; /* Other data may lie between the containers. Else only zeros do. */
	LIST(struct fatbin_entry) entries; /* Of the latest container. */
	uint64_t at;
	bool was_damaged;
	struct text window; /* A copy of the region from window_start on. */
	uint64_t window_start;
};

bool fatbin_starts(const char *head, size_t size);

/*
 * 1 for a container and 0 at the end. Damage is -EINVAL: `entries` has those that came before it,
 * and the search can go on. After any other failure it is at its end.
 */
int fatbin_next(struct fatbin_finder *finder, struct error *err);
void fatbin_finder_free(struct fatbin_finder *finder);

#endif
