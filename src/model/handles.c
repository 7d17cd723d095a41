#include "model/handles.h"

#include <stdlib.h>

#define MAX_RELEASED 4096

struct entry {
	uint64_t number, earlier_number;
	uint64_t since_ns;
	bool released;
};

uint64_t handles_find(const struct handles *handles, struct handle handle, uint64_t start_ns)
{
	const struct entry *entry = map_get(&handles->entries, handle.family, handle.value);

	if (!entry)
		return 0;
	return start_ns < entry->since_ns && entry->earlier_number ? entry->earlier_number
								   : entry->number;
}

uint64_t handles_acquire(struct handles *handles, struct handle handle, uint64_t since_ns)
{
	uint64_t *last = map_get_or_add(&handles->last_numbers, handle.family, 0, sizeof(*last));
	struct entry *entry =
		map_get_or_add(&handles->entries, handle.family, handle.value, sizeof(*entry));

	*entry = (struct entry){++*last, entry->number, since_ns, false};
	return entry->number;
}

void handles_release(struct handles *handles, struct handle handle, uint64_t start_ns)
{
	struct entry *entry = map_get(&handles->entries, handle.family, handle.value);
	struct handle *oldest;

	/* Another thread's acquisition may have begun first, and then got what this call freed. */
	if (!entry || start_ns < entry->since_ns)
		return;
	entry->released = true;
	if (handles->released.count < MAX_RELEASED) {
		*list_push(&handles->released) = handle;
		return;
	}
	oldest = &handles->released.items[handles->oldest_released++ % MAX_RELEASED];
	entry = map_get(&handles->entries, oldest->family, oldest->value);
	if (entry && entry->released &&
	    (oldest->family != handle.family || oldest->value != handle.value))
		free(map_remove(&handles->entries, oldest->family, oldest->value));
	*oldest = handle;
}

void handles_free(struct handles *handles)
{
	map_free(&handles->entries, free);
	map_free(&handles->last_numbers, free);
	free(handles->released.items);
	*handles = (struct handles){0};
}
