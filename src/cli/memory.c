/* culens memory */
#include "views/memory.h"

#include <stdlib.h>

#include "cli/cli.h"
#include "cli/recordings.h"

static const char usage[] = "Usage: culens memory [OPTIONS] FILE...\n\n"
			    "Shows who holds what: at the peak, at the end, and over time.";

static int show(const struct parsed *parsed, char *old_path, const struct reading_options *reading)
{
	struct recordings recordings = {0}, old = {0};
	struct text text = {0};
	/* The other run had other pids. */
	int status = recordings_load(&old, &old_path, old_path != NULL,
				     &(struct scope){.since_ns = reading->scope.since_ns});

	if (!status)
		status = recordings_load(&recordings, parsed->files.items, parsed->files.count,
					 &reading->scope);
	if (recordings.list.count) {
		if (reading->json)
			memory_json(&text, recordings.list.items, recordings.list.count,
				    old.list.items);
		else
			memory_text(&text, recordings.list.items, recordings.list.count,
				    old.list.items, reading->all);
		status |= reading_print(reading, &text);
	}
	recordings_free(&recordings);
	recordings_free(&old);
	return status;
}

int command_memory(char **words)
{
	struct reading_options reading = {0};
	char *old_path = NULL;
	const struct option options[] = {
		{"diff", 0, "OLD", set_path, &old_path,
		 "what each site holds more or less than in OLD"},
		{"all", 0, NULL, set_true, &reading.all, "cut no list short"},
		READING_OPTIONS(reading),
	};
	struct parsed parsed;
	struct error err;
	int rc = recordings_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), true},
				  "memory", words, &parsed, &err);

	if (rc == 0)
		rc = show(&parsed, old_path, &reading);
	else
		rc = rc == OPTIONS_HELP_SHOWN ? 0 : fail(STATUS_BAD_INPUT, &err);
	free(reading.scope.pids.items);
	free(parsed.files.items);
	return rc;
}
