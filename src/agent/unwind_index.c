#include "agent/unwind_index.h"

#include <stdint.h>

#include "agent/objects.h"

/* Version 1, with 4-byte fields: an offset from itself, a count, and offsets from the index. */
#define USUAL_FORM 0x3b031b01

struct index {
	uint32_t form;
	int32_t tables;
	uint32_t count;
	struct {
		int32_t function, fde;
	} rows[];
};

/* With 4-byte addresses, of which the first counts from itself. */
struct fde {
	uint32_t length, cie;
	int32_t function, size;
} __attribute__((packed));

static const struct index *index_of(const struct object *object)
{
	for (size_t i = 0; i < object->segment_count; i++)
		if (object->segments[i].p_type == PT_GNU_EH_FRAME)
			return (const void *)(object->base + object->segments[i].p_vaddr);
	return NULL;
}

static size_t rows_up_to(const struct index *index, intptr_t offset)
{
	size_t low = 0, high = index->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (index->rows[middle].function <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool unwind_index_search(const void *address, const void **fde, void **function)
{
	const struct index *index;
	const struct fde *entry;
	struct object object;
	uintptr_t start;
	size_t rows;

	if (!object_at(address, &object))
		return true;
	index = index_of(&object);
	if (!index)
		return object.segment_count;
	if ((uintptr_t)index % _Alignof(struct index) || index->form != USUAL_FORM)
		return false;
	rows = rows_up_to(index, (intptr_t)((uintptr_t)address - (uintptr_t)index));
	if (!rows)
		return true;
	start = (uintptr_t)index + index->rows[rows - 1].function;
	entry = (const void *)((uintptr_t)index + index->rows[rows - 1].fde);
	/* With 8-byte addresses, what would be the size is an offset's sign: 0 or -1. */
	if ((uintptr_t)entry + offsetof(struct fde, function) + entry->function != start ||
	    entry->size <= 0)
		return false;
	if ((uintptr_t)address - start < (uintptr_t)entry->size) {
		*fde = entry;
		*function = (void *)start;
	}
	return true;
}
