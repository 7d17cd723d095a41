/*
 * One mapping, cut into chunks. A chunk holds slots of one power of two, or part of one slot, so
 * an address leads straight to its block. The mapping is shared and holds the blocks' records too,
 * so that, as on a GPU, none of it is heap or private memory of the program.
 */
#include "standin/arena.h"

#include <sys/mman.h>

#define SMALLEST_ORDER 9
#define CHUNK_ORDER 21
#define ARENA_ORDER 35
#define CHUNK_SIZE (1UL << CHUNK_ORDER)
#define ARENA_SIZE (1UL << ARENA_ORDER)

struct chunk {
	struct block *slots; /* NULL if it holds records. */
	unsigned order;
};

static struct chunk chunks[ARENA_SIZE / CHUNK_SIZE];
static struct block *free_slots[ARENA_ORDER + 1];
static uintptr_t base;
static size_t carved;

/* What is not carved yet stays unreadable, or a leak checker would search all of it. */
static void *carve(size_t size)
{
	if (!base) {
		void *mapping = mmap(NULL, ARENA_SIZE + CHUNK_SIZE, PROT_NONE,
				     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		if (mapping == MAP_FAILED)
			return NULL;
		madvise(mapping, ARENA_SIZE + CHUNK_SIZE, MADV_DONTDUMP);
		base = ROUND_UP((uintptr_t)mapping, CHUNK_SIZE);
	}
	if (size > ARENA_SIZE - carved ||
	    mprotect((void *)(base + carved), size, PROT_READ | PROT_WRITE))
		return NULL;
	carved += size;
	return (void *)(base + carved - size);
}

static struct block *new_records(size_t count)
{
	static struct block *spare;
	static size_t spare_count;

	if (count > spare_count) {
		struct block *more = carve(CHUNK_SIZE);

		if (!more)
			return NULL;
		spare = more;
		spare_count = CHUNK_SIZE / sizeof(*spare);
	}
	spare_count -= count;
	return spare + spare_count;
}

static struct chunk *chunk_of(CUdeviceptr address)
{
	return &chunks[(address - base) / CHUNK_SIZE];
}

static void add_slots(unsigned order)
{
	size_t size = MOST(1UL << order, CHUNK_SIZE), count = size >> order;
	struct block *slots = new_records(count);
	uintptr_t start = slots ? (uintptr_t)carve(size) : 0;

	if (!start)
		return;
	for (size_t offset = 0; offset < size; offset += CHUNK_SIZE)
		*chunk_of(start + offset) = (struct chunk){slots, order};
	while (count--) {
		slots[count].start = start + (count << order);
		arena_give_back(&slots[count]);
	}
}

struct block *arena_take(size_t size)
{
	unsigned order = SMALLEST_ORDER;
	struct block *block;

	if (size > ARENA_SIZE)
		return NULL;
	while (1UL << order < size)
		order++;
	if (!free_slots[order])
		add_slots(order);
	block = free_slots[order];
	if (block) {
		free_slots[order] = block->next_free;
		block->size = size;
	}
	return block;
}

void arena_give_back(struct block *block)
{
	struct block **list = &free_slots[chunk_of(block->start)->order];

	*block = (struct block){.start = block->start, .next_free = *list};
	*list = block;
}

struct block *arena_find(CUdeviceptr address)
{
	const struct chunk *chunk = address - base < carved ? chunk_of(address) : NULL;
	struct block *block;

	if (!chunk || !chunk->slots)
		return NULL;
	block = &chunk->slots[(address - chunk->slots->start) >> chunk->order];
	return address - block->start < block->size ? block : NULL;
}

void arena_visit(void (*visit)(struct block *block, void *data), void *data)
{
	for (CUdeviceptr address = base; address < base + carved;) {
		const struct chunk *chunk = chunk_of(address);
		struct block *block = arena_find(address);

		if (block)
			visit(block, data);
		address += chunk->slots ? 1UL << chunk->order : CHUNK_SIZE;
	}
}
