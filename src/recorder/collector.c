#include "recorder/collector.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "recorder/mapping.h"

#define IDLE_MARK_SHARE 100
/* The count of announcements is in the program's hands. */
#define LOOK_PERIOD SECOND
#define DAMAGE                                                                                     \
	"the program wrote over culens's control file or private folder, so some processes and "   \
	"threads may not be traced"

static struct source *find_source(const struct collector *collector, uint32_t number)
{
	for (size_t i = 0; i < collector->sources.count; i++)
		if (collector->sources.items[i]->number == number)
			return collector->sources.items[i];
	return NULL;
}

static bool is_taken(const struct collector *collector, uint32_t number)
{
	return (uintptr_t)map_get(&collector->numbers, number / 64, 0) >> number % 64 & 1;
}

static void take_number(struct collector *collector, uint32_t number)
{
	uintptr_t bits = (uintptr_t)map_get(&collector->numbers, number / 64, 0);

	map_put(&collector->numbers, number / 64, 0, (void *)(bits | 1UL << number % 64));
}

static void *map_arrival(struct collector *collector, const struct arrival *arrival)
{
	void *memory = mapping_create(arrival->fd, arrival->size);

	if (!memory)
		collector->arrivals.lost = errno;
	return memory;
}

/* Returns whether it has taken over the descriptor. */
static bool adopt_image(struct collector *collector, const struct arrival *arrival)
{
	struct channel_image *shared;
	struct source *source;

	if (arrival->size != sizeof(*shared) || is_taken(collector, arrival->image)) {
		collector->is_damaged = true;
		return false;
	}
	take_number(collector, arrival->image);
	shared = map_arrival(collector, arrival);
	if (!shared)
		return false;
	source = source_create(arrival, shared, &collector->outlet);
	source->is_alone = collector->guest;
	for (size_t i = 0; i < collector->sources.count; i++) {
		struct source *other = collector->sources.items[i];

		if (sources_share_a_process(other, source))
			(other->number < source->number ? other : source)->replaced = true;
	}
	*list_push(&collector->sources) = source;
	return true;
}

static void adopt_ring(struct collector *collector, const struct arrival *arrival)
{
	struct source *source = find_source(collector, arrival->image);
	size_t size = arrival->size - sizeof(struct ring);
	struct ring *ring;

	if (!source && collector->arrivals.postponed)
		collector->arrivals.lost = collector->arrivals.postponed;
	/* A process can be killed before it has announced a ring, which is then empty. */
	if (!source && (is_taken(collector, arrival->image) || collector->arrivals.lost))
		return;
	if (!source || size < RING_MIN_SIZE || size > RING_SIZE || size & (size - 1) ||
	    source->taps.count == CHANNEL_MAX_RINGS) {
		collector->is_damaged = true;
		return;
	}
	ring = map_arrival(collector, arrival);
	if (ring)
		*list_push(&source->taps) = tap_create(ring, size, source->number);
}

static void adopt(void *collector, const struct arrival *arrival)
{
	if (arrival->is_ring)
		adopt_ring(collector, arrival);
	else if (adopt_image(collector, arrival))
		return;
	close(arrival->fd);
}

void collector_start(struct collector *collector)
{
	collector->arrivals = (struct arrivals){
		.folder = &collector->folder, .take = adopt, .context = collector};
	memcpy(collector->sound_control, collector->folder.control, CHANNEL_RECORDERS_PART);
}

static void discover(struct collector *collector)
{
	collector->announced = collector->folder.control->announced;
	arrivals_take(&collector->arrivals);
}

/* Puts the settings back, for the processes that are yet to start. */
static void look_for_damage(struct collector *collector, uint64_t now_ns)
{
	struct channel_control *control = collector->folder.control;

	if (memcmp(control, collector->sound_control, CHANNEL_RECORDERS_PART) != 0) {
		memcpy(control, collector->sound_control, CHANNEL_RECORDERS_PART);
		collector->is_damaged = true;
	}
	if (collector->damage_told ||
	    !(collector->is_damaged || collector->arrivals.has_strays || mappings_were_cut()))
		return;
	collector->damage_told = true;
	outlet_note(&collector->outlet, NOTE_BLIND_SPOT, 0, now_ns, DAMAGE, strlen(DAMAGE));
}

static bool has_news(const struct collector *collector)
{
	return collector->announced != collector->folder.control->announced;
}

uint64_t collector_drain(struct collector *collector)
{
	uint64_t largest = 0;

	if (has_news(collector))
		discover(collector);
	for (size_t i = 0; i < collector->sources.count; i++) {
		struct source *source = collector->sources.items[i];

		for (size_t j = 0; j < source->taps.count; j++) {
			uint64_t size = tap_drain(source->taps.items[j], &collector->outlet);

			largest = MOST(largest, size);
			collector->unsurveyed += size;
		}
	}
	return largest;
}

/* `command` is how the command ended, or NULL while it runs. */
static struct outcome outcome_of(const struct collector *collector, const struct source *source,
				 uint64_t now_ns, const struct outcome *command)
{
	struct outcome outcome = source_outcome(source, now_ns, command);

	if (!source->local_pid || source->local_pid != collector->command_pid ||
	    outcome.ending == ENDING_EXEC)
		return outcome;
	return command ? *command : (struct outcome){ENDING_RUNNING, 0};
}

/* Marks alone tell how long a hang has lasted. They thin out: an idle day adds under a thousand. */
static bool is_time_for_idle_mark(const struct collector *collector, uint64_t now_ns)
{
	uint64_t idle_ns = now_ns - LEAST(collector->outlet.latest_ns, now_ns);

	return collector->sources.count &&
	       now_ns >= collector->marked_ns + MOST(idle_ns / IDLE_MARK_SHARE, SECOND);
}

static void survey(struct collector *collector, const struct outcome *command)
{
	struct outlet *outlet = &collector->outlet;
	uint64_t now_ns = timebase_now(&outlet->timebase), settled_ns = now_ns;
	struct record mark = {.kind = RECORD_MARK};
	size_t kept = 0;

	collector->unsurveyed = 0;
	/* Images first, so that those of a process that has come and gone are found to be gone. */
	if (command || has_news(collector) || now_ns > collector->looked_ns + LOOK_PERIOD) {
		collector->looked_ns = now_ns;
		discover(collector);
	}
	for (size_t i = 0; i < collector->sources.count; i++)
		source_check_if_gone(collector->sources.items[i],
				     collector->folder.mappings_hold_locks, now_ns);
	/* And again, for a ring that was made in between. */
	if (has_news(collector) || collector->arrivals.postponed)
		discover(collector);
	for (size_t i = 0; i < collector->sources.count; i++) {
		struct source *source = collector->sources.items[i];
		uint64_t source_ns = source_survey(source, outlet, now_ns, command);
		struct outcome outcome = outcome_of(collector, source, now_ns, command);

		settled_ns = LEAST(settled_ns, source_ns);
		if (collector->guest && source->local_pid == collector->guest)
			collector->guest_outcome = outcome;
		if (command || outcome.ending != ENDING_RUNNING)
			source_destroy(source, outcome, outlet);
		else
			collector->sources.items[kept++] = source;
	}
	collector->sources.count = kept;
	look_for_damage(collector, now_ns);
	mark.result = outlet_send_answers(outlet, now_ns, 0);
	if ((outlet->latest_ns >= collector->marked_ns || mark.result != collector->mark_result ||
	     collector->is_awaited || is_time_for_idle_mark(collector, settled_ns)) &&
	    settled_ns > collector->marked_ns) {
		collector->marked_ns = settled_ns;
		collector->mark_result = mark.result;
		event_send(outlet->sink, &(struct event){&mark, settled_ns, 0, 0});
	}
}

void collector_survey(struct collector *collector)
{
	survey(collector, NULL);
}

static void note_loss(struct collector *collector, const char *what, int error)
{
	char note[256];

	snprintf(note, sizeof(note), "%s: %s", what, strerror(error));
	outlet_note(&collector->outlet, NOTE_BLIND_SPOT, 0, collector->outlet.latest_ns, note,
		    strlen(note));
}

void collector_finish(struct collector *collector, struct outcome command)
{
	const struct channel_control *control = collector->folder.control;
	const struct arrivals *arrivals = &collector->arrivals;

	survey(collector, &command);
	free(collector->sources.items);
	map_free(&collector->numbers, NULL);
	if (control->lost_images)
		note_loss(collector, "a CUDA process got no shared memory, and is not traced",
			  control->lost_errno);
	if (!folder_is_in_place(&collector->folder))
		note_loss(
			collector,
			"culens's private folder was removed, so later processes and threads are not traced",
			ENOENT);
	else if (arrivals->lost || arrivals->postponed)
		note_loss(collector, "the shared memory of some threads could not be read",
			  arrivals->lost ? arrivals->lost : arrivals->postponed);
}
