/*
 * The section table of a 64-bit, little-endian ELF file: a host's or a cubin. libelf takes a file
 * that is cut short for one without sections, and cannot read a part of a file.
 */
#ifndef CULENS_PARAMS_ELF_SECTIONS_H
#define CULENS_PARAMS_ELF_SECTIONS_H

#include <elf.h>

#include "params/binary/input.h"

struct elf_sections {
	Elf64_Ehdr header;
	Elf64_Shdr *items; /* Their contents may lie outside the file. */
	size_t count;
	const char *names;
	size_t names_size;
	struct text buffer;
};

/* Whether these first bytes of a file are such a one's. */
bool elf_sections_apply(const void *head, size_t size);

/* The caller frees them, also after a failure, when there are none. */
int elf_sections_read(const struct input *input, struct elf_sections *out, struct error *err);
void elf_sections_free(struct elf_sections *sections);

/* A name that ends in '*' stands for all that begin so. */
bool elf_section_is(const struct elf_sections *sections, const Elf64_Shdr *section,
		    const char *name);
bool elf_sections_have_types(const struct elf_sections *sections);

#endif
