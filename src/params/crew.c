#include "params/crew.h"

#include <pthread.h>
#include <stdlib.h>

#include "params/cubin_front.h"

#define MAX_THREADS 64
/* Less than this is read sooner than a thread starts and warms up. */
#define BYTES_PER_THREAD (256 * KIB)
/* A thread keeps buffers up to this size. Larger ones come out of the allowance that all share. */
#define OWN_BYTES (16 * MIB)
#define SHARED_BYTES (512 * MIB)

struct worker {
	struct crew *crew;
	pthread_t thread;
	struct unpacker unpacker;
	struct pool pool;
	struct arena arena;
};

struct crew {
	const struct read_options *options;
	uint64_t total;
	struct worker workers[MAX_THREADS];
	bool is_alone;

	pthread_mutex_t lock; /* Guards the rest. A piece is the worker's that took it. */
	pthread_cond_t returned;
	struct piece *pieces;
	size_t count, taken;
	uint64_t lent, done;
};

struct crew *crew_start(const struct read_options *options, uint64_t total)
{
	struct crew *crew = memory_zeroed(1, sizeof(*crew));

	crew->options = options;
	crew->total = total;
	for (size_t i = 0; i < MAX_THREADS; i++)
		crew->workers[i].crew = crew;
	pthread_mutex_init(&crew->lock, NULL);
	pthread_cond_init(&crew->returned, NULL);
	return crew;
}

static int read_piece(struct worker *worker, struct piece *piece, struct error *err)
{
	const struct read_options *options = worker->crew->options;
	struct image image = {
		.origin = piece->origin,
		.size = piece->entry.size,
		.is_in_fatbin = piece->is_in_fatbin,
		.target = piece->entry.target,
	};
	int rc;

	if (piece->entry.kind == ENTRY_CUBIN && !piece->entry.is_debug &&
	    cubin_read_front(&worker->unpacker, &piece->entry, &image, &worker->pool,
			     &piece->found))
		return 0;
	rc = unpack_whole(&worker->unpacker, &piece->entry, &image.bytes, err);
	if (rc < 0)
		return rc;
	rc = (piece->entry.kind == ENTRY_PTX ? ptx_read : cubin_read)(&image, &worker->pool,
								      &piece->found, err);
	piece->entry.target = image.target;
	if (options->type || !target_is_wanted(options, &image.target))
		piece->found.kernels.count = 0;
	return rc;
}

static void do_piece(struct worker *worker, struct piece *piece)
{
	struct error err;

	/* The lists are the piece's, which keeps their order. An arena each would waste memory. */
	piece->found.arena = worker->arena;
	piece->rc = read_piece(worker, piece, &err);
	worker->arena = piece->found.arena;
	piece->found.arena = (struct arena){0};
	if (piece->rc < 0)
		piece->cause = arena_string(&worker->arena, err.message);
}

static uint64_t loan_for(const struct crew *crew, const struct piece *piece)
{
	const struct fatbin_entry *entry = &piece->entry;
	uint64_t bytes =
		LEAST(entry->size, SHARED_BYTES) + (entry->packing ? entry->payload.size : 0);

	return crew->is_alone || bytes <= OWN_BYTES ? 0 : LEAST(bytes, SHARED_BYTES);
}

static void show_progress(struct crew *crew, uint64_t done)
{
	if (!crew->options->progress || done <= crew->done)
		return;
	crew->done = done;
	crew->options->progress(crew->options->context, done, crew->total);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct crew *crew = worker->crew;

	pthread_mutex_lock(&crew->lock);
	while (crew->taken < crew->count) {
		struct piece *piece = &crew->pieces[crew->taken++];
		uint64_t loan = loan_for(crew, piece);

		while (crew->lent + loan > SHARED_BYTES)
			pthread_cond_wait(&crew->returned, &crew->lock);
		crew->lent += loan;
		pthread_mutex_unlock(&crew->lock);

		do_piece(worker, piece);
		if (loan)
			unpacker_free(&worker->unpacker);

		pthread_mutex_lock(&crew->lock);
		crew->lent -= loan;
		if (loan)
			pthread_cond_broadcast(&crew->returned);
		show_progress(crew, piece->position);
	}
	pthread_mutex_unlock(&crew->lock);
	return NULL;
}

static size_t threads_for(const struct crew *crew)
{
	size_t most = LEAST(LEAST(crew->options->threads, MAX_THREADS), crew->count);
	uint64_t bytes = 0;

	for (size_t i = 0; i < crew->count; i++)
		bytes += LEAST(crew->pieces[i].entry.size, INPUT_MAX_HELD);
	return LEAST(most, bytes / BYTES_PER_THREAD);
}

void crew_read(struct crew *crew, struct piece *pieces, size_t count)
{
	struct worker *workers = crew->workers;
	size_t wanted, started = 1;

	crew->pieces = pieces;
	crew->count = count;
	crew->taken = 0;
	wanted = threads_for(crew);
	crew->is_alone = wanted <= 1;
	/* The caller is the first. If a thread cannot start, the others do its share. */
	while (started < wanted &&
	       !pthread_create(&workers[started].thread, NULL, work, &workers[started]))
		started++;
	work(&workers[0]);
	while (--started)
		pthread_join(workers[started].thread, NULL);
}

void crew_finish(struct crew *crew, struct arena *arena)
{
	show_progress(crew, crew->total);
	for (size_t i = 0; i < MAX_THREADS; i++) {
		unpacker_free(&crew->workers[i].unpacker);
		pool_free(&crew->workers[i].pool);
		arena_adopt(arena, &crew->workers[i].arena);
	}
	pthread_mutex_destroy(&crew->lock);
	pthread_cond_destroy(&crew->returned);
	free(crew);
}
