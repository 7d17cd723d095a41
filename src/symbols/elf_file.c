#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/prefix.h"
#include "base/unpacking.h"

#define GNU_PACKED "ZLIB"

/* By its own word. To ask libelf would be to read the whole section. */
static uint64_t unpacked_size(const struct elf_file *file, Elf_Scn *section, const char *image,
			      uint64_t file_size)
{
	uint64_t size;
	GElf_Shdr header;
	union {
		Elf32_Chdr narrow;
		Elf64_Chdr wide;
		char bytes[sizeof(Elf64_Chdr)];
	} head;

	if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
	    header.sh_offset > file_size || header.sh_size > file_size - header.sh_offset)
		return 0;
	if (header.sh_size < sizeof(head) ||
	    !(header.sh_flags & SHF_COMPRESSED ||
	      strstr(elf_file_section_name(file, section), ".zdebug")))
		return header.sh_size;
	if (image)
		memcpy(&head, image + header.sh_offset, sizeof(head));
	else if (pread(file->fd, &head, sizeof(head), header.sh_offset) != sizeof(head))
		return 0;
	if (header.sh_flags & SHF_COMPRESSED) {
		size = gelf_getclass(file->elf) == ELFCLASS32 ? head.narrow.ch_size
							      : head.wide.ch_size;
	} else {
		memcpy(&size, head.bytes + strlen(GNU_PACKED), sizeof(size));
		size = memcmp(head.bytes, GNU_PACKED, strlen(GNU_PACKED)) ? 0 : be64toh(size);
	}
	return MOST(size, header.sh_size);
}

/* Sections may also overlap, and each is then read by itself. `image` is NULL for a file. */
static bool is_bloated(const struct elf_file *file, const char *image, uint64_t file_size)
{
	uint64_t credit = file_size * UNPACK_RATIO + UNPACK_FREELY;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (__builtin_sub_overflow(credit, unpacked_size(file, section, image, file_size),
					   &credit))
			return true;
	return false;
}

struct elf_file *elf_file_open(int fd, const char *path)
{
	struct elf_file *file = memory_zeroed(1, sizeof(*file));
	ssize_t id_size;

	file->fd = fd;
	elf_version(EV_CURRENT);
	/* Not mapped: touching a mapping of a file that has since been cut short raises SIGBUS. */
	if (!fstat(fd, &file->opened) && S_ISREG(file->opened.st_mode))
		file->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf_kind(file->elf) != ELF_K_ELF) {
		elf_file_close(file);
		return NULL;
	}
	file->is_bloated = is_bloated(file, NULL, file->opened.st_size);
	id_size = file->is_bloated ? 0 : dwelf_elf_gnu_build_id(file->elf, &file->id.bytes);
	file->id.size = id_size > 0 ? id_size : 0;
	file->path = realpath(path, NULL);
	if (!file->path)
		file->path = memory_string(path, strlen(path));
	return file;
}

struct elf_file *elf_file_copy(const void *bytes, size_t size, const char *path, const char *needed)
{
	struct elf_file original = {0}, *file;
	bool wanted;

	elf_version(EV_CURRENT);
	original.elf = elf_memory((char *)bytes, size);
	wanted = elf_kind(original.elf) == ELF_K_ELF && elf_file_section(&original, needed);
	elf_end(original.elf);
	if (!wanted)
		return NULL;
	file = memory_zeroed(1, sizeof(*file));
	file->fd = -1;
	file->path = memory_string(path, strlen(path));
	*list_push(&file->buffers) = memory_copy(bytes, size);
	file->elf = elf_memory(file->buffers.items[0], size);
	file->is_bloated = is_bloated(file, bytes, size);
	return file;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	if (file->fd >= 0)
		close(file->fd);
	for (size_t i = 0; i < file->buffers.count; i++)
		free(file->buffers.items[i]);
	free(file->buffers.items);
	free(file->path);
	free(file);
}

bool elf_file_finish(struct elf_file *file)
{
	struct stat now;
	/* Not st_ctim, which also moves when the file is only deleted or renamed. */
	bool unchanged = !fstat(file->fd, &now) && now.st_size == file->opened.st_size &&
			 now.st_mtim.tv_sec == file->opened.st_mtim.tv_sec &&
			 now.st_mtim.tv_nsec == file->opened.st_mtim.tv_nsec;

	elf_cntl(file->elf, ELF_C_FDDONE);
	close(file->fd);
	file->fd = -1;
	return unchanged;
}

bool elf_file_has_id(const struct elf_file *file, struct build_id id)
{
	return id.size && id.size == file->id.size && !memcmp(id.bytes, file->id.bytes, id.size);
}

const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section)
{
	const char *name = NULL;
	GElf_Shdr header;
	size_t names;

	if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
	    !elf_getshdrstrndx(file->elf, &names))
		name = elf_strptr(file->elf, names, header.sh_name);
	return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *ending)
{
	size_t length = strlen(ending);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name = elf_file_section_name(file, section);

		if (strlen(name) >= length && !strcmp(name + strlen(name) - length, ending))
			return section;
	}
	return NULL;
}

Elf_Data *elf_file_contents(struct elf_file *file, Elf_Scn *section)
{
	GElf_Shdr header;
	Elf_Data *data;

	if (file->is_bloated || !gelf_getshdr(section, &header) ||
	    (header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0))
		return NULL;
	/* Nothing tells whether this has been done, but it fails harmlessly the second time. */
	if (starts_with(elf_file_section_name(file, section), ".zdebug"))
		elf_compress_gnu(section, 0, 0);
	data = elf_getdata(section, NULL);
	return data && data->d_buf && data->d_size ? data : NULL;
}

void elf_file_hide(struct elf_file *file, const char *ending)
{
	Elf_Scn *section = elf_file_section(file, ending);
	GElf_Shdr header;

	if (gelf_getshdr(section, &header)) {
		header.sh_type = SHT_NOBITS;
		gelf_update_shdr(section, &header);
	}
}

void elf_file_end_strings(struct elf_file *file, const char *ending)
{
	Elf_Data *strings = elf_getdata(elf_file_section(file, ending), NULL);

	if (strings && strings->d_buf && strings->d_size)
		((char *)strings->d_buf)[strings->d_size - 1] = '\0';
}
