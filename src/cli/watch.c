#include "cli/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/hash.h"
#include "cli/cli.h"
#include "cli/gathering.h"
#include "format/reader.h"
#include "views/dashboard.h"

/* For a file that a run which has just been started is yet to make. */
#define PATIENCE (3 * SECOND)
#define PAUSE (50 * MILLISECOND)
/* A folder may gain thousands of files, so each round rests for this many times its length. */
#define REST 10

/* Long lines are cut, and not wrapped; and the screen is never blank in between. */
#define FRAME_START "\033[H\033[?7l"
#define LINE_END "\033[K\n"
#define FRAME_END "\033[J\033[?7h"

struct lookout {
	const struct reading_options *options;
	struct recordings recordings;
	LIST(bool) has_ended; /* Of each. */
	struct map sightings; /* By the hash of a path. */
	int status;
};

struct sighting {
	int64_t first_ns;
	bool is_settled; /* It is open, or has been given up. */
	char path[];
};

/* Returns whether it is still to be tried again. */
static bool try_to_open(struct lookout *lookout, const char *path, bool was_named)
{
	struct sighting *sighting = map_get_or_add(&lookout->sightings, hash_string(0, path), 0,
						   sizeof(*sighting) + strlen(path) + 1);
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	struct recording *recording;
	struct reader *reader;
	struct error err;
	int rc;

	if (sighting->is_settled)
		return false;
	if (!sighting->first_ns) {
		sighting->first_ns = now;
		memcpy(sighting->path, path, strlen(path));
	}
	rc = reader_create(path, &reader, &err);
	if (rc < 0 && now < sighting->first_ns + PATIENCE)
		return true;
	sighting->is_settled = true;
	if (rc < 0) {
		if (was_named || rc != -ENOENT)
			lookout->status = fail(STATUS_BAD_INPUT, &err);
		return false;
	}
	recording = list_push(&lookout->recordings.list);
	recording->path = sighting->path;
	recording_begin(recording, reader, lookout->options->scope);
	*list_push(&lookout->recordings.readers) = reader;
	*list_push(&lookout->has_ended) = false;
	return false;
}

/* Returns whether any is still to come: it cannot be read yet, or its folder is empty. */
static bool open_new_files(struct lookout *lookout, const struct parsed *parsed)
{
	bool is_expecting = false;

	for (size_t i = 0; i < parsed->files.count; i++) {
		const char *word = parsed->files.items[i];
		struct paths paths = {0};
		struct error err;

		if (paths_add(&paths, word, &err) < 0)
			lookout->status = fail(STATUS_BAD_INPUT, &err);
		else
			is_expecting |= !paths.list.count;
		for (size_t j = 0; j < paths.list.count; j++)
			is_expecting |= try_to_open(lookout, paths.list.items[j],
						    !strcmp(word, paths.list.items[j]));
		paths_free(&paths);
	}
	return is_expecting;
}

/* The trimmed file that has taken its name has all that matters, so that is read afresh. */
static bool turn_to_successor(struct lookout *lookout, size_t index)
{
	struct recording *recording = &lookout->recordings.list.items[index];
	struct reader **reader = &lookout->recordings.readers.items[index], *successor;
	struct error unused;

	if (reader_create(recording->path, &successor, &unused) < 0)
		return false;
	model_destroy((struct model *)recording->model);
	reader_destroy(*reader);
	*reader = successor;
	recording_begin(recording, successor, lookout->options->scope);
	return true;
}

/*
 * Returns whether it goes on. It turns to a successor only in the next round, so that frames come
 * however often the file is trimmed.
 */
static bool catch_up(struct lookout *lookout, size_t index)
{
	struct recording *recording = &lookout->recordings.list.items[index];
	struct reader *const *reader = &lookout->recordings.readers.items[index];
	bool is_over = false;

	if (lookout->has_ended.items[index])
		return false;
	if (reader_was_outrun(*reader))
		is_over = !turn_to_successor(lookout, index);
	while (!is_over && !reader_has_to_wait(*reader)) {
		if (reader_next(*reader, model_sink((struct model *)recording->model)))
			continue;
		if (reader_was_outrun(*reader))
			break;
		is_over = true;
	}
	if (is_over) {
		lookout->has_ended.items[index] = true;
		model_finish((struct model *)recording->model);
		recording_note_problems(recording, *reader);
	}
	return !is_over;
}

static bool has_a_screen(struct winsize *size)
{
	const char *terminal = getenv("TERM");

	return !(terminal && !strcmp(terminal, "dumb")) && !ioctl(STDOUT_FILENO, TIOCGWINSZ, size);
}

/* Up to `lines` of them, or with 0 all. */
static void add_in_place(struct text *out, const struct text *frame, size_t lines)
{
	text_add(out, FRAME_START);
	for (size_t at = 0, done = 0; at < frame->length && (!lines || done < lines); at++) {
		done += frame->bytes[at] == '\n';
		if (frame->bytes[at] == '\n')
			text_add(out, LINE_END);
		else
			text_char(out, frame->bytes[at]);
	}
	text_add(out, FRAME_END);
}

static int draw(struct dashboard *dashboard, struct frame_request request)
{
	struct winsize size = {0};
	bool in_place = !request.json && has_a_screen(&size);
	struct text frame = {0}, screen = {0};
	int rc;

	request.lines = in_place ? size.ws_row : 0;
	text_add(&frame, !in_place && dashboard->frames && !request.json ? "\n\n" : "");
	dashboard_frame(dashboard, &frame, &request);
	/* The cursor takes a line. The last frame may scroll. */
	if (in_place)
		add_in_place(&screen, &frame, request.is_last ? 0 : MOST(request.lines, 1) - 1);
	rc = text_flush(in_place ? &screen : &frame, STDOUT_FILENO);
	text_free(&frame);
	text_free(&screen);
	return rc;
}

int watch_recordings(const struct parsed *parsed, const struct reading_options *options,
		     uint64_t interval_ns)
{
	struct lookout lookout = {.options = options};
	struct dashboard dashboard = {0};
	int64_t drawn_ns = 0;
	int rc = 0;

	for (bool goes_on = true; goes_on && rc == 0;) {
		int64_t cost = -clock_ns(CLOCK_THREAD_CPUTIME_ID), now;
		bool has_something;

		goes_on = open_new_files(&lookout, parsed);
		cost += clock_ns(CLOCK_THREAD_CPUTIME_ID);
		for (size_t i = 0; i < lookout.recordings.list.count; i++)
			goes_on |= catch_up(&lookout, i);
		now = clock_ns(CLOCK_MONOTONIC);
		has_something = lookout.recordings.list.count ||
				(goes_on && path_is_folder(parsed->files.items[0]));
		if (has_something &&
		    (!goes_on || !dashboard.frames || (uint64_t)(now - drawn_ns) >= interval_ns)) {
			cost -= clock_ns(CLOCK_THREAD_CPUTIME_ID);
			rc = draw(&dashboard, (struct frame_request){
						      lookout.recordings.list.items,
						      lookout.recordings.list.count, now - drawn_ns,
						      !goes_on, options->json, options->all,
						      .colour = wants_colour(STDOUT_FILENO)});
			cost += clock_ns(CLOCK_THREAD_CPUTIME_ID);
			drawn_ns = now;
		}
		if (goes_on)
			clock_sleep(MOST(PAUSE, LEAST(REST * cost, 2 * SECOND)));
	}
	if (rc < 0 && rc != -EPIPE) {
		complain("cannot write: %s", strerror(-rc));
		lookout.status = STATUS_BAD_INPUT;
	}
	dashboard_free(&dashboard);
	recordings_free(&lookout.recordings);
	map_free(&lookout.sightings, free);
	free(lookout.has_ended.items);
	return lookout.status;
}
