#include "cli/params_input.h"

#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text_file.h"
#include "cli/cli.h"
#include "params/layout_json.h"
#include "params/short_name.h"
#include "params/source.h"

#define PROGRESS_AFTER (500 * MILLISECOND)
#define PROGRESS_EVERY (100 * MILLISECOND)
#define PROGRESS_NAME_WIDTH 50

struct progress {
	const char *path;
	int64_t next_ns;
	int width; /* Of what is on the terminal. */
};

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
	progress->width = (int)shown_width(text_string(&line) + 1);
	text_flush(&line, STDERR_FILENO);
	text_free(&line);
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

static bool is_layout(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && !strcasecmp(dot, ".json");
}

static int read_file(const struct params_input *input, struct progress *progress,
		     struct catalog *catalog, struct error *err)
{
	struct read_options options = input->reading;
	int rc;

	if (is_layout(progress->path))
		return read_layout(progress->path, options.type, catalog, err);
	options.progress = isatty(STDERR_FILENO) ? show_progress : NULL;
	options.context = progress;
	rc = params_is_source(progress->path)
		     ? params_read_source(progress->path, input->flags, &options, catalog, err)
		     : params_read_file(progress->path, &options, catalog, err);
	hide_progress(progress);
	return rc;
}

bool params_input_read(const struct params_input *input, struct catalog *catalog)
{
	struct progress progress = {.next_ns = clock_ns(CLOCK_MONOTONIC) + PROGRESS_AFTER};
	struct error err;
	int status = 0;

	for (size_t i = 0; i < input->layouts.list.count; i++)
		if (read_layout(input->layouts.list.items[i], input->reading.type, catalog, &err) <
		    0)
			status = fail(STATUS_BAD_INPUT, &err);
	for (size_t i = 0; i < input->files.list.count; i++) {
		progress.path = input->files.list.items[i];
		if (read_file(input, &progress, catalog, &err) < 0)
			status = fail(STATUS_BAD_INPUT, &err);
	}
	for (size_t i = 0; i < catalog->notes.count; i++)
		complain("%s", catalog->notes.items[i]);
	return !status;
}
