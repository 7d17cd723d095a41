/* An ELF file that may be damaged, and may be overwritten while it is open. */
#ifndef CULENS_SYMBOLS_ELF_FILE_H
#define CULENS_SYMBOLS_ELF_FILE_H

#include <gelf.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/memory.h"

struct build_id {
	const void *bytes;
	size_t size; /* 0 if there is none. */
};

struct elf_file {
	int fd;
	Elf *elf; /* Reads a section when it is first asked for. */
	struct build_id id;
	struct stat opened;
	bool is_bloated; /* Its sections come to more than UNPACK_RATIO allows. None is then read.
			  */
	char *path;	 /* Without symbolic links, if it was still there. */
	LIST(char *) buffers; /* What libelf has been given to read from. */
};

/* Takes over the descriptor, which may be -1. NULL unless it is a regular ELF file. */
struct elf_file *elf_file_open(int fd, const char *path);

/* Works on a copy of the bytes. NULL unless they are ELF and have a section whose name ends so. */
struct elf_file *elf_file_copy(const void *bytes, size_t size, const char *path,
			       const char *needed);
void elf_file_close(struct elf_file *file);

/* Reads no more, and closes the descriptor. False if what was read cannot be believed. */
bool elf_file_finish(struct elf_file *file);
bool elf_file_has_id(const struct elf_file *file, struct build_id id);

/* A section with contents whose name ends so, which also finds ".zdebug_info"; or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *ending);

/* Empty if the section is NULL or has no contents. */
const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section);

/* Decompressed. NULL if the section is NULL, empty or damaged. */
Elf_Data *elf_file_contents(struct elf_file *file, Elf_Scn *section);

/* From then on neither elf_file_section nor libdw sees it. */
void elf_file_hide(struct elf_file *file, const char *ending);

/* Makes a section of strings end in a NUL, which libdw takes on trust. */
void elf_file_end_strings(struct elf_file *file, const char *ending);

#endif
