#include "recorder/collector.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/prefix.h"

#define IDLE_MARK_SHARE 100

static struct source *find_source(const struct collector *collector, uint32_t number)
{
	for (size_t i = 0; i < collector->sources.count; i++)
		if (collector->sources.items[i]->number == number)
			return collector->sources.items[i];
	return NULL;
}

/* Each returns whether it has taken over the mapping and the descriptor. */
typedef bool adopter(struct collector *collector, int fd, void *memory, size_t size);

static bool adopt_image(struct collector *collector, int fd, void *memory, size_t size)
{
	struct source *source;

	if (size != sizeof(struct channel_image))
		return false;
	source = source_create(fd, memory, &collector->outlet);
	for (size_t i = 0; i < collector->sources.count; i++) {
		struct source *other = collector->sources.items[i];

		if (other->pid == source->pid &&
		    other->shared->pid_namespace == source->shared->pid_namespace)
			(other->number < source->number ? other : source)->replaced = true;
	}
	*list_push(&collector->sources) = source;
	return true;
}

/* A ring whose image is not known yet is left: the announcement of both is still to be seen. */
static bool adopt_ring(struct collector *collector, int fd, void *memory, size_t size)
{
	struct ring *ring = memory;
	size_t data_size = size - sizeof(*ring);
	struct source *source = size > sizeof(*ring) ? find_source(collector, ring->image) : NULL;

	if (!source || data_size & (data_size - 1))
		return false;
	*list_push(&source->taps) = tap_create(ring, size);
	close(fd);
	return true;
}

static void adopt(struct collector *collector, int folder, const char *name, adopter *take)
{
	int fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	void *memory = MAP_FAILED;
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status))
		memory = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_POPULATE, fd, 0);
	if (memory == MAP_FAILED) {
		collector->adopt_errno = errno;
	} else if (take(collector, fd, memory, status.st_size)) {
		unlinkat(folder, name, 0);
		return;
	} else {
		munmap(memory, status.st_size);
	}
	if (fd >= 0)
		close(fd);
}

static void discover(struct collector *collector)
{
	static const struct {
		const char *prefix;
		adopter *take;
	} kinds[] = {{CHANNEL_IMAGE, adopt_image}, {CHANNEL_RING, adopt_ring}};
	struct dirent **files = NULL;
	int folder, count;

	collector->announced = collector->folder.control->announced;
	folder = open(collector->folder.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* Images before rings, and each by its number, so that a parent comes before its child. */
	count = folder < 0 ? -1 : scandirat(folder, ".", &files, NULL, versionsort);
	collector->adopt_errno = count < 0 ? errno : 0;
	for (int i = 0; i < count; i++) {
		for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
			if (starts_with(files[i]->d_name, kinds[kind].prefix))
				adopt(collector, folder, files[i]->d_name, kinds[kind].take);
		free(files[i]);
	}
	free(files);
	if (folder >= 0)
		close(folder);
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

	if (!source->pid_is_ours || source->pid != collector->command_pid ||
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
	if (command || has_news(collector))
		discover(collector);
	for (size_t i = 0; i < collector->sources.count; i++)
		source_check_if_gone(collector->sources.items[i],
				     collector->folder.mappings_hold_locks, now_ns);
	/* And again, for a ring that was made in between. */
	if (has_news(collector) || collector->adopt_errno)
		discover(collector);
	for (size_t i = 0; i < collector->sources.count; i++) {
		struct source *source = collector->sources.items[i];
		uint64_t source_ns = source_survey(source, outlet, now_ns, command);
		struct outcome outcome = outcome_of(collector, source, now_ns, command);

		settled_ns = LEAST(settled_ns, source_ns);
		if (source->pid == collector->guest)
			collector->guest_outcome = outcome;
		if (command || outcome.ending != ENDING_RUNNING)
			source_destroy(source, outcome, outlet);
		else
			collector->sources.items[kept++] = source;
	}
	collector->sources.count = kept;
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

	survey(collector, &command);
	free(collector->sources.items);
	if (control->lost_images)
		note_loss(collector, "a CUDA process got no shared memory, and is not traced",
			  control->lost_errno);
	if (collector->adopt_errno == ENOENT)
		note_loss(
			collector,
			"culens's private folder was removed, so later processes and threads are not traced",
			ENOENT);
	else if (collector->adopt_errno)
		note_loss(collector, "the shared memory of some threads could not be read",
			  collector->adopt_errno);
}
