/* Where an executable, a shared library or an object keeps its device code. */
#include <errno.h>
#include <stdlib.h>

#include "base/order.h"
#include "params/binary/elf_sections.h"
#include "params/binary/scan.h"

enum role {
	ROLE_FATBINS,
	/* Code from before the device link. A linked file keeps it, kernels that were dropped too.
	 */
	ROLE_RELOCATABLE,
	ROLE_DEBUG, /* Large, and not worth a search. */
	ROLE_HOST_IR,
	ROLE_KINDS,
};

static const struct {
	const char *name;
	enum role role;
} roles[] = {
	{".nv_fatbin", ROLE_FATBINS},
	{"__nv_relfatbin", ROLE_RELOCATABLE},
	{".debug_*", ROLE_DEBUG},
	{".gnu.lto_*", ROLE_HOST_IR},
};

struct region {
	uint64_t offset, size;
	enum role role;
};

struct host {
	struct scan *scan;
	const char *origin;
	const struct input *input;
	LIST(struct region) regions; /* In order, and inside the file. */
	bool has[ROLE_KINDS], is_debug_file;
};

static int compare_regions(const void *left, const void *right)
{
	const struct region *a = left, *b = right;

	return a->offset != b->offset ? ORDER(a->offset, b->offset) : ORDER(a->role, b->role);
}

static void add_region(struct host *host, const Elf64_Shdr *section, enum role role,
		       const char *name)
{
	struct region region = {section->sh_offset, section->sh_size, role};
	bool is_code = role == ROLE_FATBINS || role == ROLE_RELOCATABLE;
	struct error cause;

	if (!region.size)
		return;
	if (section->sh_type == SHT_NOBITS) {
		host->is_debug_file |= is_code;
	} else if (input_has(host->input, region.offset, region.size)) {
		*list_push(&host->regions) = region;
		host->has[role] = true;
	} else if (is_code) {
		error_explain(
			&cause, EINVAL,
			"it is cut short or damaged: %s has %lu bytes at %#lx, in a file of %lu",
			name, region.size, region.offset, host->input->size);
		scan_fault(host->scan, host->origin, -EINVAL, cause.message);
	}
}

static void find_regions(struct host *host, const struct elf_sections *sections)
{
	for (size_t i = 0; i < sections->count; i++)
		for (size_t row = 0; row < ARRAY_SIZE(roles); row++)
			if (elf_section_is(sections, &sections->items[i], roles[row].name))
				add_region(host, &sections->items[i], roles[row].role,
					   roles[row].name);
	if (host->regions.count)
		qsort(host->regions.items, host->regions.count, sizeof(struct region),
		      compare_regions);
}

/* `wanted` has a bit for each role. Libraries also keep containers among their other data. */
static void list_regions(const struct host *host, unsigned wanted, bool searches_the_rest)
{
	uint64_t at = 0;

	for (size_t i = 0; i < host->regions.count; i++) {
		const struct region *region = &host->regions.items[i];

		/* Sections that overlap would have their bytes read many times. */
		if (region->offset < at) {
			if (wanted & 1U << region->role)
				scan_fault(
					host->scan, host->origin, -EINVAL,
					"it is damaged: its device code overlaps another section");
			continue;
		}
		if (searches_the_rest)
			scan_fatbins(host->scan, at, region->offset - at, true);
		if (wanted & 1U << region->role)
			scan_fatbins(host->scan, region->offset, region->size, false);
		at = region->offset + region->size;
	}
	if (searches_the_rest)
		scan_fatbins(host->scan, at, host->input->size - at, true);
}

/* For a file whose device link left no kernel. */
static void fall_back_to_relocatable(const struct host *host, size_t first)
{
	scan_flush(host->scan);
	if (host->scan->catalog->kernels.count > first || wants_only_types(host->scan->options))
		return;
	scan_unit(host->scan, host->origin, host->input);
	list_regions(host, 1U << ROLE_RELOCATABLE, false);
}

void scan_host(struct scan *scan, const char *origin, const char *path, const struct input *input)
{
	struct host host = {.scan = scan, .origin = origin, .input = input};
	struct elf_sections sections;
	struct error cause;
	struct unit *unit;
	int rc = elf_sections_read(input, &sections, &cause);
	bool is_linked;
	size_t first;

	if (rc < 0)
		scan_fault(scan, origin, rc, cause.message);
	find_regions(&host, &sections);
	is_linked = sections.header.e_type != ET_REL && host.has[ROLE_FATBINS] &&
		    host.has[ROLE_RELOCATABLE];
	if (is_linked)
		scan_flush(scan);
	first = scan->catalog->kernels.count;
	unit = scan_unit(scan, origin, input);
	unit->path = path;
	unit->is_host = !rc;
	unit->has_types = elf_sections_have_types(&sections);
	list_regions(&host, 1U << ROLE_FATBINS | !is_linked << ROLE_RELOCATABLE,
		     !wants_only_types(scan->options));
	scan->debug_files += host.is_debug_file;
	scan->lto_objects +=
		host.has[ROLE_HOST_IR] && !host.has[ROLE_FATBINS] && !host.has[ROLE_RELOCATABLE];
	if (is_linked)
		fall_back_to_relocatable(&host, first);
	elf_sections_free(&sections);
	free(host.regions.items);
}
