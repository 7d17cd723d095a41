#include "params/binary/fatbin.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "base/device_code.h"

/* The magic number, the version, and the size of the container's header. */
static const char container_start[8] = "\x50\xed\x55\xba\x01\x00\x10\x00";
#define MAGIC_SIZE 4

#define HEADERS_AHEAD 512
#define SEARCH_AHEAD (128 * KIB)

struct container_header {
	char start[sizeof(container_start)];
	uint64_t size; /* Of the entries, which fill it exactly. */
};

static_assert(sizeof(struct container_header) == 16, "as in a file");

bool fatbin_starts(const char *head, size_t size)
{
	return size >= MAGIC_SIZE && !memcmp(head, container_start, MAGIC_SIZE);
}

/* Makes the window hold the `size` bytes at `at`, which are in the region. */
static int look_at(struct fatbin_finder *finder, uint64_t at, size_t size, size_t ahead,
		   const char **out, struct error *err)
{
	struct text *window = &finder->window;
	int rc = 0;

	if (at < finder->window_start || at + size > finder->window_start + window->length) {
		size = LEAST(ahead, finder->region.size - at);
		window->length = 0;
		rc = input_read(&finder->region, at, text_room(window, size), size, err);
		window->length = size;
		finder->window_start = at;
	}
	*out = window->bytes + (at - finder->window_start);
	return rc;
}

static int fetch(struct fatbin_finder *finder, uint64_t at, void *to, size_t size,
		 struct error *err)
{
	const char *bytes;
	int rc = look_at(finder, at, size, HEADERS_AHEAD, &bytes, err);

	if (!rc)
		memcpy(to, bytes, size);
	return rc;
}

static bool is_zero(const char *bytes, size_t size)
{
	return !size || (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

/* Goes to the next start of a container, or to the end. */
static int search(struct fatbin_finder *finder, bool *passed_data, struct error *err)
{
	size_t ahead = HEADERS_AHEAD, needle = sizeof(container_start);

	for (; finder->at < finder->region.size; ahead = LEAST(ahead * 4, SEARCH_AHEAD)) {
		uint64_t left = finder->region.size - finder->at;
		const char *bytes, *found;
		size_t size;
		int rc = look_at(finder, finder->at, LEAST(left, needle), ahead, &bytes, err);

		if (rc < 0)
			return rc;
		size = finder->window.bytes + finder->window.length - bytes;
		found = memmem(bytes, size, container_start, needle);
		if (found)
			size = found - bytes;
		else if (size < left)
			size -= needle - 1;
		*passed_data = *passed_data || !is_zero(bytes, size);
		finder->at += size;
		if (found)
			break;
	}
	return 0;
}

static enum entry_kind kind_of(const struct entry_header *header)
{
	if (header->kind == FATBIN_KIND_LTO)
		return ENTRY_LTO;
	if (header->flags & FATBIN_FLAG_OBFUSCATED)
		return ENTRY_OBFUSCATED;
	if (header->packed_size && !(header->flags & (FATBIN_FLAG_LZ4 | FATBIN_FLAG_ZSTD)))
		return ENTRY_UNKNOWN;
	if (header->kind == FATBIN_KIND_PTX)
		return ENTRY_PTX;
	return header->kind == FATBIN_KIND_CUBIN ? ENTRY_CUBIN : ENTRY_UNKNOWN;
}

static struct fatbin_entry entry_of(const struct entry_header *header, struct input payload)
{
	struct fatbin_entry entry = {
		.payload = payload,
		.size = payload.size,
		.kind = kind_of(header),
		.target.sm = header->sm < 1000 ? header->sm : 0,
		.target.variant = entry_variant(header),
		.is_debug = header->flags & FATBIN_FLAG_DEBUG,
	};

	if (header->flags & (FATBIN_FLAG_LZ4 | FATBIN_FLAG_ZSTD)) {
		entry.packing = header->flags & FATBIN_FLAG_LZ4 ? PACKING_LZ4 : PACKING_ZSTD;
		entry.payload.size = header->packed_size;
		entry.size = header->unpacked_size;
	}
	if (header->kind == FATBIN_KIND_PTX && header->major < 100 && header->minor < 10)
		entry.target.ptx_version = header->major * 10 + header->minor;
	return entry;
}

/* `left` bytes of the container remain. -ENODATA where the region ends first. */
static int read_entry(struct fatbin_finder *finder, uint64_t left, struct error *err)
{
	const struct input *region = &finder->region;
	uint64_t at = finder->at;
	struct entry_header header = {0};
	int rc;

	if (!input_has(region, at, sizeof(header)))
		return left < sizeof(header) ? -EINVAL : -ENODATA;
	rc = fetch(finder, at, &header, sizeof(header), err);
	if (rc < 0)
		return rc;
	if (header.version != FATBIN_ENTRY_VERSION || header.header_size < sizeof(header) ||
	    header.header_size > left || header.padded_size > left - header.header_size ||
	    header.packed_size > header.padded_size)
		return -EINVAL;
	if (!input_has(region, at + header.header_size, header.padded_size))
		return -ENODATA;
	*list_push(&finder->entries) =
		entry_of(&header, input_part(region, at + header.header_size, header.padded_size));
	finder->at += header.header_size + header.padded_size;
	return 0;
}

static void share_ptx_version(struct fatbin_finder *finder)
{
	struct fatbin_entry *entries = finder->entries.items;
	uint16_t newest = 0;

	for (size_t i = 0; i < finder->entries.count; i++)
		newest = MOST(newest, entries[i].target.ptx_version);
	for (size_t i = 0; i < finder->entries.count; i++)
		if (!entries[i].target.ptx_version)
			entries[i].target.ptx_version = newest;
}

/* As fatbin_next, but 0 where it only looked like a container. */
static int read_container(struct fatbin_finder *finder, struct error *err)
{
	uint64_t start = finder->at, place = finder->region.start + start, first;
	struct container_header header = {0};
	int rc = -ENODATA;

	if (input_has(&finder->region, start, sizeof(header)))
		rc = fetch(finder, start, &header, sizeof(header), err);
	finder->at = first = start + sizeof(header);
	while (!rc && finder->at - first < header.size)
		rc = read_entry(finder, header.size - (finder->at - first), err);
	share_ptx_version(finder);
	if (finder->is_loose && !finder->entries.count && (!rc || rc == -EINVAL || rc == -ENODATA))
		return 0;
	if (rc == -ENODATA)
		return error_explain(
			err, EINVAL,
			"the fatbin at %#lx is cut short: it states %lu bytes, and %lu "
			"are there",
			place, header.size + sizeof(header), finder->region.size - start);
	if (rc == -EINVAL)
		return error_explain(err, EINVAL,
				     "the fatbin at %#lx is damaged: its entry at %#lx has a bad "
				     "header, or sizes that do not fit",
				     place, finder->region.start + finder->at);
	return rc < 0 ? rc : 1;
}

int fatbin_next(struct fatbin_finder *finder, struct error *err)
{
	/* What follows damage is its remains, and no second fault. */
	bool is_strict = !finder->is_loose && !finder->was_damaged;
	uint64_t from = finder->region.start + finder->at;
	bool passed_data = false;
	int rc = 0;

	finder->entries.count = 0;
	while (!rc && finder->at < finder->region.size) {
		rc = search(finder, &passed_data, err);
		if (!rc && passed_data && is_strict)
			rc = error_explain(err, EINVAL,
					   "it is damaged: the data at %#lx is not a fatbin", from);
		if (!rc && finder->at < finder->region.size)
			rc = read_container(finder, err);
	}
	finder->was_damaged = rc < 0;
	if (rc < 0 && rc != -EINVAL)
		finder->at = finder->region.size;
	return rc;
}

void fatbin_finder_free(struct fatbin_finder *finder)
{
	free(finder->entries.items);
	text_free(&finder->window);
}
