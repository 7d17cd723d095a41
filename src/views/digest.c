#include "views/digest.h"

#include <stdlib.h>

#include "base/escape.h"
#include "base/hash.h"
#include "views/notices.h"
#include "views/ranks.h"

#define MOST_LINES 10

struct digest_line {
	char *text;
	const struct recording *first, *latest;
	size_t recordings;
	LIST(const struct process *) processes;
};

static void take_line(struct digest *digest, const char *text, const struct recording *recording,
		      const struct process *process)
{
	struct digest_line *line =
		map_get_or_add(&digest->by_hash, hash_string(0, text), 0, sizeof(*line));

	if (!line->text) {
		*line = (struct digest_line){memory_string(text, strlen(text)), .first = recording};
		*list_push(&digest->lines) = line;
	}
	if (process)
		*list_push(&line->processes) = process;
	for (size_t i = 0;
	     !process && line->latest != recording && i < recording->model->processes.count; i++)
		*list_push(&line->processes) = recording->model->processes.items[i];
	line->recordings += line->latest != recording;
	line->latest = recording;
}

void digest_take(struct digest *digest, const struct recording *recording,
		 const struct process *process)
{
	for (char *rest = text_string(&digest->draft); rest && *rest;)
		take_line(digest, strsep(&rest, "\n"), recording, process);
	digest->draft.length = 0;
}

static void put_subjects(struct text *out, const struct digest_line *line, size_t recordings)
{
	struct ranks_by_job ranks =
		ranks_of_processes(line->processes.items, line->processes.count);

	if (ranks.count && !ranks.unranked && line->processes.count >= line->recordings) {
		ranks_text(out, &ranks);
	} else if (line->recordings == recordings) {
		text_add(out, "each recording");
	} else {
		escape_string(out, line->first->path);
		if (line->recordings > 1)
			text_format(out, " and %zu more", line->recordings - 1);
	}
	ranks_by_job_free(&ranks);
}

static void free_line(void *freed)
{
	struct digest_line *line = freed;

	free(line->text);
	free(line->processes.items);
	free(line);
}

void digest_finish(struct digest *digest, struct text *out, const char *heading, const char *prefix,
		   size_t recordings)
{
	size_t count = digest->lines.count;

	text_add(out, count ? heading : "");
	for (size_t i = 0; i < LEAST(count, MOST_LINES); i++) {
		text_add(out, prefix);
		put_subjects(out, digest->lines.items[i], recordings);
		text_format(out, ": %s\n", digest->lines.items[i]->text);
	}
	if (count > MOST_LINES)
		text_format(out, "%sand %zu more (--all shows them)\n", prefix, count - MOST_LINES);
	map_free(&digest->by_hash, free_line);
	free(digest->lines.items);
	text_free(&digest->draft);
	*digest = (struct digest){0};
}

void digest_of_notices(struct text *out, const char *prefix, const struct recording *recordings,
		       size_t count)
{
	struct digest digest = {0};

	for (const struct recording *each = recordings; each < recordings + count; each++) {
		for (size_t i = 0; i < each->problems.count; i++)
			text_format(&digest.draft, "incomplete: %s\n", each->problems.items[i]);
		notices_of_gaps(&digest.draft, "", each->model);
		notices_of_pools(&digest.draft, "", each->model);
		digest_take(&digest, each, NULL);
	}
	digest_finish(&digest, out, "", prefix, count);
}

void digest_cut_short(struct text *out, size_t start, const char *prefix)
{
	size_t lines = 0, end = out->length;

	for (size_t at = start; at < out->length; at++)
		if (out->bytes[at] == '\n' && ++lines == MOST_LINES)
			end = at + 1;
	out->length = end;
	if (lines > MOST_LINES)
		text_format(out, "%sand %zu more such lines\n", prefix, lines - MOST_LINES);
}
