#include "params/binary/elf_sections.h"

#include <errno.h>
#include <stdlib.h>

bool elf_sections_apply(const void *head, size_t size)
{
	const unsigned char *ident = head;

	return size > EI_DATA && !memcmp(ident, ELFMAG, SELFMAG) && ident[EI_CLASS] == ELFCLASS64 &&
	       ident[EI_DATA] == ELFDATA2LSB;
}

static int lacks(const struct input *input, const char *what, uint64_t offset, struct error *err)
{
	return error_explain(err, EINVAL,
			     "it is cut short or damaged: its %s at %#lx does not fit in its %lu "
			     "bytes",
			     what, offset, input->size);
}

static int read_names(const struct input *input, const Elf64_Shdr *section,
		      struct elf_sections *out, struct error *err)
{
	struct input names = input_part(input, section->sh_offset, section->sh_size);

	if (!input_has(input, section->sh_offset, section->sh_size))
		return lacks(input, "list of section names", section->sh_offset, err);
	out->names_size = names.size;
	return input_view(&names, &out->buffer, &out->names, err);
}

static int read_table(const struct input *input, struct elf_sections *out, struct error *err)
{
	const Elf64_Ehdr *header = &out->header;
	Elf64_Shdr first;
	uint64_t count, names;
	int rc;

	if (header->e_shentsize != sizeof(first) ||
	    !input_has(input, header->e_shoff, sizeof(first)))
		return lacks(input, "section table", header->e_shoff, err);
	rc = input_read(input, header->e_shoff, &first, sizeof(first), err);
	if (rc < 0)
		return rc;
	/* Numbers too large for the header are kept in the first section. */
	count = header->e_shnum ? header->e_shnum : first.sh_size;
	names = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
	if (count > LEAST(input->size - header->e_shoff, INPUT_MAX_HELD) / sizeof(first))
		return lacks(input, "section table", header->e_shoff, err);
	if (names >= count)
		return error_explain(err, EINVAL, "its section names are in section %lu of %lu",
				     names, count);
	out->items = memory_check(malloc(count * sizeof(first)));
	rc = input_read(input, header->e_shoff, out->items, count * sizeof(first), err);
	if (!rc)
		rc = read_names(input, &out->items[names], out, err);
	out->count = rc ? 0 : count;
	return rc;
}

int elf_sections_read(const struct input *input, struct elf_sections *out, struct error *err)
{
	int rc;

	*out = (struct elf_sections){0};
	rc = input_read(input, 0, &out->header, sizeof(out->header), err);
	if (rc < 0)
		return rc;
	if (!elf_sections_apply(&out->header, sizeof(out->header)))
		return error_explain(err, EINVAL, "it is not a 64-bit ELF file");
	return out->header.e_shoff ? read_table(input, out, err) : 0;
}

void elf_sections_free(struct elf_sections *sections)
{
	free(sections->items);
	text_free(&sections->buffer);
}

bool elf_section_is(const struct elf_sections *sections, const Elf64_Shdr *section,
		    const char *name)
{
	size_t length = strlen(name);

	length = name[length - 1] == '*' ? length - 1 : length + 1;
	return section->sh_name + length <= sections->names_size &&
	       !memcmp(sections->names + section->sh_name, name, length);
}

bool elf_sections_have_types(const struct elf_sections *sections)
{
	for (size_t i = 0; i < sections->count; i++) {
		const Elf64_Shdr *section = &sections->items[i];

		if (section->sh_type == SHT_PROGBITS && !(section->sh_flags & SHF_ALLOC) &&
		    (elf_section_is(sections, section, ".debug_info*") ||
		     elf_section_is(sections, section, ".zdebug_info")))
			return true;
	}
	return false;
}
