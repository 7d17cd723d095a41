#include "recorder/obstacle.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/x86_64.h"

static bool is_runnable(const char *path, struct stat *status)
{
	return !access(path, X_OK) && !stat(path, status) && S_ISREG(status->st_mode);
}

/* Finds the file that execvp will. */
static bool locate(const char *command, char path[PATH_MAX], struct stat *status)
{
	const char *folders = getenv("PATH");

	if (strchr(command, '/')) {
		snprintf(path, PATH_MAX, "%s", command);
		return is_runnable(path, status);
	}
	for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
		int length = (int)strcspn(folders, ":");

		snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", command);
		if (is_runnable(path, status))
			return true;
		folders += length;
		if (!*folders)
			return false;
	}
}

bool command_exists(const char *command)
{
	char path[PATH_MAX];
	struct stat status;

	return locate(command, path, &status);
}

static const char *privilege_obstacle(const char *path, const struct stat *status)
{
	struct statvfs disk;

	if (!statvfs(path, &disk) && disk.f_flag & ST_NOSUID)
		return NULL;
	if (status->st_mode & S_ISUID && status->st_uid != getuid())
		return "is setuid";
	if (status->st_mode & S_ISGID && status->st_mode & S_IXGRP && status->st_gid != getgid())
		return "is setgid";
	if (getuid() && getxattr(path, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	return NULL;
}

static const char *elf_obstacle(int fd, const char *path)
{
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != CPU_ELF_MACHINE)
		return "is not an x86-64 program";
	for (uint64_t i = 0; i < header.e_phnum; i++)
		if (pread(fd, &segment, sizeof(segment),
			  (off_t)(header.e_phoff + i * sizeof(segment))) != sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return NULL;
	/* The loader has no loader either, and honours LD_PRELOAD when it is run by name. */
	return strstr(path, "/ld-linux") || strstr(path, "/ld.so") ? NULL : "is statically linked";
}

const char *obstacle_to_preload(const char *command)
{
	char path[PATH_MAX];
	struct stat status;
	const char *obstacle;
	int fd;

	if (!locate(command, path, &status))
		return NULL;
	obstacle = privilege_obstacle(path, &status);
	fd = obstacle ? -1 : open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		obstacle = elf_obstacle(fd, path);
		close(fd);
	}
	return obstacle;
}
