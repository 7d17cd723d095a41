/*
 * A short cut through packed cubins. Names, symbols and records come first in a cubin, and make up
 * a seventh of it; then comes the code, and last the section table that says where they all are.
 * Unpacking is most of a scan's time, so this finds them without the table, by their looks.
 */
#ifndef CULENS_PARAMS_CUBIN_FRONT_H
#define CULENS_PARAMS_CUBIN_FRONT_H

#include "params/binary/image.h"
#include "params/binary/unpack.h"

/*
 * Adds what cubin_read would, though in another order. Adds nothing and is false unless everything
 * agrees: each kernel that the section names tell of has whole records, which name it in turn.
 * So a kernel without parameters, or a cubin from nvlink, takes the long way. The image needs no
 * bytes.
 */
bool cubin_read_front(struct unpacker *unpacker, const struct fatbin_entry *entry,
		      const struct image *image, struct pool *pool, struct catalog *catalog);

#endif
