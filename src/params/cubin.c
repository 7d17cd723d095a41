/* A cubin's kernels are marked symbols, and each has a section of records that describe it. */
#include <errno.h>
#include <stdlib.h>

#include "params/elf_sections.h"
#include "params/image.h"
#include "params/limit.h"

#define SHT_CUDA_INFO 0x70000000
#define SHT_CUDA_COMPAT 0x70000086
#define STO_CUDA_ENTRY 0x10

/* The ABI of CUDA 13 keeps the target elsewhere in e_flags. */
#define NEW_ABI_VERSION 8
#define OLD_FLAG_ACCELERATED 0x800
#define NEW_FLAG_ACCELERATED 0x8

#define FORMAT_SIZED 4
#define COMPAT_ACCELERATED 0x09
#define INFO_PARAM 0x17
#define INFO_PARAMS_SIZE 0x19
#define INFO_TOOLKIT 0x37
#define INFO_LARGE_PARAM 0x45
/* The offset of a texture or surface reference, which takes no room. */
#define NO_OFFSET 0xffff

struct record {
	uint8_t format, attribute;
	uint16_t value; /* With FORMAT_SIZED, the number of bytes that follow. */
};

struct param_record {
	uint32_t index;
	uint16_t ordinal, offset;
	uint32_t size_and_flags;
};

struct span {
	const char *bytes;
	size_t size;
};

struct cubin {
	struct image *image;
	struct pool *pool;
	struct catalog *catalog;
	struct elf_sections sections;
	struct span symbols, names, large_indices;
	uint32_t *info_of; /* For each section of code, the section that describes it; or 0. */
	LIST(struct param_record) params; /* Of the kernel at hand, with plain sizes. */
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

/* False at the end, where `rest` is empty unless a record was cut short. */
static bool next_record(struct span *rest, struct record *record, struct span *payload)
{
	if (rest->size < sizeof(*record))
		return false;
	memcpy(record, rest->bytes, sizeof(*record));
	payload->bytes = rest->bytes + sizeof(*record);
	payload->size = record->format == FORMAT_SIZED ? record->value : 0;
	if (payload->size > rest->size - sizeof(*record))
		return false;
	rest->bytes = payload->bytes + payload->size;
	rest->size -= sizeof(*record) + payload->size;
	return true;
}

static void read_target(struct cubin *cubin, struct span compat)
{
	const Elf64_Ehdr *header = &cubin->sections.header;
	bool is_new = header->e_ident[EI_ABIVERSION] >= NEW_ABI_VERSION;
	bool is_accelerated =
		header->e_flags & (is_new ? NEW_FLAG_ACCELERATED : OLD_FLAG_ACCELERATED);
	struct target *target = &cubin->image->target;
	struct record record;
	struct span payload;

	while (next_record(&compat, &record, &payload))
		is_accelerated |= record.attribute == COMPAT_ACCELERATED && record.value == 1;
	if (!target->sm)
		target->sm = (is_new ? header->e_flags >> 8 : header->e_flags) & 0xff;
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

static int read_records(struct cubin *cubin, struct span rest, struct signature *kernel,
			struct error *err)
{
	struct record record;
	struct span payload;

	cubin->params.count = 0;
	while (next_record(&rest, &record, &payload)) {
		struct param_record param;

		if (record.attribute == INFO_PARAMS_SIZE)
			kernel->size = record.value;
		if (record.attribute == INFO_TOOLKIT && payload.size >= sizeof(uint16_t))
			memcpy(&kernel->target.toolkit, payload.bytes, sizeof(uint16_t));
		if (record.attribute != INFO_PARAM && record.attribute != INFO_LARGE_PARAM)
			continue;
		if (payload.size < sizeof(param))
			return error_explain(err, EINVAL, "a parameter's record is too short");
		memcpy(&param, payload.bytes, sizeof(param));
		param.size_and_flags = record.attribute == INFO_PARAM
					       ? param.size_and_flags >> 18
					       : param.size_and_flags & 0xffff;
		*list_push(&cubin->params) = param;
	}
	return rest.size ? error_explain(err, EINVAL, "its last record is cut short") : 0;
}

static int order_params(struct cubin *cubin, struct layout_field *params, struct error *err)
{
	size_t count = cubin->params.count;

	for (size_t i = 0; i < count; i++) {
		const struct param_record *param = &cubin->params.items[i];
		struct layout_type opaque = {.size = param->size_and_flags};

		if (param->ordinal >= count)
			return error_explain(err, EINVAL,
					     "it has a parameter %u, but records of only %zu",
					     param->ordinal, count);
		if (params[param->ordinal].type)
			return error_explain(err, EINVAL, "parameter %u is described twice",
					     param->ordinal);
		params[param->ordinal].offset = param->offset;
		params[param->ordinal].type =
			pool_type(cubin->pool, &cubin->catalog->arena, &opaque);
	}
	return 0;
}

static int read_params(struct cubin *cubin, struct signature *kernel, struct error *err)
{
	size_t count = cubin->params.count;
	struct layout_field *params = arena_take(&cubin->catalog->arena, count, sizeof(*params));
	uint64_t end = 0;
	int rc = order_params(cubin, params, err);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < count; i++) {
		if (params[i].offset == NO_OFFSET && !params[i].type->size)
			params[i].offset = end;
		if (params[i].offset < end)
			return error_explain(err, EINVAL, "parameter %zu overlaps the one before",
					     i);
		end = params[i].offset + params[i].type->size;
	}
	if (end != kernel->size)
		return error_explain(err, EINVAL,
				     "its parameters end at %lu, but it states %lu bytes", end,
				     kernel->size);
	kernel->params = params;
	kernel->param_count = count;
	return 0;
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

static int read_name(struct cubin *cubin, const Elf64_Sym *symbol, const char **out,
		     struct error *err)
{
	size_t start = LEAST(symbol->st_name, cubin->names.size), room = cubin->names.size - start;
	size_t length = room ? strnlen(cubin->names.bytes + start, room) : 0;

	cubin->bytes_left -= length;
	if (!length || length == room)
		return error_explain(err, EINVAL, "a kernel's name is missing or has no end");
	*out = pool_string(cubin->pool, &cubin->catalog->arena, cubin->names.bytes + start, length);
	return 0;
}

static int read_kernel(struct cubin *cubin, const Elf64_Sym *symbol, size_t index,
		       struct error *err)
{
	struct signature kernel = {
		.origin = cubin->image->origin,
		.form = FORM_CUBIN,
		.target = cubin->image->target,
	};
	struct span records = {0};
	struct error cause;
	int rc = read_name(cubin, symbol, &kernel.symbol, err);

	if (rc < 0)
		return rc;
	rc = find_records(cubin, symbol, index, &records, &cause);
	cubin->bytes_left -= records.size;
	if (!rc)
		rc = read_records(cubin, records, &kernel, &cause);
	if (!rc)
		rc = read_params(cubin, &kernel, &cause);
	if (rc < 0)
		return error_explain(err, -rc, "kernel '%.200s': %s", kernel.symbol, cause.message);
	/* Then it was not made from the PTX that lies beside it. */
	if (kernel.size > LIMIT_PTXAS && kernel.target.ptx_version < LARGE_SINCE_PTX)
		kernel.target.ptx_version = 0;
	*list_push(&cubin->catalog->kernels) = kernel;
	return 0;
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
		rc = read_kernel(cubin, &symbol, i, first ? &later : err);
		first = first ? first : rc;
	}
	return first;
}

int cubin_read(struct image *image, struct pool *pool, struct catalog *catalog, struct error *err)
{
	struct cubin cubin = {
		.image = image, .pool = pool, .catalog = catalog, .bytes_left = image->size};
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
	free(cubin.params.items);
	return rc;
}
