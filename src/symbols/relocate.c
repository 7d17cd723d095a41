/* libdwfl can do this only for a file on disk, and not for type units. */
#include "symbols/relocate.h"

#include "base/macros.h"
#include "base/text.h"

static const struct {
	uint16_t machine;
	uint32_t type;
	uint8_t width;
} absolute[] = {
	{EM_X86_64, R_X86_64_32, 4},	  {EM_X86_64, R_X86_64_64, 8},
	{EM_AARCH64, R_AARCH64_ABS32, 4}, {EM_AARCH64, R_AARCH64_ABS64, 8},
	{EM_PPC64, R_PPC64_ADDR32, 4},	  {EM_PPC64, R_PPC64_ADDR64, 8},
};

static size_t width_of(uint16_t machine, uint32_t type)
{
	for (size_t i = 0; i < ARRAY_SIZE(absolute); i++)
		if (absolute[i].machine == machine && absolute[i].type == type)
			return absolute[i].width;
	return 0;
}

static void apply(struct elf_file *file, uint16_t machine, Elf_Scn *section,
		  const GElf_Shdr *header)
{
	Elf_Scn *target = elf_getscn(file->elf, header->sh_info);
	Elf_Data *data, *relocations, *symbols;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!strstr(elf_file_section_name(file, target), "debug_"))
		return;
	data = elf_file_contents(file, target);
	relocations = elf_getdata(section, NULL);
	symbols = elf_getdata(elf_getscn(file->elf, header->sh_link), NULL);
	for (int i = 0; data && gelf_getrela(relocations, i, &relocation); i++) {
		size_t width = width_of(machine, GELF_R_TYPE(relocation.r_info));
		uint64_t value;

		if (width > data->d_size || relocation.r_offset > data->d_size - width ||
		    GELF_R_SYM(relocation.r_info) > INT32_MAX ||
		    !gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol))
			continue;
		value = symbol.st_value + relocation.r_addend;
		memcpy((char *)data->d_buf + relocation.r_offset, &value, width);
	}
}

/* Each type unit has a section in a group of its own, and libdw passes over those. */
static char *join_groups(struct elf_file *file, const char *name)
{
	struct text joined = {0};
	Elf_Scn *first = NULL;
	GElf_Shdr header;

	for (int grouped = 0; grouped < 2; grouped++) {
		for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
			Elf_Data *data;

			if (strcmp(elf_file_section_name(file, section), name) != 0 ||
			    !gelf_getshdr(section, &header) ||
			    !!(header.sh_flags & SHF_GROUP) != grouped)
				continue;
			data = elf_file_contents(file, section);
			if (data && !first)
				first = section;
			if (data)
				text_append(&joined, data->d_buf, data->d_size);
		}
	}
	if (gelf_getshdr(first, &header)) {
		/* libdw reads the raw data from 0.193 on, and the other before. */
		Elf_Data *both[] = {elf_getdata(first, NULL), elf_rawdata(first, NULL)};

		header.sh_flags &= ~SHF_GROUP;
		gelf_update_shdr(first, &header);
		for (size_t i = 0; i < ARRAY_SIZE(both) && both[i]; i++) {
			both[i]->d_buf = joined.bytes;
			both[i]->d_size = joined.length;
		}
	}
	return joined.bytes;
}

void relocate_dwarf(struct elf_file *file)
{
	GElf_Shdr header;
	GElf_Ehdr start;

	if (!gelf_getehdr(file->elf, &start) || start.e_type != ET_REL)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
			apply(file, start.e_machine, section, &header);
	*list_push(&file->buffers) = join_groups(file, ".debug_info");
	*list_push(&file->buffers) = join_groups(file, ".debug_types");
}
