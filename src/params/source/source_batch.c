#include "params/source/source_batch.h"

#include <errno.h>
#include <pthread.h>

#include "params/source/source.h"

#define MOST_COMPILERS 64

struct batch {
	source_list *sources;
	char *const *flags;
	const struct read_options *options;
	struct held_signals signals;

	pthread_mutex_t lock; /* Guards the rest. A source is the thread's that took it. */
	size_t taken, done;
};

static void show_progress(const struct batch *batch)
{
	if (batch->options->progress)
		batch->options->progress(batch->options->context, batch->done,
					 batch->sources->count);
}

static int read_one(const struct batch *batch, struct source *source)
{
	struct read_options alone = {.arch = batch->options->arch, .type = batch->options->type};

	if (signals_are_waiting(&batch->signals))
		return error_set(&source->err, EINTR, "cannot compile '%s'", source->path);
	return params_read_source(source->path, batch->flags, &alone, &batch->signals,
				  &source->found, &source->err);
}

static void *work(void *argument)
{
	struct batch *batch = argument;

	pthread_mutex_lock(&batch->lock);
	while (batch->taken < batch->sources->count) {
		struct source *source = &batch->sources->items[batch->taken++];

		pthread_mutex_unlock(&batch->lock);
		source->rc = read_one(batch, source);
		pthread_mutex_lock(&batch->lock);
		batch->done++;
		show_progress(batch);
	}
	pthread_mutex_unlock(&batch->lock);
	return NULL;
}

void source_batch_read(source_list *sources, char *const *flags, const struct read_options *options)
{
	struct batch batch = {sources, flags, options, .lock = PTHREAD_MUTEX_INITIALIZER};
	size_t wanted = LEAST(LEAST(options->threads, MOST_COMPILERS), sources->count), started = 1;
	pthread_t threads[MOST_COMPILERS];

	if (!sources->count)
		return;
	signals_hold(&batch.signals);
	show_progress(&batch);
	while (started < wanted && !pthread_create(&threads[started], NULL, work, &batch))
		started++;
	work(&batch);
	while (--started)
		pthread_join(threads[started], NULL);
	signals_release(&batch.signals);
}
