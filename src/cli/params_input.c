#include "cli/params_input.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text_file.h"
#include "cli/cli.h"
#include "params/layout_json.h"
#include "params/short_name.h"
#include "params/source/source.h"
#include "params/source/source_batch.h"

#define PROGRESS_AFTER (500 * MILLISECOND)
#define PROGRESS_EVERY (100 * MILLISECOND)
#define PROGRESS_NAME_WIDTH 50

struct progress {
	const char *path;
	int64_t next_ns;
	int width; /* Of what is on the terminal. */
};

/* The line starts with a carriage return, and is freed. */
static void draw(struct progress *progress, struct text *line)
{
	progress->width = (int)shown_width(text_string(line) + 1);
	text_flush(line, STDERR_FILENO);
	text_free(line);
}

static void show_compiling(void *context, uint64_t done, uint64_t total)
{
	struct text line = {0};

	text_format(&line, "\r" PREFIX "compiling: %lu of %lu done", done, total);
	draw(context, &line);
}

static void show_progress(void *context, uint64_t done, uint64_t total)
{
	struct progress *progress = context;
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	struct text line = {0};

	if (now < progress->next_ns)
		return;
	progress->next_ns = now + PROGRESS_EVERY;
	text_add(&line, "\r" PREFIX "reading ");
	short_ends(&line, progress->path, PROGRESS_NAME_WIDTH);
	text_format(&line, ": %3d%%", (int)(100.0 * (double)done / (double)MOST(total, 1)));
	draw(progress, &line);
}

static void hide_progress(struct progress *progress)
{
	if (progress->width)
		fprintf(stderr, "\r%*s\r", progress->width, "");
	progress->width = 0;
}

static int read_layout(const char *path, const char *type, struct catalog *catalog,
		       struct error *err)
{
	size_t first = catalog->kernels.count;
	struct text text = {0};
	int rc = text_file_load(path, LAYOUT_JSON_MAX_TEXT, &text, err);

	if (rc == 0)
		rc = layout_json_read(text.bytes, text.length,
				      strcmp(path, "-") != 0 ? path : STANDARD_INPUT, catalog, err);
	if (type)
		catalog_keep_type(catalog, first, type);
	text_free(&text);
	return rc;
}

bool params_input_is_layout(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && !strcasecmp(dot, ".json");
}

static int read_file(const struct params_input *input, struct progress *progress,
		     struct catalog *catalog, struct error *err)
{
	struct read_options options = input->reading;
	int rc;

	if (params_input_is_layout(progress->path))
		return read_layout(progress->path, options.type, catalog, err);
	options.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
	options.context = progress;
	rc = params_read_file(progress->path, &options, catalog, err);
	hide_progress(progress);
	return rc;
}

/* A library has several names, and a build line may repeat a file. */
static void list_distinct(const struct words_given *files, struct words_given *distinct)
{
	struct map seen = {0};

	for (size_t i = 0; i < files->list.count; i++) {
		const char *path = files->list.items[i];
		struct stat status;

		if (!strcmp(path, "-") || stat(path, &status))
			status = (struct stat){.st_ino = hash_string(0, path)};
		if (!map_put(&seen, status.st_dev, status.st_ino, &seen))
			*list_push(&distinct->list) = path;
	}
	map_free(&seen, NULL);
}

static void compile_sources(const struct params_input *input, const struct words_given *files,
			    struct progress *progress, source_list *sources)
{
	struct read_options options = input->reading;

	for (size_t i = 0; i < files->list.count; i++)
		if (params_is_source(files->list.items[i]))
			*list_push(sources) = (struct source){.path = files->list.items[i]};
	options.progress = isatty(STDERR_FILENO) ? show_compiling : NULL;
	options.context = progress;
	source_batch_read(sources, input->flags, &options);
	hide_progress(progress);
}

static int read_files(const struct params_input *input, struct catalog *catalog)
{
	struct progress progress = {.next_ns = clock_ns(CLOCK_MONOTONIC) + PROGRESS_AFTER};
	struct words_given files = {0};
	source_list sources = {0};
	struct error err;
	int status = 0;

	list_distinct(&input->files, &files);
	compile_sources(input, &files, &progress, &sources);
	for (size_t i = 0, next = 0; i < files.list.count; i++) {
		progress.path = files.list.items[i];
		if (next < sources.count && sources.items[next].path == progress.path) {
			struct source *source = &sources.items[next++];

			catalog_adopt(catalog, &source->found);
			if (source->rc < 0)
				status = fail(STATUS_BAD_INPUT, &source->err);
		} else if (read_file(input, &progress, catalog, &err) < 0) {
			status = fail(STATUS_BAD_INPUT, &err);
		}
	}
	free(sources.items);
	free(files.list.items);
	return status;
}

bool params_input_read(const struct params_input *input, struct catalog *catalog)
{
	struct error err;
	int status = 0;

	for (size_t i = 0; i < input->layouts.list.count; i++)
		if (read_layout(input->layouts.list.items[i], input->reading.type, catalog, &err) <
		    0)
			status = fail(STATUS_BAD_INPUT, &err);
	status |= read_files(input, catalog);
	for (size_t i = 0; i < catalog->notes.count; i++)
		complain("%s", catalog->notes.items[i]);
	return !status;
}
