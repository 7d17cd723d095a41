#include "model/communicators.h"

#include <stdlib.h>

struct communicator *communicators_add(struct communicators *communicators,
				       const struct communicator *made)
{
	struct communicator *communicator = memory_copy(made, sizeof(*made));

	for (size_t i = communicators->list.count; i-- && !communicator->ordinal;) {
		const struct communicator *earlier = communicators->list.items[i];

		if (earlier->origin == made->origin && earlier->rank == made->rank)
			communicator->ordinal = earlier->ordinal + 1;
	}
	*list_push(&communicators->list) = communicator;
	if (made->handle)
		map_put(&communicators->by_handle, made->handle, 0, communicator);
	return communicator;
}

struct communicator *communicators_find(const struct communicators *communicators, uint64_t handle)
{
	return map_get(&communicators->by_handle, handle, 0);
}

static void destroy(struct communicator *communicator)
{
	free(communicator->ring);
	free(communicator);
}

/* The first stays, since it tells the job. */
static void forget_oldest_released(struct communicators *communicators)
{
	for (size_t i = 1; i < communicators->list.count; i++) {
		if (communicators->list.items[i]->handle)
			continue;
		destroy(communicators->list.items[i]);
		list_remove(&communicators->list, i);
		communicators->released--;
		return;
	}
}

void communicators_leave(struct communicators *communicators, struct communicator *communicator,
			 enum communicator_state state, uint64_t ns, bool is_gone)
{
	if (communicator->state == COMMUNICATOR_OPEN) {
		communicator->state = state;
		communicator->left_ns = ns;
	}
	if (!is_gone)
		return;
	map_remove(&communicators->by_handle, communicator->handle, 0);
	communicator->handle = 0;
	if (++communicators->released > RELEASED_KEPT)
		forget_oldest_released(communicators);
}

const struct communicator *communicators_world(const struct communicators *communicators)
{
	const struct communicator *world = NULL;
	bool has_several_ranks = false;

	for (size_t i = 0; i < communicators->list.count; i++) {
		const struct communicator *each = communicators->list.items[i];

		if (each->size > (world ? world->size : 1)) {
			world = each;
			has_several_ranks = false;
		} else if (world && each->origin == world->origin && each->rank != world->rank) {
			has_several_ranks = true;
		}
	}
	return has_several_ranks ? NULL : world;
}

void communicators_free(struct communicators *communicators)
{
	for (size_t i = 0; i < communicators->list.count; i++)
		destroy(communicators->list.items[i]);
	free(communicators->list.items);
	map_free(&communicators->by_handle, NULL);
}

void communicator_enter(struct communicator *communicator, const struct collective *collective)
{
	const struct collective *last =
		communicator_collective(communicator, communicator->collectives);

	if (last && collective->ns > last->ns)
		communicator->longest_pause_ns =
			MOST(communicator->longest_pause_ns, collective->ns - last->ns);
	if (!communicator->ring)
		communicator->ring = memory_zeroed(COLLECTIVES_KEPT, sizeof(*collective));
	communicator->ring[++communicator->collectives % COLLECTIVES_KEPT] = *collective;
	communicator->kept = LEAST(communicator->kept + 1, COLLECTIVES_KEPT);
}

const struct collective *communicator_collective(const struct communicator *communicator,
						 uint64_t number)
{
	return number <= communicator->collectives &&
			       communicator->collectives - number < communicator->kept
		       ? &communicator->ring[number % COLLECTIVES_KEPT]
		       : NULL;
}
