/*
 * One reading of one file. Its device code is first listed, unit by unit, where a unit is the file
 * or an archive's member. A batch of units is then read at once, and added in the order listed.
 */
#ifndef CULENS_PARAMS_SCAN_H
#define CULENS_PARAMS_SCAN_H

#include "base/map.h"
#include "params/binary/crew.h"

struct targets {
	struct target items[64]; /* Each once. Any more are left out. */
	size_t count;
};

struct unit {
	const char *origin; /* Lasts as long as the catalog, as does the next. */
	const char *path;   /* If it is a whole file that can be opened again. */
	struct input input;
	bool is_host, has_types;
	size_t piece_count;
	struct targets targets; /* Those that are not wanted too. */
};

struct scan {
	const char *origin;
	const struct read_options *options;
	struct catalog *catalog;
	size_t first_kernel;
	struct crew *crew;
	LIST(struct unit) units;
	LIST(struct piece) pieces;
	uint64_t position;	/* Of the latest member in a thin archive; else 0. */
	uint64_t unpack_credit; /* See UNPACK_RATIO. */
	struct targets targets; /* Of all units. */
	size_t entries[ENTRY_KINDS];
	size_t lto_objects, debug_files;
	/* A container had only entries that cannot be read; and its unit no debug information. */
	bool has_unread, lacks_stubs;
	struct map types;  /* Has a key for each FORM_TYPE that was added. */
	struct error *err; /* Has the first fault. */
	int rc;
	size_t fault_count;
};

void scan_start(struct scan *scan, const char *origin, uint64_t size,
		const struct read_options *options, struct catalog *catalog, struct error *err);

/* Reads what is left, adds the notes, and frees the scan. Returns the first fault. */
int scan_finish(struct scan *scan);

/* The scan goes on after a fault. */
void scan_fault(struct scan *scan, const char *origin, int rc, const char *cause);

/* What is listed from now on belongs to this unit. The pointer lasts until the next, or a flush. */
struct unit *scan_unit(struct scan *scan, const char *origin, const struct input *input);

/* Lists the whole unit as one cubin or PTX. */
void scan_image(struct scan *scan, enum entry_kind kind);

/* Lists the containers in a part of the unit, as a fatbin_finder. False if there was none. */
bool scan_fatbins(struct scan *scan, uint64_t offset, uint64_t size, bool is_loose);

/* Lists an ELF file for the host. In host.c. */
void scan_host(struct scan *scan, const char *origin, const char *path, const struct input *input);

/* Reads all that is listed. Until then the units' inputs must stay open. */
void scan_flush(struct scan *scan);

#endif
