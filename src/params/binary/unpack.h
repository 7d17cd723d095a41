/* Unpacks a fatbin's entries: whole, or only as far as they are needed. */
#ifndef CULENS_PARAMS_UNPACK_H
#define CULENS_PARAMS_UNPACK_H

#include "params/binary/fatbin.h"

/* What a thread keeps from one entry to the next. A zeroed struct is ready. */
struct unpacker {
	struct text packed, unpacked;
	struct ZSTD_DCtx_s *zstd;
	/* Of an entry that was begun: what is not yet in `packed`, and how much of that was used.
	 */
	struct input rest;
	size_t taken, most;
};

/* Finds its `size` bytes, which last until the next entry. */
int unpack_whole(struct unpacker *unpacker, const struct fatbin_entry *entry, const char **out,
		 struct error *err);

/*
 * The second makes `unpacked` at least that long, up to `most` bytes, and does not move it. Only
 * zstd is slow enough to be worth it. Neither says why it fails: unpack_whole does.
 */
bool unpack_begin(struct unpacker *unpacker, const struct fatbin_entry *entry, size_t most);
bool unpack_until(struct unpacker *unpacker, size_t size);

/* It is ready again afterwards. */
void unpacker_free(struct unpacker *unpacker);

#endif
