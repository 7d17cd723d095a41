#include "params/binary/unpack.h"

#include <errno.h>
#include <lz4.h>
#include <zstd.h>

#define STEP (16 * KIB)

static ZSTD_DCtx *zstd_of(struct unpacker *unpacker)
{
	if (!unpacker->zstd)
		unpacker->zstd = memory_check(ZSTD_createDCtx());
	return unpacker->zstd;
}

static int unpack_lz4(const struct fatbin_entry *entry, const char *from, char *to,
		      struct error *err)
{
	int size = LZ4_decompress_safe(from, to, entry->payload.size, entry->size);

	if (size < 0)
		return error_explain(
			err, EINVAL,
			"its LZ4 data is damaged, or holds more than the %lu bytes stated",
			entry->size);
	return size;
}

static int unpack_zstd(struct unpacker *unpacker, const struct fatbin_entry *entry,
		       const char *from, char *to, struct error *err)
{
	size_t size;

	size = ZSTD_decompressDCtx(zstd_of(unpacker), to, entry->size, from, entry->payload.size);
	if (ZSTD_isError(size))
		return error_explain(err, EINVAL,
				     "its zstd data is damaged, or holds more than the %lu bytes "
				     "stated (%s)",
				     entry->size, ZSTD_getErrorName(size));
	return size;
}

int unpack_whole(struct unpacker *unpacker, const struct fatbin_entry *entry, const char **out,
		 struct error *err)
{
	const char *packed;
	char *to;
	int rc;

	if (entry->packing == PACKING_NONE)
		return input_view(&entry->payload, &unpacker->unpacked, out, err);
	if (entry->size > INPUT_MAX_HELD)
		return error_explain(err, EFBIG, "it states %lu bytes, over the limit of 1 GiB",
				     entry->size);
	rc = input_view(&entry->payload, &unpacker->packed, &packed, err);
	if (rc < 0)
		return rc;
	unpacker->unpacked.length = 0;
	*out = to = text_room(&unpacker->unpacked, entry->size);
	rc = entry->packing == PACKING_LZ4 ? unpack_lz4(entry, packed, to, err)
					   : unpack_zstd(unpacker, entry, packed, to, err);
	if (rc >= 0 && (uint64_t)rc != entry->size)
		return error_explain(err, EINVAL, "it unpacks to %d bytes, not the %lu stated", rc,
				     entry->size);
	return LEAST(rc, 0);
}

static bool refill(struct unpacker *unpacker)
{
	struct input *rest = &unpacker->rest;
	size_t size = LEAST(rest->size, STEP);
	struct error ignored;

	unpacker->taken = unpacker->packed.length = 0;
	if (!size || input_read(rest, 0, text_room(&unpacker->packed, size), size, &ignored) < 0)
		return false;
	unpacker->packed.length = size;
	*rest = input_part(rest, size, rest->size - size);
	return true;
}

bool unpack_begin(struct unpacker *unpacker, const struct fatbin_entry *entry, size_t most)
{
	if (entry->packing != PACKING_ZSTD || entry->size > INPUT_MAX_HELD)
		return false;
	unpacker->rest = entry->payload;
	unpacker->most = most;
	unpacker->unpacked.length = 0;
	text_room(&unpacker->unpacked, most);
	ZSTD_DCtx_reset(zstd_of(unpacker), ZSTD_reset_session_only);
	return refill(unpacker) && ZSTD_getFrameContentSize(unpacker->packed.bytes,
							    unpacker->packed.length) == entry->size;
}

bool unpack_until(struct unpacker *unpacker, size_t size)
{
	struct text *unpacked = &unpacker->unpacked;

	while (unpacked->length < size) {
		ZSTD_outBuffer out = {unpacked->bytes, LEAST(ROUND_UP(size, STEP), unpacker->most),
				      unpacked->length};
		ZSTD_inBuffer in = {unpacker->packed.bytes, unpacker->packed.length,
				    unpacker->taken};

		if (size > unpacker->most ||
		    ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &out, &in)))
			return false;
		unpacked->length = out.pos;
		unpacker->taken = in.pos;
		if (out.pos < size && (in.pos < in.size || !refill(unpacker)))
			return false;
	}
	return true;
}

void unpacker_free(struct unpacker *unpacker)
{
	text_free(&unpacker->packed);
	text_free(&unpacker->unpacked);
	ZSTD_freeDCtx(unpacker->zstd);
	unpacker->zstd = NULL;
}
