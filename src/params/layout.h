/*
 * How a type lies in memory, whichever language or file it came from. Types are shared, never
 * contain themselves, and live in an arena. Every string in them is any bytes at all.
 */
#ifndef CULENS_PARAMS_LAYOUT_H
#define CULENS_PARAMS_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/* A finished type is within these, so it can be walked by recursion, and whole. */
#define LAYOUT_MAX_DEPTH 200
#define LAYOUT_MAX_NODES 1000000
#define LAYOUT_MAX_SIZE (1ULL << 40)

#define LAYOUT_POINTER_SIZE 8

enum layout_kind {
	LAYOUT_OPAQUE, /* Only its size is known. */
	LAYOUT_SIGNED,
	LAYOUT_UNSIGNED,
	LAYOUT_REAL,
	LAYOUT_BOOL,
	LAYOUT_POINTER,
	LAYOUT_STRUCT,
	LAYOUT_UNION,
	LAYOUT_ARRAY,
	LAYOUT_KINDS,
};

/* A member, a base class or a kernel's parameter. Fields may overlap, even in a struct. */
struct layout_field {
	const char *name; /* NULL for a base, an anonymous member, or where it is not known. */
	const struct layout_type *type;
	uint64_t offset; /* From the start of its parent. */
	/* A bitfield starts that many bits, 0 to 7, past its offset. Others have a bit_size of 0.
	 */
	uint16_t bit_offset, bit_size;
	bool is_base;
};

struct layout_type {
	const char *name; /* Or NULL. An array's is whole: "float[2][3]". */
	enum layout_kind kind;
	uint64_t size;
	uint32_t align; /* A power of two, or 0 where it is not known. */
	uint32_t field_count;
	const struct layout_field *fields; /* Of a struct or a union, as they were declared. */
	const struct layout_type *element; /* Of an array: `count` of them, with no gaps. */
	uint64_t count;

	uint32_t depth, nodes; /* What layout_finish counted below it. An element counts once. */
};

/* The bytes that it touches. */
static inline uint64_t layout_field_size(const struct layout_field *field)
{
	return field->bit_size ? (field->bit_offset + field->bit_size + 7U) / 8 : field->type->size;
}

static inline uint64_t layout_first_bit(const struct layout_field *field)
{
	return 8 * field->offset + field->bit_offset;
}

static inline uint64_t layout_field_bits(const struct layout_field *field)
{
	return field->bit_size ? field->bit_size : 8 * field->type->size;
}

/* The alignment to expect where none is known: what divides both, up to a pointer's. */
static inline uint32_t layout_likely_align(uint64_t offset, uint64_t size)
{
	return size ? 1U << __builtin_ctzll(offset | size | LAYOUT_POINTER_SIZE) : 1;
}

/*
 * For every struct, union and array, after its parts. Fails if they do not lie inside it, or if
 * it is past a limit. Gives it its parts' alignment if it has none and they all do.
 */
int layout_finish(struct layout_type *type, struct error *err);

/* What a reader says when it has descended LAYOUT_MAX_DEPTH levels. `name` may be NULL. */
int layout_too_deep(const char *name, struct error *err);

/* A class with no data, which takes no room as a base. */
bool layout_is_empty(const struct layout_type *type);

/* Whether all is the same, names included. */
bool layout_equal(const struct layout_type *a, const struct layout_type *b);

/* As in JSON: "signed". */
const char *layout_kind_name(enum layout_kind kind);

#endif
