#include "recorder/namer.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "symbols/binary.h"

#define MAX_NAME (4 * KIB)
#define PAUSE (200 * MICROSECOND)

/* Once a frame in it has been asked for, only the naming thread touches it. */
struct file {
	int fd; /* Until the binary is opened. */
	struct binary *binary;
	struct record *record;
};

struct question {
	struct file *file;
	uint64_t frame, offset;
};

struct namer {
	struct map files, frames; /* By key. The values of the second mean nothing. */
	bool started;
	pthread_t thread;

	pthread_mutex_t lock; /* For all below. */
	pthread_cond_t asked;
	LIST(struct question) questions;
	size_t unanswered;
	struct text answers; /* Records. */
	bool closed;
};

struct namer *namer_create(void)
{
	struct namer *namer = memory_zeroed(1, sizeof(*namer));

	pthread_mutex_init(&namer->lock, NULL);
	pthread_cond_init(&namer->asked, NULL);
	return namer;
}

static void append_name(struct text *out, const char *name)
{
	text_append(out, name, name ? strnlen(name, MAX_NAME) : 0);
	text_char(out, '\0');
}

static void append_place(struct text *out, uint64_t frame, size_t index,
			 const struct source_place *place)
{
	struct record header = {RECORD_PLACE, 0, 0, index, 0, (int32_t)place->line, 0};
	size_t start = out->length;

	text_append(out, &header, sizeof(header));
	text_append(out, &frame, sizeof(frame));
	append_name(out, place->function);
	append_name(out, place->file);
	while (out->length % 8)
		text_char(out, '\0');
	((struct record *)(out->bytes + start))->words = (out->length - start - sizeof(header)) / 8;
}

/* Called with the lock, which it lets go of while it works. */
static void answer_one(struct namer *namer)
{
	struct question question = namer->questions.items[--namer->questions.count];
	struct source_place places[BINARY_MAX_INLINED];
	struct file *file = question.file;
	const struct record_object *object = (const void *)file->record->payload;
	size_t count = 0;

	pthread_mutex_unlock(&namer->lock);
	if (file->fd >= 0)
		file->binary = binary_open(file->fd, object->path, object->build_id,
					   file->record->function);
	file->fd = -1;
	/* A return address is just past its call, which may be the last of its line or function. */
	if (file->binary)
		count = binary_resolve(file->binary, question.offset - 1, places);
	pthread_mutex_lock(&namer->lock);
	for (size_t i = 0; i < count; i++)
		append_place(&namer->answers, question.frame, i, &places[i]);
	namer->unanswered--;
}

static void *run(void *context)
{
	struct namer *namer = context;

	pthread_mutex_lock(&namer->lock);
	while (!namer->closed) {
		if (namer->questions.count)
			answer_one(namer);
		else
			pthread_cond_wait(&namer->asked, &namer->lock);
	}
	pthread_mutex_unlock(&namer->lock);
	return NULL;
}

static void see_object(struct namer *namer, const struct record *record)
{
	const struct record_object *object = (const void *)record->payload;
	struct stat status;
	struct file *file;

	if (map_get(&namer->files, object->key, 0))
		return;
	file = memory_zeroed(1, sizeof(*file));
	file->record = memory_copy(record, record_size(record));
	file->fd = !stat(object->path, &status) && S_ISREG(status.st_mode)
			   ? open(object->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
			   : -1;
	map_put(&namer->files, object->key, 0, file);
}

static void see_frame(struct namer *namer, const struct record_frame *frame)
{
	struct file *file = map_get(&namer->files, frame->object, 0);

	if (!file || map_put(&namer->frames, frame->key, 0, namer))
		return;
	if (!namer->started)
		namer->started = !pthread_create(&namer->thread, NULL, run, namer);
	pthread_mutex_lock(&namer->lock);
	*list_push(&namer->questions) = (struct question){file, frame->key, frame->offset};
	namer->unanswered++;
	if (!namer->started)
		answer_one(namer);
	pthread_cond_signal(&namer->asked);
	pthread_mutex_unlock(&namer->lock);
}

void namer_see(struct namer *namer, const struct record *record)
{
	if (record->kind == RECORD_OBJECT)
		see_object(namer, record);
	else if (record->kind == RECORD_FRAME)
		see_frame(namer, (const void *)record->payload);
}

bool namer_send(struct namer *namer, struct event_sink sink, uint64_t now_ns, int64_t patience_ns)
{
	struct text answers;
	bool pending;

	pthread_mutex_lock(&namer->lock);
	for (int64_t waited = 0; namer->unanswered && waited < patience_ns; waited += PAUSE) {
		pthread_mutex_unlock(&namer->lock);
		clock_sleep(PAUSE);
		pthread_mutex_lock(&namer->lock);
	}
	pending = namer->unanswered;
	answers = namer->answers;
	namer->answers = (struct text){0};
	pthread_mutex_unlock(&namer->lock);
	for (size_t at = 0; at < answers.length;) {
		const struct record *record = (const void *)(answers.bytes + at);

		event_send(sink, &(struct event){record, now_ns, 0, 0});
		at += record_size(record);
	}
	text_free(&answers);
	return pending;
}

static void close_file(void *context)
{
	struct file *file = context;

	if (file->fd >= 0)
		close(file->fd);
	binary_close(file->binary);
	free(file->record);
	free(file);
}

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	pthread_mutex_lock(&namer->lock);
	namer->closed = true;
	pthread_cond_signal(&namer->asked);
	pthread_mutex_unlock(&namer->lock);
	if (namer->started)
		pthread_join(namer->thread, NULL);
	map_free(&namer->files, close_file);
	map_free(&namer->frames, NULL);
	free(namer->questions.items);
	text_free(&namer->answers);
	free(namer);
}
