/* A cubin's kernels are marked symbols, and each has a section of records that describe it. */
#include <errno.h>
#include <stdlib.h>

#include "base/device_code.h"
#include "params/binary/cubin_records.h"
#include "params/binary/elf_sections.h"

#define SHT_CUDA_INFO 0x70000000
#define SHT_CUDA_COMPAT 0x70000086
#define STO_CUDA_ENTRY 0x10

#define OLD_FLAG_ACCELERATED 0x800
#define NEW_FLAG_ACCELERATED 0x8

#define COMPAT_ACCELERATED 0x09

struct cubin {
	struct image *image;
	struct record_reader reader;
	struct elf_sections sections;
	struct span symbols, names, large_indices;
	uint32_t *info_of; /* For each section of code, the section that describes it; or 0. */
	/* Kernels share no names or records, so all that is read of them fits in the cubin. */
	int64_t bytes_left;
};

bool cubin_starts(const char *head, size_t size)
{
	Elf64_Half machine;

	if (size < offsetof(Elf64_Ehdr, e_version) || memcmp(head, ELFMAG, SELFMAG) != 0)
		return false;
	memcpy(&machine, head + offsetof(Elf64_Ehdr, e_machine), sizeof(machine));
	return machine == EM_CUDA;
}

static int section_span(const struct cubin *cubin, size_t index, struct span *out,
			struct error *err)
{
	const Elf64_Shdr *section;
	size_t size = cubin->image->size;

	if (index >= cubin->sections.count)
		return error_explain(err, EINVAL, "section %zu is missing", index);
	section = &cubin->sections.items[index];
	if (section->sh_offset > size || section->sh_size > size - section->sh_offset)
		return error_explain(err, EINVAL,
				     "section %zu does not fit in the cubin's %zu bytes", index,
				     size);
	*out = (struct span){cubin->image->bytes + section->sh_offset, section->sh_size};
	return 0;
}

static void read_target(struct cubin *cubin, struct span compat)
{
	const Elf64_Ehdr *header = &cubin->sections.header;
	bool is_new = cubin_has_new_abi(header);
	bool is_accelerated =
		header->e_flags & (is_new ? NEW_FLAG_ACCELERATED : OLD_FLAG_ACCELERATED);
	struct target *target = &cubin->image->target;
	struct record record;
	struct span payload;

	while (record_next(&compat, &record, &payload))
		is_accelerated |= record.attribute == COMPAT_ACCELERATED && record.value == 1;
	if (!target->sm)
		target->sm = cubin_sm(header);
	if (!target->variant && is_accelerated)
		target->variant = 'a';
}

static int index_sections(struct cubin *cubin, struct error *err)
{
	size_t count = cubin->sections.count;
	struct span compat = {0};
	int rc = 0;

	if (!count)
		return error_explain(err, EINVAL, "it has no section table");
	cubin->info_of = memory_zeroed(count, sizeof(*cubin->info_of));
	for (size_t i = 0; i < count && !rc; i++) {
		const Elf64_Shdr *section = &cubin->sections.items[i];

		if (section->sh_type == SHT_CUDA_INFO && section->sh_info < count)
			cubin->info_of[section->sh_info] = i;
		else if (section->sh_type == SHT_CUDA_COMPAT)
			rc = section_span(cubin, i, &compat, err);
		else if (section->sh_type == SHT_SYMTAB_SHNDX && !cubin->large_indices.size)
			rc = section_span(cubin, i, &cubin->large_indices, err);
		else if (section->sh_type == SHT_SYMTAB &&
			 !(rc = section_span(cubin, i, &cubin->symbols, err)))
			rc = section_span(cubin, section->sh_link, &cubin->names, err);
	}
	read_target(cubin, compat);
	return rc;
}

static int find_records(const struct cubin *cubin, const Elf64_Sym *symbol, size_t index,
			struct span *out, struct error *err)
{
	uint32_t code = symbol->st_shndx;

	if (code == SHN_XINDEX && index < cubin->large_indices.size / sizeof(code))
		memcpy(&code, cubin->large_indices.bytes + index * sizeof(code), sizeof(code));
	if (code >= cubin->sections.count || !cubin->info_of[code])
		return error_explain(err, EINVAL, "no section describes it");
	return section_span(cubin, cubin->info_of[code], out, err);
}

static int read_kernel(struct cubin *cubin, const Elf64_Sym *symbol, size_t index,
		       struct error *err)
{
	struct span name, records = {0};
	struct error cause;
	bool has_name = span_string(cubin->names, symbol->st_name, &name);
	int rc;

	cubin->bytes_left -= name.size;
	if (!has_name)
		return error_explain(err, EINVAL, "a kernel's name is missing or has no end");
	rc = find_records(cubin, symbol, index, &records, &cause);
	cubin->bytes_left -= records.size;
	if (!rc)
		rc = records_add_kernel(&cubin->reader, name, records, &cause);
	return rc ? error_explain(err, -rc, "kernel '%.200s': %s", name.bytes, cause.message) : 0;
}

static int read_kernels(struct cubin *cubin, struct error *err)
{
	struct error later;
	int first = 0;

	for (size_t i = 0; i < cubin->symbols.size / sizeof(Elf64_Sym); i++) {
		Elf64_Sym symbol;
		int rc;

		memcpy(&symbol, cubin->symbols.bytes + i * sizeof(symbol), sizeof(symbol));
		if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
		    !(symbol.st_other & STO_CUDA_ENTRY))
			continue;
		if (cubin->bytes_left < 0)
			return error_explain(err, EINVAL, "its kernels' names or records overlap");
		if (cubin->reader.catalog->kernels.count >= MAX_KERNELS)
			return too_many_kernels(err);
		rc = read_kernel(cubin, &symbol, i, first ? &later : err);
		first = first ? first : rc;
	}
	return first;
}

int cubin_read(struct image *image, struct pool *pool, struct catalog *catalog, struct error *err)
{
	struct cubin cubin = {
		.image = image,
		.reader = {.image = image, .pool = pool, .catalog = catalog},
		.bytes_left = image->size,
	};
	struct input input = {.bytes = image->bytes, .size = image->size};
	int rc = elf_sections_read(&input, &cubin.sections, err);

	if (!rc && !cubin_starts(image->bytes, image->size))
		rc = error_explain(err, EINVAL, "it is not device code");
	if (!rc)
		rc = index_sections(&cubin, err);
	if (!rc) {
		image->has_types = elf_sections_have_types(&cubin.sections);
		rc = read_kernels(&cubin, err);
	}
	elf_sections_free(&cubin.sections);
	free(cubin.info_of);
	record_reader_free(&cubin.reader);
	return rc;
}
