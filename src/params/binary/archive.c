#include "params/binary/archive.h"

#include <ar.h>
#include <errno.h>
#include <limits.h>

#include "base/prefix.h"

#define THIN_MAGIC "!<thin>\n"
#define BSD_LONG_NAME "#1/"

bool archive_open(const struct input *input, const char *head, size_t size, struct archive *out)
{
	if (size < SARMAG)
		return false;
	*out = (struct archive){
		.input = *input, .is_thin = !memcmp(head, THIN_MAGIC, SARMAG), .at = SARMAG};
	return out->is_thin || !memcmp(head, ARMAG, SARMAG);
}

/* A header's numbers are decimal, with blanks after them. */
static bool read_number(const char *field, size_t width, uint64_t *out)
{
	size_t i = 0;

	for (*out = 0; i < width && field[i] >= '0' && field[i] <= '9'; i++)
		*out = *out * 10 + field[i] - '0';
	return i && (i == width || field[i] == ' ' || field[i] == ':');
}

static int bad_header(uint64_t at, struct error *err)
{
	return error_explain(err, EINVAL, "the archive is damaged: the header at %#lx is bad", at);
}

static void set_name(struct text *name, const char *from, size_t most)
{
	const char *end = memchr(from, '\n', most);
	size_t length = strnlen(from, end ? (size_t)(end - from) : most);

	while (length && from[length - 1] == ' ')
		length--;
	name->length = 0;
	text_append(name, from, length - (length && from[length - 1] == '/'));
}

static bool read_name(struct archive *archive, const struct ar_hdr *header, struct error *err)
{
	const char *field = header->ar_name;
	size_t width = sizeof(header->ar_name), prefix = strlen(BSD_LONG_NAME);
	struct input *contents = &archive->contents;
	char name[PATH_MAX];
	uint64_t number;

	if (field[0] == '/') {
		if (!read_number(field + 1, width - 1, &number) ||
		    number >= archive->long_names.length)
			return false;
		set_name(&archive->name, archive->long_names.bytes + number,
			 LEAST(archive->long_names.length - number, PATH_MAX));
	} else if (starts_with(field, BSD_LONG_NAME)) {
		if (!read_number(field + prefix, width - prefix, &number) || number > PATH_MAX ||
		    input_read(contents, 0, name, number, err) < 0)
			return false;
		set_name(&archive->name, name, number);
		*contents = input_part(contents, number, contents->size - number);
	} else {
		set_name(&archive->name, field, width);
	}
	return true;
}

static int read_long_names(struct archive *archive, struct error *err)
{
	struct text *names = &archive->long_names;
	size_t size = LEAST(archive->contents.size, INPUT_MAX_HELD);
	int rc;

	names->length = 0;
	rc = input_read(&archive->contents, 0, text_room(names, size), size, err);
	names->length = rc ? 0 : size;
	return rc;
}

/* As archive_next, but 0 for the archive's own tables. */
static int read_member(struct archive *archive, struct error *err)
{
	const struct input *input = &archive->input;
	uint64_t start = archive->at, size;
	struct ar_hdr header;
	bool is_table;
	int rc = input_read(input, start, &header, sizeof(header), err);

	if (rc < 0)
		return rc;
	if (memcmp(header.ar_fmag, ARFMAG, sizeof(header.ar_fmag)) != 0 ||
	    !read_number(header.ar_size, sizeof(header.ar_size), &size))
		return bad_header(start, err);
	is_table = header.ar_name[0] == '/' && (header.ar_name[1] < '0' || header.ar_name[1] > '9');
	if (archive->is_thin && !is_table)
		size = 0;
	archive->at += sizeof(header);
	archive->contents = input_part(input, archive->at, LEAST(size, input->size - archive->at));
	archive->at += size;
	if (archive->at < input->size)
		archive->at += archive->at % 2;
	if (is_table)
		return header.ar_name[1] == '/' ? read_long_names(archive, err) : 0;
	return read_name(archive, &header, err) ? 1 : bad_header(start, err);
}

int archive_next(struct archive *archive, struct error *err)
{
	uint64_t size = archive->input.size;
	int rc = 0;

	while (!rc && archive->at < size)
		rc = read_member(archive, err);
	if (!rc && archive->at > size)
		return error_explain(
			err, EINVAL,
			"the archive is cut short: its last member ends at byte %lu of %lu",
			archive->at, size);
	return rc;
}

void archive_close(struct archive *archive)
{
	text_free(&archive->long_names);
	text_free(&archive->name);
}
