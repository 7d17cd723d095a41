/* culens params */
#include "views/params.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/text_file.h"
#include "cli/cli.h"
#include "cli/setters.h"
#include "params/layout_json.h"
#include "params/read.h"

static const char usage[] = "Usage: culens params --json (FILE... | --layout FILE)\n\n"
			    "Shows what fills each kernel's parameter space.";

static int read_layout(const char *path, struct catalog *catalog, struct error *err)
{
	struct text text = {0};
	int rc = text_file_load(path, LAYOUT_JSON_MAX_TEXT, &text, err);

	if (rc == 0)
		rc = layout_json_read(text.bytes, text.length, path, catalog, err);
	text_free(&text);
	return rc;
}

int command_params(char **words)
{
	const char *layout = NULL;
	bool json = false;
	const struct option options[] = {
		{"layout", 0, "FILE", set_path, &layout, "read kernels or types from JSON"},
		{"json", 0, NULL, set_true, &json, "write JSON"},
	};
	struct catalog catalog = {0};
	struct text out = {0};
	struct parsed parsed;
	struct error err;
	int status = 0;
	int rc = options_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), true}, words,
			       &parsed, &err);

	if (rc == 0 && layout)
		rc = read_layout(layout, &catalog, &err);
	for (size_t i = 0; rc == 0 && i < parsed.files.count; i++)
		rc = params_read_file(parsed.files.items[i], &(struct read_options){0}, &catalog,
				      &err);
	if (rc < 0)
		status = fail(STATUS_BAD_INPUT, &err);
	text_add(&out, "{\"schema\":1,\"kernels\":[");
	for (size_t i = 0; i < catalog.kernels.count; i++) {
		struct limit limit = limit_of(&catalog.kernels.items[i]);

		params_kernel_json(&out, &catalog.kernels.items[i]);
		status = MOST(status, limit_is_exceeded(&limit));
	}
	text_add(&out, "]}\n");
	if (rc == 0)
		text_flush(&out, STDOUT_FILENO);
	text_free(&out);
	catalog_free(&catalog);
	free(parsed.files.items);
	return status;
}
