#include "model/footprint.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/order.h"

#define MAX_RANGES 4096

/* In bits. */
struct axis {
	uint64_t count, stride;
};

/* Counted from a period before its first tooth, so only a difference means anything. */
static uint64_t combed_below(struct comb comb, uint64_t address)
{
	uint64_t shifted = address + comb.period - comb.phase;

	if (!comb.period)
		return address;
	return shifted / comb.period * comb.width + LEAST(shifted % comb.period, comb.width);
}

static uint64_t on_comb(struct comb comb, struct range range)
{
	return range.from < range.to ? combed_below(comb, range.to) - combed_below(comb, range.from)
				     : 0;
}

/* At most, where their periods differ. */
static uint64_t on_both(struct comb a, struct comb b, struct range range)
{
	uint64_t start, end, size = 0;

	if (!a.period || a.period != b.period)
		return LEAST(on_comb(a, range), on_comb(b, range));
	/* From the start of one of a's teeth: b's next can meet its end, and b's last its start. */
	start = (b.phase + a.period - a.phase) % a.period;
	end = start + b.width;
	if (start < a.width)
		size += on_comb((struct comb){a.period, b.phase, LEAST(end, a.width) - start},
				range);
	if (end > a.period)
		size += on_comb((struct comb){a.period, a.phase, LEAST(end - a.period, a.width)},
				range);
	return size;
}

static void add(struct footprint *footprint, uint64_t from, uint64_t to)
{
	if (on_comb(footprint->comb, (struct range){from, to}))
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

/* Lists runs of `run` bits along the axes. If it cannot, it lists their span and returns false. */
static bool list_runs(struct footprint *footprint, uint64_t address, uint64_t run,
		      const struct axis *axes, int count)
{
	uint64_t span = run, runs = 1;
	bool listed = true;

	for (int i = 0; i < count; i++) {
		listed &= axes[i].stride >= span && axes[i].stride % 8 == 0 &&
			  axes[i].count <= MAX_RANGES / runs;
		span += (axes[i].count - 1) * axes[i].stride;
		runs = listed ? runs * axes[i].count : 1;
	}
	footprint->ranges.count = 0;
	for (uint64_t n = 0; n < runs; n++) {
		uint64_t from = address, rest = n;

		for (int i = 0; i < count; rest /= axes[i++].count)
			from += rest % axes[i].count * axes[i].stride / 8;
		add(footprint, from, from + ((listed ? run : span) + 7) / 8);
	}
	return listed;
}

/* Takes into `run` the axes that leave no gap in it. Returns how many. */
static int join_axes(uint64_t *run, const struct axis *axes, int count)
{
	int joined = 0;

	for (; joined < count && axes[joined].stride <= *run; joined++)
		*run += (axes[joined].count - 1) * axes[joined].stride;
	return joined;
}

/* Makes a comb of the first axis, if the others keep in step with it. */
static bool list_combed(struct footprint *footprint, uint64_t address, uint64_t run,
			const struct axis *axes, int count)
{
	uint64_t period = axes[0].stride, whole = period;
	int joined = join_axes(&whole, axes, count);

	for (int i = 0; i < count; i++)
		if (axes[i].stride % period || period % 8)
			return false;
	if (!list_runs(footprint, address, whole - period + run, axes + joined, count - joined))
		return false;
	footprint->comb = (struct comb){period / 8, address % (period / 8), (run + 7) / 8};
	return true;
}

struct footprint footprint_of_shape(uint64_t address, const struct shape *shape)
{
	struct footprint footprint = {0};
	struct axis axes[SHAPE_MAX_RANK];
	int count = sorted_axes(shape, axes), joined;
	uint64_t run = shape->element->bits;

	if (count < 0)
		return footprint;
	joined = join_axes(&run, axes, count);
	footprint.has_gaps = !list_runs(&footprint, address, run, axes + joined, count - joined) &&
			     !list_combed(&footprint, address, run, axes + joined, count - joined);
	return footprint;
}

static struct range shared(struct range a, struct range b)
{
	return (struct range){MOST(a.from, b.from), LEAST(a.to, b.to)};
}

uint64_t footprint_overlap(const struct footprint *a, const struct footprint *b)
{
	uint64_t size = 0;

	for (size_t i = 0, j = 0; i < a->ranges.count && j < b->ranges.count;) {
		struct range x = a->ranges.items[i], y = b->ranges.items[j];

		size += on_both(a->comb, b->comb, shared(x, y));
		i += x.to <= y.to;
		j += x.to > y.to;
	}
	return size;
}

uint64_t footprint_size(const struct footprint *footprint)
{
	return footprint_overlap(footprint, footprint);
}

bool footprint_subtract(struct footprint *footprint, const struct footprint *other)
{
	struct footprint left = {.comb = footprint->comb, .has_gaps = footprint->has_gaps};
	bool is_sure = !other->has_gaps && combs_keep_step(left.comb, other->comb);
	bool is_exact = !footprint->has_gaps;
	size_t next = 0;

	for (size_t i = 0; i < footprint->ranges.count; i++) {
		struct range range = footprint->ranges.items[i];

		for (; next < other->ranges.count && other->ranges.items[next].from < range.to;
		     next++) {
			struct range cut = shared(range, other->ranges.items[next]);
			uint64_t common = on_both(left.comb, other->comb, cut);

			if (common && is_sure && common == on_comb(left.comb, cut)) {
				add(&left, range.from, cut.from);
				range.from = cut.to;
			} else if (common) {
				is_exact = false;
			}
			/* It may reach into the next range too. */
			if (other->ranges.items[next].to >= range.to)
				break;
		}
		add(&left, range.from, range.to);
	}
	footprint_free(footprint);
	*footprint = left;
	return is_exact;
}

void footprint_free(struct footprint *footprint)
{
	free(footprint->ranges.items);
	*footprint = (struct footprint){0};
}
