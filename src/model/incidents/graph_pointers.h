/* The memory that each graph's nodes point to. A zeroed struct knows of no graph. */
#ifndef CULENS_MODEL_INCIDENTS_GRAPH_POINTERS_H
#define CULENS_MODEL_INCIDENTS_GRAPH_POINTERS_H

#include "model/incidents/regions.h"

struct graph_pointer {
	struct region *region; /* Held. It was live when the node was made. */
	uint64_t address;
	struct actor added_by;
	uint64_t kernel; /* Its handle; 0 for a copy or a memset. */
	uint32_t offset; /* Among the kernel's parameters. */
	bool nested;
};

struct graph_pointers {
	struct map graphs;   /* By graph or executable graph. */
	struct map captures; /* By the stream that began each. */
	uint64_t blind_edits;
};

/* To a graph, or else to a capture. One is kept for each region: a copy's, or else the first. */
void graph_pointers_add(struct graph_pointers *pointers, uint64_t graph, uint64_t capture,
			const struct graph_pointer *pointer);

/* Takes any deed. */
void graph_pointers_apply(struct graph_pointers *pointers, const struct deed *deed);

/* The one to freed memory that is surest to be used; or NULL. */
const struct graph_pointer *graph_pointers_find_stale(struct graph_pointers *pointers,
						      const struct regions *regions,
						      uint64_t executable);

/* Whether nothing has taken the place of its memory. */
static inline bool graph_pointer_dangles(const struct graph_pointer *pointer,
					 const struct regions *regions)
{
	return !region_at(&regions->live, pointer->address);
}

void graph_pointers_free(struct graph_pointers *pointers);

#endif
