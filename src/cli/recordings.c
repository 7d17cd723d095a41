#include "cli/recordings.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/gathering.h"
#include "format/reader.h"
#include "model/ledger.h"

#define MOST_COMPLAINTS 16

static size_t complaints; /* Of the command that is running. */

int recordings_parse_words(const struct syntax *syntax, const char *command, char **words,
			   struct parsed *parsed, struct error *err)
{
	int rc = options_parse(syntax, words, parsed, err);

	complaints = 0;
	for (char **file = parsed->command; file && *file; file++)
		*list_push(&parsed->files) = *file;
	if (rc == 0 && !parsed->files.count)
		return error_explain(err, EINVAL, "%s needs a recording; `culens run` makes one",
				     command);
	return rc;
}

int recordings_parse(const struct syntax *syntax, const char *command, char **words,
		     struct parsed *parsed, struct error *err)
{
	int rc = recordings_parse_words(syntax, command, words, parsed, err);

	return rc ? rc : gather_recordings(parsed, err);
}

/* The list ends with a zeroed sink. */
static void take_in_each(void *sinks, const struct event *events, size_t count)
{
	for (const struct event_sink *sink = sinks; sink->take; sink++)
		sink->take(sink->context, events, count);
}

static void replay(struct reader *reader, struct model *model, const struct recordings *recordings)
{
	struct event_sink sinks[4] = {model_sink(model)}, *next = sinks + 1;

	if (recordings->profile)
		*next++ = profile_begin(recordings->profile, model);
	if (recordings->launched)
		*next++ = launched_begin(recordings->launched, model);
	if (recordings->courses)
		ledger_observe(model->ledger, courses_observer(recordings->courses));
	while (reader_next(reader, (struct event_sink){take_in_each, sinks}))
		;
	model_finish(model);
	if (recordings->profile)
		profile_end(recordings->profile);
}

bool recordings_may_complain(void)
{
	if (++complaints == MOST_COMPLAINTS + 1)
		complain("there is more of the kind to say of other files, which is left out");
	return complaints <= MOST_COMPLAINTS;
}

void recording_note_problems(struct recording *recording, const struct reader *reader)
{
	recording_end(recording, reader);
	for (size_t i = 0; i < recording->problems.count; i++)
		if (recordings_may_complain())
			complain("'%s' is incomplete: %s", recording->path,
				 recording->problems.items[i]);
}

static int load(struct recordings *recordings, const char *path, const struct scope *scope,
		struct error *err)
{
	struct recording recording = {.path = path};
	struct reader *reader;
	struct model *model;
	int rc = reader_create(path, &reader, err);

	if (rc < 0)
		return rc;
	model = recording_begin(&recording, reader, *scope);
	replay(reader, model, recordings);
	if (scope->since_ns > model->duration_ns && recordings_may_complain())
		complain("'%s' ends before the time of --since", path);
	recording_note_problems(&recording, reader);
	*list_push(&recordings->list) = recording;
	*list_push(&recordings->readers) = reader;
	if (recordings->profile)
		*list_push(&recordings->windows) = recordings->profile->window;
	return 0;
}

static bool has_process(const struct recordings *recordings, uint64_t pid)
{
	for (size_t i = 0; i < recordings->list.count; i++) {
		const struct model *model = recordings->list.items[i].model;

		for (size_t j = 0; j < model->processes.count; j++)
			if ((uint64_t)model->processes.items[j]->pid == pid)
				return true;
	}
	return false;
}

void recordings_check_pids(const struct recordings *recordings, const struct ids *pids)
{
	for (size_t i = 0; recordings->list.count && i < pids->count; i++)
		if (!has_process(recordings, pids->items[i]))
			complain("no process %lu was recorded", pids->items[i]);
}

int recordings_load(struct recordings *recordings, char *const *paths, size_t count,
		    const struct scope *scope)
{
	struct error err;
	int status = 0;

	complaints = 0;
	for (size_t i = 0; i < count; i++) {
		if (load(recordings, paths[i], scope, &err) < 0) {
			status = recordings_may_complain() ? fail(STATUS_BAD_INPUT, &err)
							   : STATUS_BAD_INPUT;
			*list_push(&recordings->unread) = err;
		}
	}
	if (recordings->profile)
		profile_finish(recordings->profile);
	if (recordings->courses)
		courses_finish(recordings->courses);
	recordings_check_pids(recordings, &scope->pids);
	return status;
}

int reading_print(const struct reading_options *options, struct text *text)
{
	struct error err;
	int fd = options->output ? open_text_file(options->output, &err) : STDOUT_FILENO, rc = fd;

	if (fd >= 0) {
		rc = text_flush(text, fd);
		rc = rc < 0 && rc != -EPIPE ? error_set(&err, -rc, "cannot write the report") : 0;
	}
	text_free(text);
	return rc < 0 ? fail(STATUS_BAD_INPUT, &err) : 0;
}

void recordings_free(struct recordings *recordings)
{
	profile_destroy(recordings->profile);
	courses_destroy(recordings->courses);
	launched_destroy(recordings->launched);
	for (size_t i = 0; i < recordings->list.count; i++) {
		model_destroy((struct model *)recordings->list.items[i].model);
		free(recordings->list.items[i].problems.items);
		reader_destroy(recordings->readers.items[i]);
	}
	free(recordings->list.items);
	free(recordings->readers.items);
	free(recordings->unread.items);
	free(recordings->windows.items);
}
