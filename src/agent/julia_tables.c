/* Julia writes unwind tables for all its code, but puts none where libgcc would look. */
#include "agent/julia.h"

#include <string.h>

#include "agent/peek.h"
#include "api/tables.h"
#include "base/macros.h"

#define FORMAT_IP_OFFSET 4
#define RELATIVE_4_BYTES 0x1b
#define RELATIVE_8_BYTES 0x1c
#define LONGEST_FDE_HEAD (sizeof(struct fde) + 2 * sizeof(uint64_t))

/* As LLVM writes them. A CIE has 0 for the second field of an FDE. */
struct cie {
	uint32_t length, zero;
	char usual[8];
	uint8_t encoding;
};

struct fde {
	uint32_t length, back_to_cie;
	char range[];
};

/* libunwind's unw_dyn_info_t. Julia registers one for each object that it compiles. */
struct unwind_entry {
	const struct unwind_entry *next, *previous;
	uintptr_t start, end, global_pointer;
	int32_t format, padding;
	uintptr_t rest[];
};

struct unwind_list {
	uint32_t version, generation;
	const struct unwind_entry *_Atomic first;
};

struct unwind_table {
	uintptr_t name;
	const char *section;
	size_t count;
	const struct unwind_row {
		int32_t start, fde; /* From the entry's start, and from the section's. */
	} * rows;
};

static bool is_cie(const struct cie *cie)
{
	/* Version 1, "zR", the alignment factors, the return register, and one byte of data. */
	return !cie->zero && !memcmp(cie->usual, "\1zR\0\1\x78\x10\1", sizeof(cie->usual)) &&
	       (cie->encoding == RELATIVE_4_BYTES || cie->encoding == RELATIVE_8_BYTES);
}

static const struct cie *cie_of(const struct fde *fde)
{
	return (const void *)((const char *)&fde->back_to_cie - fde->back_to_cie);
}

/* The start of its function, if that has the address. Else NULL. */
static void *function_of(const struct fde *fde, uintptr_t address)
{
	uint32_t size = cie_of(fde)->encoding == RELATIVE_4_BYTES ? 4 : 8;
	uint64_t offset = api_load(fde->range, size);
	uintptr_t start = (uintptr_t)fde->range + (size == 4 ? (uint64_t)(int32_t)offset : offset);

	return address - start < api_load(fde->range + size, size) && is_cie(cie_of(fde))
		       ? (void *)start
		       : NULL;
}

/* The layout is inferred, so nothing that it leads to is read before the kernel has vouched. */
static const void *find_in_entry(const struct unwind_entry *entry, uintptr_t address,
				 void **function)
{
	/* Some versions of libunwind have one more word first. Julia gives its tables no name. */
	const struct unwind_table *table = (const void *)(entry->rest + !entry->rest[1]);
	const struct unwind_row *best = NULL;
	const struct fde *fde;

	if (table->count > entry->end - entry->start ||
	    !peek_is_readable(table->rows, table->count * sizeof(*table->rows)))
		return NULL;
	for (const struct unwind_row *row = table->rows; row < table->rows + table->count; row++)
		if (entry->start + row->start <= address && (!best || row->start > best->start))
			best = row;
	if (!best)
		return NULL;
	fde = (const void *)(table->section + best->fde);
	if (!peek_is_readable(fde, LONGEST_FDE_HEAD) ||
	    !peek_is_readable(cie_of(fde), sizeof(struct cie)))
		return NULL;
	*function = function_of(fde, address);
	return *function ? fde : NULL;
}

/* An entry is whole when it joins the list and never leaves it, so libunwind too takes no lock. */
static const void *find_in_compiled(uintptr_t address, void **function)
{
	const struct unwind_entry *entry = julia.tables ? julia.tables->first : NULL;
	const void *fde = NULL;

	for (; entry && !fde; entry = entry->next)
		if (entry->start <= address && address < entry->end &&
		    entry->format == FORMAT_IP_OFFSET)
			fde = find_in_entry(entry, address, function);
	return fde;
}

/* Where .eh_frame starts, or `end`. Any thread may replace a hint, so each is checked. */
static const char *find_section(const char *start, const char *end)
{
	static const char *_Atomic hints[251];
	const char *_Atomic *hint = &hints[(uintptr_t)start % ARRAY_SIZE(hints)];
	const char *at = *hint;

	if (at < start || at >= end)
		at = (const char *)ROUND_UP((uintptr_t)start, _Alignof(struct cie));
	for (; at + sizeof(struct cie) <= end; at += _Alignof(struct cie))
		if (is_cie((const void *)at)) {
			*hint = at;
			return at;
		}
	return end;
}

static const void *find_in_segment(const char *start, const char *end, uintptr_t address,
				   void **function)
{
	const char *section = find_section(start, end);

	for (const char *at = section; at + LONGEST_FDE_HEAD <= end;) {
		const struct fde *fde = (const void *)at;

		if (!fde->length || fde->length % _Alignof(struct fde) ||
		    fde->back_to_cie > at + sizeof(fde->length) - section ||
		    fde->back_to_cie % _Alignof(struct cie))
			break;
		*function = fde->back_to_cie ? function_of(fde, address) : NULL;
		if (*function)
			return fde;
		at += sizeof(fde->length) + fde->length;
	}
	return NULL;
}

/* A package's image is linked without an index of its tables, and no segment says where they are.
 */
static const void *find_in_image(const struct object *image, uintptr_t address, void **function)
{
	const void *fde = NULL;

	for (size_t i = 0; i < image->segment_count && !fde; i++) {
		const ElfW(Phdr) *segment = &image->segments[i];
		const char *start = (const char *)(image->base + segment->p_vaddr);

		if (segment->p_type == PT_LOAD && segment->p_flags == PF_R)
			fde = find_in_segment(start, start + segment->p_filesz, address, function);
	}
	return fde;
}

const void *julia_find_fde(uintptr_t address, void **function)
{
	struct object object;

	if (!julia_is_here())
		return NULL;
	if (!object_at((const void *)address, &object))
		return find_in_compiled(address, function);
	return julia_is_image(&object) ? find_in_image(&object, address, function) : NULL;
}
