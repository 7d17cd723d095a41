#include "agent/code_image.h"

#include "agent/peek.h"
#include "base/device_code.h"
#include "format/record.h"

#define FATBIN_MAGIC 0xba55ed50
/* What nvcc puts in a program to point at its fatbin. */
#define WRAPPER_MAGIC 0x466243b1

/* A fatbin's header and a wrapper both start like this. */
struct fatbin_head {
	uint32_t magic;
	uint16_t version, header_size;
	uint64_t size_or_address;
};

static bool copy_from(void *to, const char *from, size_t size, size_t limit)
{
	if (size > limit || !peek_is_readable(from, size))
		return false;
	memcpy(to, from, size);
	return true;
}

static struct code_image within(struct code_image image, size_t limit)
{
	return image.size <= LEAST(limit, CODE_MAX_SIZE)
		       ? image
		       : (struct code_image){IMAGE_OTHER, image.bytes, 0};
}

/* Its two tables of headers come last. */
static size_t cubin_size(const Elf64_Ehdr *elf)
{
	return MOST(LEAST(elf->e_shoff, CODE_MAX_SIZE) + elf->e_shnum * sizeof(Elf64_Shdr),
		    LEAST(elf->e_phoff, CODE_MAX_SIZE) + elf->e_phnum * sizeof(Elf64_Phdr));
}

struct code_image code_image_at(const void *address, size_t limit)
{
	struct fatbin_head head = {0};
	const char *bytes = address;
	Elf64_Ehdr elf;
	size_t length;

	if (copy_from(&head, bytes, sizeof(head), limit) && head.magic == WRAPPER_MAGIC) {
		bytes = (const char *)head.size_or_address;
		limit = SIZE_MAX;
		copy_from(&head, bytes, sizeof(head), limit);
	}
	if (head.magic == FATBIN_MAGIC) {
		length = head.header_size + LEAST(head.size_or_address, CODE_MAX_SIZE);
		return within((struct code_image){IMAGE_FATBIN, bytes, length}, limit);
	}
	if (!memcmp(&head, ELFMAG, SELFMAG) && copy_from(&elf, bytes, sizeof(elf), limit) &&
	    elf.e_machine == EM_CUDA)
		return within((struct code_image){IMAGE_CUBIN, bytes, cubin_size(&elf)}, limit);
	length = peek_string_length(bytes, LEAST(limit, CODE_MAX_SIZE + 1));
	if (length <= CODE_MAX_SIZE && memmem(bytes, length, ".version", strlen(".version")))
		return (struct code_image){IMAGE_PTX, bytes, length};
	return (struct code_image){IMAGE_OTHER, bytes, 0};
}

size_t code_image_targets(const struct code_image *code, uint32_t *targets, size_t limit)
{
	struct entry_header entry;
	size_t count = 0;
	Elf64_Ehdr elf;

	if (code->kind == IMAGE_CUBIN && copy_from(&elf, code->bytes, sizeof(elf), SIZE_MAX))
		targets[count++] = cubin_sm(&elf);
	for (size_t at = sizeof(struct fatbin_head);
	     code->kind == IMAGE_FATBIN && count < limit && at < code->size &&
	     copy_from(&entry, code->bytes + at, sizeof(entry), code->size - at) &&
	     entry.version == FATBIN_ENTRY_VERSION && entry.header_size >= sizeof(entry);
	     at += entry.header_size + LEAST(entry.padded_size, CODE_MAX_SIZE))
		if (entry.kind == FATBIN_KIND_PTX || entry.kind == FATBIN_KIND_CUBIN)
			targets[count++] = (uint16_t)entry.sm |
					   entry_variant(&entry) << TARGET_LETTER_SHIFT |
					   (entry.kind == FATBIN_KIND_PTX ? TARGET_IS_PTX : 0);
	return count;
}

bool cubin_has_debug_info(const struct code_image *cubin)
{
	static const char name[] = "\0.debug_info";
	Elf64_Shdr names;
	Elf64_Ehdr elf;

	if (!copy_from(&elf, cubin->bytes, sizeof(elf), cubin->size) ||
	    elf.e_shstrndx >= elf.e_shnum ||
	    !copy_from(&names, cubin->bytes + elf.e_shoff + elf.e_shstrndx * sizeof(names),
		       sizeof(names), cubin->size))
		return false;
	return names.sh_offset <= cubin->size && names.sh_size <= cubin->size - names.sh_offset &&
	       peek_is_readable(cubin->bytes + names.sh_offset, names.sh_size) &&
	       memmem(cubin->bytes + names.sh_offset, names.sh_size, name, sizeof(name));
}
