/* The headers of fatbins and cubins, as far as both the agent and the readers of files need them.
 */
#ifndef CULENS_BASE_DEVICE_CODE_H
#define CULENS_BASE_DEVICE_CODE_H

#include <assert.h>
#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#define FATBIN_ENTRY_VERSION 0x0101
#define FATBIN_KIND_PTX 1
#define FATBIN_KIND_CUBIN 2
#define FATBIN_KIND_LTO 8

#define FATBIN_FLAG_DEBUG 0x2
#define FATBIN_FLAG_LZ4 0x2000
#define FATBIN_FLAG_ZSTD 0x8000
#define FATBIN_FLAG_OBFUSCATED 0x10000
#define FATBIN_FLAG_ACCELERATED 0x100000
#define FATBIN_FLAG_FAMILY 0x200000

struct entry_header {
	uint16_t kind, version;
	uint32_t header_size;
	uint64_t padded_size;
	uint32_t packed_size, options_offset;
	uint16_t minor, major;
	uint32_t sm;
	uint32_t name_offset, name_size;
	uint64_t flags, key, unpacked_size;
};

static_assert(sizeof(struct entry_header) == 64, "as in a file");

/* The letter that ends its target's name, as in sm_90a; or 0. */
static inline char entry_variant(const struct entry_header *header)
{
	if (header->flags & FATBIN_FLAG_ACCELERATED)
		return 'a';
	return header->flags & FATBIN_FLAG_FAMILY ? 'f' : 0;
}

/* The ABI of CUDA 13 keeps the target elsewhere in e_flags. */
static inline bool cubin_has_new_abi(const Elf64_Ehdr *header)
{
	return header->e_ident[EI_ABIVERSION] >= 8;
}

static inline uint32_t cubin_sm(const Elf64_Ehdr *header)
{
	return (cubin_has_new_abi(header) ? header->e_flags >> 8 : header->e_flags) & 0xff;
}

#endif
