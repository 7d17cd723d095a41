#include "views/page/sources.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/prefix.h"
#include "base/text_file.h"

#define SOURCE_NAMES                                                                               \
	"*.@(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inl|py|pyx|jl|rs|go|zig|f|f90|f95|f03|f08|cuf)"
#define LARGEST_FILE (4 * MIB)
#define MOST_READ (64 * MIB)
#define LINES_AROUND 3
#define LONGEST_LINE 200
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct source {
	struct text text;
	LIST(const char *) lines; /* None, if it cannot be quoted. */
	bool has_changed;
};

static bool is_named_as_source(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && !fnmatch(SOURCE_NAMES, dot, FNM_EXTMATCH | FNM_CASEFOLD);
}

static void split_lines(struct source *source)
{
	char *at = text_string(&source->text);

	at += starts_with(at, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
	while (*at) {
		char *end = at + strcspn(at, "\r\n");

		*list_push(&source->lines) = at;
		at = end + (starts_with(end, "\r\n") ? 2 : !!*end);
		*end = '\0';
	}
}

/* What a link leads to must be source as well. Nothing but a regular file is ever opened. */
static void load(struct sources *sources, struct source *source, const char *path)
{
	char *real = is_named_as_source(path) ? realpath(path, NULL) : NULL;
	struct error ignored;
	struct stat status;

	if (real && is_named_as_source(real) && !stat(real, &status) && S_ISREG(status.st_mode) &&
	    status.st_size <= LARGEST_FILE && sources->bytes_read < MOST_READ) {
		if (text_file_load(real, LARGEST_FILE, &source->text, &ignored) == 0)
			split_lines(source);
		sources->bytes_read += source->text.capacity;
		source->has_changed =
			sources->recorded_ns && status.st_mtime > sources->recorded_ns / SECOND;
	}
	free(real);
}

static void put_line(struct text *out, const char *line)
{
	size_t length = strnlen(line, LONGEST_LINE);
	struct text cut = {0};

	while (length && (line[length] & 0xc0) == 0x80)
		length--;
	text_append(&cut, line, length);
	text_add(&cut, line[length] ? "..." : "");
	json_string(out, NULL, text_string(&cut));
	text_free(&cut);
}

void sources_quote(struct sources *sources, struct text *out, const char *path, uint32_t line)
{
	uint64_t key = hash_string(0, path);
	struct source *source = map_get(&sources->files, key, 0);
	size_t first = line > LINES_AROUND ? line - LINES_AROUND : 1;

	if (!source) {
		source = map_get_or_add(&sources->files, key, 0, sizeof(*source));
		load(sources, source, path);
	}
	if (!line || line > source->lines.count)
		return;
	json_open(out, "source", '{');
	json_number(out, "first", first);
	json_bool(out, "changed", source->has_changed);
	json_open(out, "lines", '[');
	for (size_t at = first; at <= LEAST(line + LINES_AROUND, source->lines.count); at++)
		put_line(out, source->lines.items[at - 1]);
	text_add(out, "]}");
}

static void free_source(void *freed)
{
	struct source *source = freed;

	text_free(&source->text);
	free(source->lines.items);
	free(source);
}

void sources_free(struct sources *sources)
{
	map_free(&sources->files, free_source);
}
