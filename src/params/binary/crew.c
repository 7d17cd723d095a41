#include "params/binary/crew.h"

#include <pthread.h>
#include <stdlib.h>

#include "params/binary/cubin_front.h"
#include "params/debug/debug_types.h"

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
	uint64_t lent, done, kernel_count;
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

static int add_types(const struct read_options *options, const struct image *image,
		     struct catalog *found, struct error *err)
{
	struct elf_image cubin = {
		.origin = image->origin, .bytes = image->bytes, .size = image->size};

	return options->type ? debug_types_named(&cubin, options->type, found, err)
			     : debug_types_of_cubin(&cubin, found, 0, err);
}

static int read_image(struct worker *worker, struct piece *piece, struct image *image,
		      struct error *err)
{
	const struct fatbin_entry *entry = &piece->entry;
	int rc;

	if (entry->kind == ENTRY_CUBIN && !entry->is_debug &&
	    cubin_read_front(&worker->unpacker, entry, image, &worker->pool, &piece->found))
		return 0;
	rc = unpack_whole(&worker->unpacker, entry, &image->bytes, err);
	if (rc < 0)
		return rc;
	if (entry->kind == ENTRY_PTX)
		return ptx_read(image, &worker->pool, &piece->found, err);
	return cubin_read(image, &worker->pool, &piece->found, err);
}

static void read_piece(struct worker *worker, struct piece *piece)
{
	const struct read_options *options = worker->crew->options;
	struct catalog *found = &piece->found;
	struct image image = {
		.origin = piece->origin,
		.size = piece->entry.size,
		.is_in_fatbin = piece->is_in_fatbin,
		.target = piece->entry.target,
	};
	struct error err;
	bool is_wanted;

	piece->rc = read_image(worker, piece, &image, &err);
	if (piece->rc < 0)
		piece->cause = arena_string(&found->arena, err.message);
	piece->entry.target = image.target;
	is_wanted = target_is_wanted(options, &image.target);
	if (options->type || !is_wanted)
		found->kernels.count = 0;
	if (is_wanted && image.has_types && add_types(options, &image, found, &err) < 0)
		piece->types_fault = arena_string(&found->arena, err.message);
}

/* The lists are the piece's, which keeps their order. An arena for each would waste memory. */
static void do_piece(struct worker *worker, struct piece *piece)
{
	piece->found.arena = worker->arena;
	read_piece(worker, piece);
	worker->arena = piece->found.arena;
	piece->found.arena = (struct arena){0};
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
	while (crew->taken < crew->count && crew->kernel_count < MAX_KERNELS) {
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
		crew->kernel_count += piece->found.kernels.count;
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

int crew_read(struct crew *crew, struct piece *pieces, size_t count, struct error *err)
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
	return crew->taken < count ? too_many_kernels(err) : 0;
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
