/* Puts events in chunks, and packs those. Zeroed structs are empty. */
#ifndef CULENS_FORMAT_CHUNK_H
#define CULENS_FORMAT_CHUNK_H

#include "base/text.h"
#include "format/file.h"

/* Each starts afresh, so that it decodes without the others. */
struct chunk {
	struct text body, times;
	uint64_t previous_end;
	uint32_t image;
};

void chunk_put(struct chunk *chunk, const struct event *events, size_t count);
void chunk_clear(struct chunk *chunk);
void chunk_free(struct chunk *chunk);

struct packer {
	struct ZSTD_CCtx_s *compressor;
	struct text packed; /* As it goes in the file. */
};

void packer_add(struct packer *packer, enum chunk_kind kind, struct chunk *chunk);
void packer_free(struct packer *packer);

#endif
