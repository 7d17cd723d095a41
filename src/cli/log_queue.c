#include "cli/log_queue.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"

/* Of what waits; as much again may be with the thread. */
#define CAPACITY (16 * MIB)
#define PATIENCE (200 * MILLISECOND)
#define PAUSE MILLISECOND

struct log_queue {
	int fd;
	bool started, patient;
	pthread_t thread;
	uint64_t left_out;
	uint64_t gave_up_at; /* One past the progress at which a wait last timed out. */

	pthread_mutex_t lock; /* For the next two. */
	struct text waiting;
	bool closed;
	pthread_cond_t changed;
	_Atomic size_t waiting_size;
	_Atomic uint64_t progress;
	_Atomic int error;
};

struct log_queue *log_queue_create(int fd)
{
	struct log_queue *queue = memory_zeroed(1, sizeof(*queue));

	queue->fd = fd;
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->changed, NULL);
	return queue;
}

/* Whole lines, and few enough for a pipe to keep the program's own output out of them. */
static void write_in_pieces(struct log_queue *queue, const struct text *lines)
{
	for (char *at = lines->bytes, *end = at + lines->length; at < end && !queue->error;) {
		char *last = memrchr(at, '\n', LEAST(end - at, PIPE_BUF));
		struct text piece = {.bytes = at};

		if (!last)
			last = memchr(at, '\n', end - at);
		piece.length = (last ? last + 1 : end) - at;
		at += piece.length;
		queue->error = text_flush(&piece, queue->fd);
		queue->progress++;
	}
}

static void *run(void *context)
{
	struct log_queue *queue = context;
	struct text lines = {0};

	for (bool closed = false; !closed;) {
		struct text empty = {lines.bytes, 0, lines.capacity};

		pthread_mutex_lock(&queue->lock);
		while (!queue->waiting.length && !queue->closed)
			pthread_cond_wait(&queue->changed, &queue->lock);
		lines = queue->waiting;
		queue->waiting = empty;
		queue->waiting_size = 0;
		closed = queue->closed;
		pthread_mutex_unlock(&queue->lock);
		if (lines.length)
			write_in_pieces(queue, &lines);
	}
	text_free(&lines);
	return NULL;
}

static bool wait_for_room(struct log_queue *queue)
{
	uint64_t seen = queue->progress;

	for (int64_t waited = 0; queue->waiting_size >= CAPACITY; waited += PAUSE) {
		if (seen != queue->progress)
			waited = 0;
		seen = queue->progress;
		if (!queue->patient && (waited >= PATIENCE || queue->gave_up_at == seen + 1)) {
			queue->gave_up_at = seen + 1;
			return false;
		}
		clock_sleep(PAUSE);
	}
	return true;
}

static int take(void *context, struct text *lines)
{
	struct log_queue *queue = context;

	if (!queue->started && lines->length)
		queue->started = !pthread_create(&queue->thread, NULL, run, queue);
	if (!queue->started) {
		queue->error = text_flush(lines, queue->fd);
	} else if (wait_for_room(queue)) {
		pthread_mutex_lock(&queue->lock);
		text_append(&queue->waiting, lines->bytes, lines->length);
		queue->waiting_size = queue->waiting.length;
		pthread_cond_signal(&queue->changed);
		pthread_mutex_unlock(&queue->lock);
	} else {
		for (size_t at = 0; at < lines->length; at++)
			queue->left_out += lines->bytes[at] == '\n';
	}
	lines->length = 0;
	return queue->error;
}

struct text_sink log_queue_sink(struct log_queue *queue)
{
	return (struct text_sink){take, queue};
}

bool log_queue_is_filling(struct log_queue *queue)
{
	return queue->waiting_size >= CAPACITY / 2;
}

void log_queue_be_patient(struct log_queue *queue)
{
	queue->patient = true;
}

int log_queue_finish(struct log_queue *queue, uint64_t *lines_left_out)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_cond_signal(&queue->changed);
	pthread_mutex_unlock(&queue->lock);
	if (queue->started)
		pthread_join(queue->thread, NULL);
	*lines_left_out = queue->left_out;
	return queue->error;
}

void log_queue_destroy(struct log_queue *queue)
{
	if (!queue)
		return;
	text_free(&queue->waiting);
	free(queue);
}
