#include "model/incidents/graph_pointers.h"

#include <stdlib.h>

struct graph {
	LIST(struct graph_pointer) pointers;
	struct map indexes; /* By region, from 1. */
	uint64_t blind_edits;
	uint64_t checked_at; /* The regions' changes, when `stale` was found. */
	const struct graph_pointer *stale;
};

static void free_graph(void *context)
{
	struct graph *graph = context;

	if (!graph)
		return;
	for (size_t i = 0; i < graph->pointers.count; i++)
		region_drop(graph->pointers.items[i].region);
	free(graph->pointers.items);
	map_free(&graph->indexes, NULL);
	free(graph);
}

static void forget(struct map *graphs, uint64_t key)
{
	free_graph(map_remove(graphs, key, 0));
}

static void add(struct graph *graph, const struct graph_pointer *pointer)
{
	uintptr_t index = (uintptr_t)map_get(&graph->indexes, (uintptr_t)pointer->region, 0);

	graph->checked_at = 0;
	if (!index) {
		*list_push(&graph->pointers) = *pointer;
		map_put(&graph->indexes, (uintptr_t)region_hold(pointer->region), 0,
			(void *)graph->pointers.count);
	} else if (!pointer->kernel && graph->pointers.items[index - 1].kernel) {
		graph->pointers.items[index - 1] = *pointer;
	}
}

/*
 * A call that changes a node does not say in which graph. So all that is known of graphs is
 * doubted from then on; what is known of executable ones stays true.
 */
static struct graph *find_graph(struct graph_pointers *pointers, uint64_t handle)
{
	const struct graph *graph = map_get(&pointers->graphs, handle, 0);

	if (graph && graph->blind_edits < pointers->blind_edits)
		forget(&pointers->graphs, handle);
	return map_get(&pointers->graphs, handle, 0);
}

static struct graph *graph_of(struct graph_pointers *pointers, uint64_t handle)
{
	struct graph *graph = find_graph(pointers, handle);

	if (!graph) {
		graph = map_get_or_add(&pointers->graphs, handle, 0, sizeof(*graph));
		graph->blind_edits = pointers->blind_edits;
	}
	return graph;
}

void graph_pointers_add(struct graph_pointers *pointers, uint64_t graph, uint64_t capture,
			const struct graph_pointer *pointer)
{
	add(graph ? graph_of(pointers, graph)
		  : map_get_or_add(&pointers->captures, capture, 0, sizeof(struct graph)),
	    pointer);
}

static void add_all(struct graph_pointers *pointers, const struct graph *from, uint64_t to)
{
	struct graph *graph = from && to ? graph_of(pointers, to) : NULL;

	for (size_t i = 0; graph && graph != from && i < from->pointers.count; i++)
		add(graph, &from->pointers.items[i]);
}

void graph_pointers_apply(struct graph_pointers *pointers, const struct deed *deed)
{
	switch (deed->action) {
	case ACTION_BEGIN_CAPTURE:
		forget(&pointers->captures, deed->stream);
		break;
	case ACTION_END_CAPTURE:
		add_all(pointers, map_get(&pointers->captures, deed->stream, 0), deed->value);
		forget(&pointers->captures, deed->stream);
		break;
	case ACTION_INSTANTIATE:
		forget(&pointers->graphs, deed->value);
		add_all(pointers, find_graph(pointers, deed->owner), deed->value);
		break;
	case ACTION_ADD_NODE:
		add_all(pointers, find_graph(pointers, deed->value), deed->owner);
		break;
	case ACTION_EDIT_NODE:
		pointers->blind_edits += !deed->owner;
		forget(&pointers->graphs, deed->owner);
		break;
	case ACTION_FORGET_GRAPH:
		forget(&pointers->graphs, deed->value);
		break;
	default:
		break;
	}
}

/* 0 where it is good. To map other memory at an address is how a graph is meant to be moved. */
static int weight_of(const struct graph_pointer *pointer, const struct regions *regions)
{
	if (!pointer->region->released_by.call || pointer->region->kind == KIND_REGISTERED)
		return 0;
	if (graph_pointer_dangles(pointer, regions))
		return pointer->kernel ? 3 - pointer->nested : 4;
	return pointer->region->kind != KIND_MAPPING;
}

const struct graph_pointer *graph_pointers_find_stale(struct graph_pointers *pointers,
						      const struct regions *regions,
						      uint64_t executable)
{
	struct graph *graph = map_get(&pointers->graphs, executable, 0);
	int heaviest = 0;

	if (!graph || graph->checked_at == regions->changes)
		return graph ? graph->stale : NULL;
	graph->checked_at = regions->changes;
	graph->stale = NULL;
	for (size_t i = 0; i < graph->pointers.count; i++) {
		int weight = weight_of(&graph->pointers.items[i], regions);

		if (weight > heaviest) {
			heaviest = weight;
			graph->stale = &graph->pointers.items[i];
		}
	}
	return graph->stale;
}

void graph_pointers_free(struct graph_pointers *pointers)
{
	map_free(&pointers->graphs, free_graph);
	map_free(&pointers->captures, free_graph);
}
