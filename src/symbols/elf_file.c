#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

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
	id_size = dwelf_elf_gnu_build_id(file->elf, &file->id.bytes);
	file->id.size = id_size > 0 ? id_size : 0;
	file->path = realpath(path, NULL);
	if (!file->path)
		file->path = memory_string(path, strlen(path));
	return file;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	if (file->fd >= 0)
		close(file->fd);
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

Elf_Scn *elf_file_section(const struct elf_file *file, const char *ending)
{
	size_t names, length = strlen(ending);

	if (elf_getshdrstrndx(file->elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name = NULL;
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS)
			name = elf_strptr(file->elf, names, header.sh_name);
		if (name && strlen(name) >= length && !strcmp(name + strlen(name) - length, ending))
			return section;
	}
	return NULL;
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
