/* A struct or a parameter list as pieces that can be laid out again: in order, each aligned up. */
#ifndef CULENS_PARAMS_PIECES_H
#define CULENS_PARAMS_PIECES_H

#include "params/catalog.h"

struct piece {
	/* NULL for bitfields and fields that share bytes, which can only be shifted as they are. */
	const struct layout_field *field;
	uint64_t offset, size;
	uint32_t align;
	bool is_fixed; /* Its field is not the user's to change, though those within it may be. */
};

/* The caller zeroes it before, and frees list.items after. */
struct pieces {
	LIST(struct piece) list;
	uint32_t own_align; /* What a struct has whatever its pieces, as from alignas. */
	uint32_t packing;   /* No piece is aligned to more, as under #pragma pack; or 0. */
};

/* False for all but a struct whose layout the rule explains: not one with a spare hole. */
bool pieces_of_struct(const struct layout_type *type, struct pieces *pieces);

/* One for each parameter. False if an alignment had to be guessed. */
bool pieces_of_kernel(const struct signature *kernel, struct pieces *pieces);

static inline struct piece piece_packed(struct piece piece, uint32_t packing)
{
	if (packing)
		piece.align = LEAST(piece.align, packing);
	return piece;
}

static inline uint64_t piece_end(const struct piece *piece, uint64_t start)
{
	return ROUND_UP(start, piece->align) + piece->size;
}

/* Where the last one ends. */
uint64_t pieces_end(const struct pieces *pieces);

#endif
