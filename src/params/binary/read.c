/* Tells the kinds of file apart by their first bytes. */
#include "params/binary/read.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text_file.h"
#include "params/binary/archive.h"
#include "params/binary/elf_sections.h"
#include "params/binary/image.h"
#include "params/binary/scan.h"

#define BITCODE_MAGIC "BC\xc0\xde"

struct file {
	const char *origin, *path; /* As a unit's. */
	struct input input;
	char head[4096];
	size_t head_size;
};

static bool read_head(struct scan *scan, struct file *file)
{
	struct error cause;
	int rc;

	file->head_size = LEAST(file->input.size, sizeof(file->head));
	rc = file->head_size ? input_read(&file->input, 0, file->head, file->head_size, &cause) : 0;
	if (rc < 0)
		scan_fault(scan, file->origin, rc, cause.message);
	return !rc;
}

/* False if it is of no known kind, and has no fatbin in it either. */
static bool list_file(struct scan *scan, const struct file *file)
{
	const char *head = file->head;
	size_t size = file->head_size;

	if (elf_sections_apply(head, size) && !cubin_starts(head, size)) {
		scan_host(scan, file->origin, file->path, &file->input);
		return true;
	}
	scan_unit(scan, file->origin, &file->input);
	if (cubin_starts(head, size))
		scan_image(scan, ENTRY_CUBIN);
	else if (fatbin_starts(head, size))
		scan_fatbins(scan, 0, file->input.size, false);
	else if (size >= strlen(BITCODE_MAGIC) &&
		 !memcmp(head, BITCODE_MAGIC, strlen(BITCODE_MAGIC)))
		scan->lto_objects++;
	else if (ptx_may_start(head, size))
		scan_image(scan, ENTRY_PTX);
	else
		return scan_fatbins(scan, 0, file->input.size, true);
	return true;
}

/* A relative name counts from the archive's folder. */
static const char *path_of_member(struct scan *scan, const char *archive, const char *name)
{
	const char *slash = archive && name[0] != '/' ? strrchr(archive, '/') : NULL;
	struct text path = {0};
	const char *kept;

	text_append(&path, archive, slash ? slash + 1 - archive : 0);
	text_add(&path, name);
	kept = arena_string(&scan->catalog->arena, text_string(&path));
	text_free(&path);
	return kept;
}

static void read_archive(struct scan *scan, const struct file *file, struct archive *archive);

static void read_thin_member(struct scan *scan, struct file *member)
{
	/* It must not wait for a pipe that an archive happens to name. */
	int fd = open(member->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct archive inner;
	struct stat status;

	if (fd < 0 || fstat(fd, &status)) {
		scan_fault(scan, member->origin, -errno, strerror(errno));
	} else if (!S_ISREG(status.st_mode)) {
		scan_fault(scan, member->origin, -EINVAL, "it is not a regular file");
	} else {
		member->input = (struct input){.fd = fd, .size = status.st_size};
		if (!read_head(scan, member))
			member->input.size = member->head_size = 0;
		/* ar flattens thin archives, so one inside another could only be a loop. */
		if (archive_open(&member->input, member->head, member->head_size, &inner) &&
		    !inner.is_thin)
			read_archive(scan, member, &inner);
		else
			list_file(scan, member);
		scan_flush(scan);
	}
	if (fd >= 0)
		close(fd);
}

static void read_archive(struct scan *scan, const struct file *file, struct archive *archive)
{
	struct file member = {.origin = ""};
	struct text origin = {0};
	struct error cause;
	int rc;

	while ((rc = archive_next(archive, &cause)) > 0) {
		const char *name = text_string(&archive->name);

		origin.length = 0;
		text_format(&origin, "%s(%s)", file->origin, name);
		/* A thin archive names another archive once for each member of that. */
		if (archive->is_thin && !strcmp(text_string(&origin), member.origin))
			continue;
		member.origin = arena_string(&scan->catalog->arena, text_string(&origin));
		member.input = archive->contents;
		if (archive->is_thin) {
			member.path = path_of_member(scan, file->path, name);
			scan->position = archive->at;
			read_thin_member(scan, &member);
		} else if (read_head(scan, &member)) {
			list_file(scan, &member);
		}
	}
	if (rc < 0)
		scan_fault(scan, file->origin, rc, cause.message);
	text_free(&origin);
	archive_close(archive);
}

static void read_whole(struct scan *scan, struct file *file)
{
	struct archive archive;

	if (!file->head_size)
		scan_fault(scan, file->origin, -ENOEXEC, "it is empty");
	else if (archive_open(&file->input, file->head, file->head_size, &archive))
		read_archive(scan, file, &archive);
	else if (!list_file(scan, file))
		scan_fault(scan, file->origin, -ENOEXEC,
			   "it is not a program, library, object, archive, fatbin, cubin or PTX");
}

static int read_input(const struct input *input, const char *origin, bool is_path,
		      const struct read_options *options, struct catalog *catalog,
		      struct error *err)
{
	struct scan scan;
	struct file file;

	scan_start(&scan, origin, input->size, options, catalog, err);
	file.origin = scan.origin;
	file.path = is_path ? scan.origin : NULL;
	file.input = *input;
	if (read_head(&scan, &file))
		read_whole(&scan, &file);
	return scan_finish(&scan);
}

int params_read_memory(const void *bytes, size_t size, const char *origin,
		       const struct read_options *options, struct catalog *catalog,
		       struct error *err)
{
	return read_input(&(struct input){.bytes = bytes, .fd = -1, .size = size}, origin, false,
			  options, catalog, err);
}

int params_read_file(const char *path, const struct read_options *options, struct catalog *catalog,
		     struct error *err)
{
	bool is_stdin = !strcmp(path, "-");
	const char *origin = is_stdin ? STANDARD_INPUT : path;
	int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY), rc;
	struct text held = {0};
	struct error cause;
	struct input input;

	if (fd < 0)
		return error_set(err, errno, "cannot read '%s'", path);
	rc = input_from_descriptor(fd, &held, &input, &cause);
	if (rc == -EISDIR)
		error_explain(err, -rc, "cannot read '%s': %s; give its files, as in %s%s*.so",
			      origin, cause.message, path,
			      path[strlen(path) - 1] == '/' ? "" : "/");
	else if (rc < 0)
		error_explain(err, -rc, "cannot read '%s': %s", origin, cause.message);
	else
		rc = read_input(&input, origin, !is_stdin && !input.bytes, options, catalog, err);
	text_free(&held);
	if (!is_stdin)
		close(fd);
	return rc;
}
