#include "format/chunk.h"

#include <zstd.h>

#define BODY_LEVEL 1
/* Times are noise with few repeats, which are not worth the search. */
#define TIMES_LEVEL (-1000)

/* Most records are this small, and two moves that may overlap beat a call. */
static ALWAYS_INLINE char *copy_record(char *to, const void *record, size_t size)
{
	if (size < 32 || size > 64)
		return mempcpy(to, record, size);
	memcpy(to, record, 32);
	memcpy(to + size - 32, (const char *)record + size - 32, 32);
	return to + size;
}

/* Works on copies of the chunk's fields, since any byte that it writes might be one of them. */
void chunk_put(struct chunk *chunk, const struct event *events, size_t count)
{
	uint64_t previous_end = chunk->previous_end;
	uint32_t image = chunk->image;
	size_t room = 0;
	uint8_t *times;
	char *body;

	for (size_t i = 0; i < count; i++)
		room += sizeof(struct record) + record_size(events[i].record);
	body = text_room(&chunk->body, room);
	times = (uint8_t *)text_room(&chunk->times, count * 2 * VARINT_MAX_SIZE);
	for (const struct event *event = events; event < events + count; event++) {
		size_t size = record_size(event->record);

		if (unlikely(event->image != image)) {
			image = event->image;
			body = mempcpy(
				body,
				&(struct record){.kind = RECORD_SOURCE, .result = (int32_t)image},
				sizeof(struct record));
		}
		body = copy_record(body, event->record, size);
		times = varint_put(times, zigzag(event->start_ns - previous_end));
		times = varint_put(times, event->duration_ns);
		previous_end = event->start_ns + event->duration_ns;
	}
	chunk->body.length = body - chunk->body.bytes;
	chunk->times.length = (char *)times - chunk->times.bytes;
	chunk->previous_end = previous_end;
	chunk->image = image;
}

void chunk_clear(struct chunk *chunk)
{
	chunk->body.length = chunk->times.length = 0;
	chunk->previous_end = chunk->image = 0;
}

void chunk_free(struct chunk *chunk)
{
	text_free(&chunk->body);
	text_free(&chunk->times);
}

static void pack_frame(struct packer *packer, struct text *from, int level)
{
	size_t bound = ZSTD_compressBound(from->length);
	size_t size;

	ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, level);
	size = ZSTD_compress2(packer->compressor, text_room(&packer->packed, bound), bound,
			      text_string(from), from->length);
	/* With room for the bound, only memory can run out. */
	memory_check(ZSTD_isError(size) ? NULL : from);
	packer->packed.length += size;
}

void packer_add(struct packer *packer, enum chunk_kind kind, struct chunk *chunk)
{
	struct chunk_header header = {CHUNK_MAGIC,	   kind, 0, chunk->body.length,
				      chunk->times.length, 0};
	size_t at = packer->packed.length;

	if (!packer->compressor) {
		packer->compressor = memory_check(ZSTD_createCCtx());
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_checksumFlag, 1);
		ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_minMatch, 7);
	}
	text_append(&packer->packed, &header, sizeof(header));
	pack_frame(packer, &chunk->body, BODY_LEVEL);
	pack_frame(packer, &chunk->times, TIMES_LEVEL);
	header.packed_size = packer->packed.length - at - sizeof(header);
	header.check = file_checksum(&header, offsetof(struct chunk_header, check));
	memcpy(packer->packed.bytes + at, &header, sizeof(header));
}

void packer_free(struct packer *packer)
{
	ZSTD_freeCCtx(packer->compressor);
	text_free(&packer->packed);
}
