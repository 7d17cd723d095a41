/* Puts together what came in pieces, one whole after another. A zeroed struct is empty. */
#ifndef CULENS_FORMAT_PIECES_H
#define CULENS_FORMAT_PIECES_H

#include "base/text.h"
#include "format/record.h"

struct pieces {
	uint64_t key;
	struct text whole;
};

/* Returns whether that was the last. A whole that has lost a piece is never complete. */
static inline bool pieces_add(struct pieces *pieces, const struct record_piece *piece)
{
	if (!piece->offset) {
		pieces->key = piece->key;
		pieces->whole.length = 0;
	}
	if (piece->key != pieces->key || piece->offset != pieces->whole.length)
		return false;
	text_append(&pieces->whole, piece->bytes, piece_length(piece));
	return pieces->whole.length == piece->size;
}

#endif
