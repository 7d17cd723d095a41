/*
 * trim FROM TO MILLIONTHS SETTLING: copies a recording as if --max-size had let that share of its
 * events go. After the carry, failures are settled "always", "finally" or "never".
 */
#include <stdio.h>
#include <stdlib.h>

#include "cli/trimmer.h"
#include "format/reader.h"

struct job {
	struct trimmer trimmer;
	uint64_t events, cut;
	bool always_settles;
};

static void count(void *job, const struct event *event, size_t one)
{
	(void)event;
	((struct job *)job)->events += one;
}

static void take(void *context, const struct event *event, size_t one)
{
	struct job *job = context;

	if (job->events++ == job->cut)
		trimmer_carry(&job->trimmer);
	if (job->trimmer.has_begun)
		writer_add(job->trimmer.writer, event, one);
	event_send(trimmer_sink(&job->trimmer), event);
	job->trimmer.pace.due_ns = 0;
	if (job->always_settles && (event->record->kind == RECORD_FINISH ||
				    (event->record->kind == RECORD_MARK && !event->record->result)))
		trimmer_tend(&job->trimmer);
}

static void require(int rc, const struct error *err)
{
	if (rc < 0) {
		fprintf(stderr, "%s\n", err->message);
		exit(2);
	}
}

int main(int word_count, char **words)
{
	struct job job = {0};
	struct reader *reader;
	struct error err;

	if (word_count != 5)
		return 2;
	require(reader_create(words[1], &reader, &err), &err);
	while (reader_next(reader, (struct event_sink){count, &job}))
		;
	reader_destroy(reader);
	job.cut = (job.events - 1) * strtoul(words[3], NULL, 10) / 1000000;
	job.events = 0;
	job.always_settles = !strcmp(words[4], "always");

	require(reader_create(words[1], &reader, &err), &err);
	require(writer_create(words[2], reader_tables(reader), (struct disk_limits){0},
			      &job.trimmer.writer, &err),
		&err);
	job.trimmer.model = model_create(reader_tables(reader), (struct observer){0});
	model_keep_holdings(job.trimmer.model, (struct scope){0});
	while (reader_next(reader, (struct event_sink){take, &job}))
		;
	model_finish(job.trimmer.model);
	if (!strcmp(words[4], "finally"))
		trimmer_finish(&job.trimmer);
	writer_finish(job.trimmer.writer);
	writer_destroy(job.trimmer.writer);
	model_destroy(job.trimmer.model);
	trimmer_free(&job.trimmer);
	reader_destroy(reader);
	return 0;
}
