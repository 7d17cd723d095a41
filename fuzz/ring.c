/*
 * A program that does as it likes with its image and its ring, between the recorder's looks. The
 * input is a list of moves: a byte for each, and then its operands. What comes out must be fit
 * for any reader. The model's holdings are slow to set up, and are left to the recording's targets.
 */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "model/model.h"
#include "recorder/mapping.h"
#include "recorder/source.h"

#define IMAGE 1
#define MOST_PAYLOAD (RECORD_MAX_SIZE - sizeof(struct record))

struct game {
	const uint8_t *at, *end;
	struct channel_image *image;
	struct ring *ring;
	uint64_t head, clock;
	struct source *source;
	struct model *model;
	struct outlet outlet;
};

static void require(bool condition)
{
	if (!condition)
		abort();
}

/* Past the input's end there are zeros. */
static void draw(struct game *game, void *to, size_t size)
{
	size_t left = LEAST(size, (size_t)(game->end - game->at));

	memset(to, 0, size);
	if (left)
		memcpy(to, game->at, left);
	game->at += left;
}

static uint64_t draw_number(struct game *game, size_t size)
{
	uint64_t number = 0;

	draw(game, &number, size);
	return number;
}

static void publish(struct game *game, size_t size)
{
	game->ring->head = game->head += size;
}

/* A header, and as many words as it says. It has sound times, and wraps as an agent's does. */
static void write_record(struct game *game)
{
	size_t left = RING_MIN_SIZE - game->head % RING_MIN_SIZE, size;
	struct ring_record *out = (void *)(game->ring->data + game->head % RING_MIN_SIZE);
	struct record header;

	draw(game, &header, sizeof(header));
	size = LEAST(header.words * 8UL,
		     LEAST(MOST_PAYLOAD, (size_t)(game->end - game->at) / 8 * 8));
	if (left < sizeof(*out) + size) {
		if (left >= sizeof(*out))
			out->record.kind = RECORD_WRAP;
		publish(game, left);
		out = (void *)game->ring->data;
	}
	out->start = game->clock++;
	out->end = game->clock++;
	out->record = header;
	out->record.words = size / 8;
	draw(game, out->record.payload, size);
	publish(game, sizeof(*out) + size);
}

static void scribble(struct game *game, void *memory, size_t size)
{
	size_t offset = draw_number(game, 3) % size, length = draw_number(game, 1);

	draw(game, (char *)memory + offset, LEAST(length, size - offset));
}

static void scribble_on_data(struct game *game)
{
	scribble(game, game->ring->data, RING_MIN_SIZE);
}

static void scribble_on_ring(struct game *game)
{
	scribble(game, game->ring, sizeof(*game->ring));
}

/* Its identity has been read by now, so the recorder looks at no other process. */
static void scribble_on_image(struct game *game)
{
	scribble(game, game->image, sizeof(*game->image));
}

static void move_head(struct game *game)
{
	publish(game, draw_number(game, 2) * 8);
}

static void open_call(struct game *game)
{
	struct ring_call *call = &game->ring->calls[draw_number(game, 1) % RING_MAX_DEPTH];

	call->function = draw_number(game, 2);
	call->flags = draw_number(game, 2);
	call->token = game->clock;
}

static void drain(struct game *game)
{
	tap_drain(game->source->taps.items[0], &game->outlet);
}

static void survey(struct game *game)
{
	uint64_t now_ns = timebase_now(&game->outlet.timebase);
	uint64_t settled_ns =
		source_survey(game->source, &game->outlet, now_ns, draw_number(game, 1));

	require(settled_ns <= now_ns);
	outlet_send_answers(&game->outlet, now_ns, 0);
	event_send(model_sink(game->model),
		   &(struct event){&(struct record){.kind = RECORD_MARK}, settled_ns, 0, 0});
}

static void (*const moves[])(struct game *) = {
	write_record, scribble_on_data, scribble_on_ring, scribble_on_image, move_head, open_call,
	drain,	      survey,
};

static bool is_in_ring(const struct game *game, const void *address)
{
	return (uintptr_t)address - (uintptr_t)game->ring < sizeof(*game->ring) + RING_MIN_SIZE;
}

static void take(void *context, const struct event *events, size_t count)
{
	static const uint64_t never = 1 << RECORD_WRAP | 1 << RECORD_SOURCE | 1 << RECORD_MARK |
				      1 << RECORD_COMMAND | 1 << RECORD_STOPPED |
				      1 << RECORD_FINISH | 1 << RECORD_CODE;
	struct game *game = context;
	struct event_sink model = model_sink(game->model);

	for (const struct event *event = events; event < events + count; event++) {
		const struct record *record = event->record;

		require(record->kind < RECORD_HORIZON && !(never >> record->kind & 1));
		require(!is_in_ring(game, record) && record_size(record) <= RECORD_MAX_SIZE);
		require(record_is_valid(&api_builtin, record));
		require(record->kind != RECORD_NOTE || record->result <= NOTE_LIMIT);
		require(event->start_ns + event->duration_ns <
			timebase_now(&game->outlet.timebase) + 60 * SECOND);
	}
	model.take(model.context, events, count);
}

static void *map_new(size_t size, int *fd)
{
	*fd = memfd_create("fuzz", MFD_CLOEXEC);
	require(*fd >= 0 && !ftruncate(*fd, (off_t)size));
	return memory_check(mapping_create(*fd, size));
}

static void begin(struct game *game)
{
	struct arrival arrival = {.image = IMAGE};
	struct timebase_line line = {clock_ns(CLOCK_MONOTONIC), 0, 1LL << TIMEBASE_FRACTION_BITS};
	int ring_fd;

	game->clock = line.ticks;
	game->outlet.timebase = (struct timebase){.current = line, .previous = line};
	game->outlet.sink = (struct event_sink){take, game};
	game->outlet.namer = namer_create();
	game->outlet.describer = describer_create();
	game->model = model_create(&api_builtin, (struct observer){0});
	game->ring = map_new(sizeof(*game->ring) + RING_MIN_SIZE, &ring_fd);
	game->ring->size = RING_MIN_SIZE;
	close(ring_fd);
	game->image = map_new(sizeof(*game->image), &arrival.fd);
	/* In a namespace that nobody has. */
	game->image->identity = (struct channel_identity){IMAGE, .pid = 2, .pid_namespace = 1};
	game->image->identity.seal = channel_identity_seal(&game->image->identity);
	game->source = source_create(&arrival, game->image, &game->outlet);
	*list_push(&game->source->taps) = tap_create(game->ring, RING_MIN_SIZE, IMAGE);
}

static void finish(struct game *game)
{
	uint64_t now_ns = timebase_now(&game->outlet.timebase);

	source_survey(game->source, &game->outlet, now_ns, true);
	source_destroy(game->source, (struct outcome){ENDING_EXITED, 0}, &game->outlet);
	while (outlet_send_answers(&game->outlet, now_ns, SECOND))
		;
	namer_destroy(game->outlet.namer);
	describer_destroy(game->outlet.describer);
	model_finish(game->model);
	model_destroy(game->model);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct game *game = memory_zeroed(1, sizeof(*game));

	game->at = bytes;
	game->end = bytes + size;
	begin(game);
	while (game->at < game->end)
		moves[draw_number(game, 1) % ARRAY_SIZE(moves)](game);
	finish(game);
	free(game);
	return 0;
}
