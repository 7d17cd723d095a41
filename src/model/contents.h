/* The values in a kernel's parameters, where their types are known. */
#ifndef CULENS_MODEL_CONTENTS_H
#define CULENS_MODEL_CONTENTS_H

#include "params/layout.h"

/* Whether it is one number, which `contents_bits` can read. */
static inline bool contents_are_scalar(const struct layout_field *field)
{
	enum layout_kind kind = field->type->kind;
	uint64_t size = field->type->size;

	return kind >= LAYOUT_SIGNED && kind <= LAYOUT_POINTER && field->bit_size <= 64 &&
	       (size == 8 || size == 4 || size == 2 || (size == 1 && kind != LAYOUT_REAL));
}

/* `at` is the field's first byte. A signed bitfield is extended to the size of its type. */
static inline uint64_t contents_bits(const struct layout_field *field, const uint8_t *at)
{
	unsigned width = field->bit_size ? field->bit_size : field->type->size * 8;
	unsigned __int128 bits = 0;

	for (uint64_t byte = LEAST(layout_field_size(field), 9); byte--;)
		bits = bits << 8 | at[byte];
	bits <<= 128 - width - field->bit_offset;
	return field->type->kind == LAYOUT_SIGNED ? (uint64_t)((__int128)bits >> (128 - width))
						  : (uint64_t)(bits >> (128 - width));
}

#endif
