#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/path.h"

#define SYSTEM_ROOT "/usr/lib/debug"

struct search {
	struct build_id id;
	const char *name;	/* Or NULL. */
	const GElf_Word *crc;	/* Or NULL. */
	const char *sufficient; /* A section that makes a file without DWARF worth having. */
	struct text path;
	struct elf_file *found;
};

static uint32_t crc_of(int fd)
{
	uint32_t table[256], crc = UINT32_MAX;
	uint8_t block[16 * KIB];
	ssize_t size;

	for (uint32_t i = 0; i < ARRAY_SIZE(table); i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
	}
	for (off_t at = 0; (size = pread(fd, block, sizeof(block), at)) > 0; at += size)
		for (ssize_t i = 0; i < size; i++)
			crc = crc >> 8 ^ table[(crc ^ block[i]) & 0xff];
	return ~crc;
}

static bool is_wanted(const struct search *search, const struct elf_file *file)
{
	if (!elf_file_section(file, "debug_info") && !elf_file_section(file, search->sufficient))
		return false;
	if (search->id.size && file->id.size)
		return elf_file_has_id(file, search->id);
	return search->crc && crc_of(file->fd) == *search->crc;
}

/* Tries the path that has been written, and empties it. */
static void try_path(struct search *search)
{
	const char *path = text_string(&search->path);
	struct elf_file *file;

	search->path.length = 0;
	if (search->found)
		return;
	/* Opening a FIFO would wait for a writer. */
	file = elf_file_open(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), path);
	if (file && is_wanted(search, file))
		search->found = file;
	else
		elf_file_close(file);
}

static void try_name(struct search *search, const char *outer, const char *inner)
{
	if (!search->name)
		return;
	text_format(&search->path, "%s/%s/%s", outer, inner, search->name);
	try_path(search);
}

static void try_build_id(struct search *search, const char *root)
{
	if (!search->id.size)
		return;
	text_format(&search->path, "%s/.build-id/", root);
	text_hex_bytes(&search->path, search->id.bytes, 1);
	text_char(&search->path, '/');
	text_hex_bytes(&search->path, (const char *)search->id.bytes + 1, search->id.size - 1);
	text_add(&search->path, ".debug");
	try_path(search);
}

static struct elf_file *search_around(struct search *search, const struct elf_file *file)
{
	const char *more = getenv("CULENS_DEBUG_DIRS");
	char *folder = path_folder(file->path), *rest;
	struct text roots = {0};

	try_name(search, search->name && *search->name == '/' ? "" : folder, "");
	try_name(search, folder, ".debug");
	text_format(&roots, "%s:" SYSTEM_ROOT, more ? more : "");
	for (char *root = strtok_r(text_string(&roots), ":", &rest); root;
	     root = strtok_r(NULL, ":", &rest)) {
		try_build_id(search, root);
		try_name(search, root, folder);
		try_name(search, root, "");
	}
	text_free(&roots);
	text_free(&search->path);
	free(folder);
	return search->found;
}

struct elf_file *debug_file_find(const struct elf_file *file)
{
	GElf_Word crc;
	struct search search = {.id = file->id, .name = dwelf_elf_gnu_debuglink(file->elf, &crc)};

	search.crc = search.name ? &crc : NULL;
	/* A link may have the file's own name, and the file must not pass for what it lacks. */
	search.sufficient = elf_file_section(file, ".symtab") ? "debug_info" : ".symtab";
	return search_around(&search, file);
}

struct elf_file *debug_file_find_shared(const struct elf_file *file)
{
	Elf_Data *link = elf_getdata(elf_file_section(file, ".gnu_debugaltlink"), NULL);
	const char *end = link && link->d_buf ? memchr(link->d_buf, '\0', link->d_size) : NULL;
	struct search search = {.sufficient = "debug_str"};

	if (!end)
		return NULL;
	search.name = link->d_buf;
	search.id = (struct build_id){end + 1, link->d_size - strlen(search.name) - 1};
	return search_around(&search, file);
}
