#include "base/text_file.h"

#include <errno.h>
#include <iconv.h>
#include <stdio.h>

#include "base/prefix.h"

#define PIECE (64 * KIB)

static const struct {
	const char *from, *to;
} plain_forms[] = {
	{"\r\n", "\n"},	      {"\r", "\n"},	 {"\t", " "},
	{"\f", " "},	      {"\xc2\xa0", " "}, /* No-break space. */
	{"\xef\xbb\xbf", ""}, /* A byte order mark, also where two files were joined. */
};

bool text_from_utf16(struct text *out, const char *encoding, const char *bytes, size_t size)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	size_t room = size / 2 * 3;
	char *from = (char *)bytes, *to = text_room(out, room);
	bool is_sound;

	if (converter == (iconv_t)-1)
		return false;
	is_sound = iconv(converter, &from, &size, &to, &room) != (size_t)-1;
	out->length = to - out->bytes;
	iconv_close(converter);
	return is_sound;
}

/* Leaves the text as it is if it is not UTF-16 after all. */
static void decode_utf16(struct text *text)
{
	struct text decoded = {0};

	if (text_from_utf16(&decoded, "UTF-16", text->bytes, text->length)) {
		text->length = 0;
		text_append(text, decoded.bytes, decoded.length);
	}
	text_free(&decoded);
}

static void make_plain(struct text *text)
{
	char *to = text_string(text);

	for (const char *at = text->bytes; *at;) {
		char next = *at;
		size_t length = 1;

		for (size_t i = 0; i < ARRAY_SIZE(plain_forms); i++) {
			if (starts_with(at, plain_forms[i].from)) {
				next = *plain_forms[i].to;
				length = strlen(plain_forms[i].from);
				break;
			}
		}
		at += length;
		if (next && (next != ' ' || to == text->bytes || to[-1] != ' '))
			*to++ = next;
	}
	text->length = to - text->bytes;
}

static bool is_utf16(struct text *text)
{
	return starts_with(text_string(text), "\xff\xfe") || starts_with(text->bytes, "\xfe\xff");
}

static bool has_begun_as_binary(struct text *text)
{
	return text->length == PIECE && !is_utf16(text) && memchr(text->bytes, '\0', PIECE);
}

static int load(const char *path, bool is_input, size_t limit, struct text *out, struct error *err)
{
	FILE *file = is_input ? stdin : fopen(path, "re");
	int error = file ? 0 : errno;

	while (!error && !feof(file) && out->length <= limit && !has_begun_as_binary(out)) {
		out->length += fread(text_room(out, PIECE), 1, PIECE, file);
		error = ferror(file) ? errno : 0;
	}
	if (file && !is_input)
		fclose(file);
	if (error)
		return error_set(err, error, "cannot read '%s'", path);
	if (out->length > limit)
		return error_explain(err, EFBIG, "'%s' is over the limit of %zu MiB", path,
				     limit / MIB);
	if (is_utf16(out))
		decode_utf16(out);
	if (memchr(text_string(out), '\0', out->length))
		return error_explain(err, EINVAL, "'%s' is not text: save it as UTF-8", path);
	return 0;
}

int text_file_load(const char *path, size_t limit, struct text *out, struct error *err)
{
	bool is_input = !strcmp(path, "-");

	return load(is_input ? STANDARD_INPUT : path, is_input, limit, out, err);
}

int text_file_read(const char *path, size_t limit, struct text *out, struct error *err)
{
	int rc = load(path, false, limit, out, err);

	if (rc == 0)
		make_plain(out);
	return rc;
}
