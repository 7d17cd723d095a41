#include "model/footprint.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/order.h"

#define MAX_RANGES 4096

/* In bits. */
struct axis {
	uint64_t count, stride;
};

static void add(struct footprint *footprint, uint64_t from, uint64_t to)
{
	if (from < to)
		*list_push(&footprint->ranges) = (struct range){from, to};
}

struct footprint footprint_of_bytes(uint64_t address, uint64_t size)
{
	struct footprint footprint = {0};

	add(&footprint, address, address + size);
	return footprint;
}

static int by_stride(const void *left, const void *right)
{
	return ORDER(((const struct axis *)left)->stride, ((const struct axis *)right)->stride);
}

/* Leaves out those along which nothing moves. Returns how many are left, or -1 if it is empty. */
static int sorted_axes(const struct shape *shape, struct axis axes[SHAPE_MAX_RANK])
{
	int count = 0;

	for (uint32_t i = 0; i < shape->rank; i++) {
		if (shape->dims[i] <= 0)
			return -1;
		if (shape->dims[i] > 1 && shape->strides[i] > 0)
			axes[count++] = (struct axis){shape->dims[i], (uint64_t)shape->strides[i] *
									      shape->element->bits};
	}
	qsort(axes, count, sizeof(*axes), by_stride);
	return count;
}

struct footprint footprint_of_shape(uint64_t address, const struct shape *shape)
{
	struct footprint footprint = {0};
	struct axis axes[SHAPE_MAX_RANK];
	int count = sorted_axes(shape, axes), first = 0;
	uint64_t run = shape->element->bits, span, runs = 1;

	for (; first < count && axes[first].stride <= run; first++)
		run += (axes[first].count - 1) * axes[first].stride;
	span = run;
	for (int i = first; i < count; i++) {
		footprint.has_gaps |= axes[i].stride < span || axes[i].stride % 8 ||
				      axes[i].count > MAX_RANGES / runs;
		span += (axes[i].count - 1) * axes[i].stride;
		runs = footprint.has_gaps ? 1 : runs * axes[i].count;
	}
	for (uint64_t n = 0; count >= 0 && n < runs; n++) {
		uint64_t from = address, rest = n;

		for (int i = first; i < count; rest /= axes[i++].count)
			from += rest % axes[i].count * axes[i].stride / 8;
		add(&footprint, from, from + ((footprint.has_gaps ? span : run) + 7) / 8);
	}
	return footprint;
}

uint64_t footprint_overlap(const struct footprint *a, const struct footprint *b)
{
	uint64_t size = 0;

	for (size_t i = 0, j = 0; i < a->ranges.count && j < b->ranges.count;) {
		struct range x = a->ranges.items[i], y = b->ranges.items[j];
		uint64_t from = MOST(x.from, y.from), to = LEAST(x.to, y.to);

		size += to - LEAST(from, to);
		i += x.to <= y.to;
		j += x.to > y.to;
	}
	return size;
}

uint64_t footprint_size(const struct footprint *footprint)
{
	return footprint_overlap(footprint, footprint);
}

void footprint_subtract(struct footprint *footprint, const struct footprint *other)
{
	struct footprint left = {.has_gaps = footprint->has_gaps};
	size_t next = 0;

	for (size_t i = 0; i < footprint->ranges.count; i++) {
		struct range range = footprint->ranges.items[i];

		for (; next < other->ranges.count && other->ranges.items[next].from < range.to;
		     next++) {
			add(&left, range.from, other->ranges.items[next].from);
			range.from = MOST(range.from, other->ranges.items[next].to);
			/* It may reach into the next range too. */
			if (range.from >= range.to)
				break;
		}
		add(&left, range.from, range.to);
	}
	footprint_free(footprint);
	*footprint = left;
}

void footprint_free(struct footprint *footprint)
{
	free(footprint->ranges.items);
	*footprint = (struct footprint){0};
}
