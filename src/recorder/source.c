#include "recorder/source.h"

#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>

/* Where the kernel does not show that a process is exiting, one that outlasts this has exec'd. */
#define EXEC_AFTER SECOND

struct source *source_create(int fd, struct channel_image *shared, struct outlet *outlet)
{
	struct source *source = memory_zeroed(1, sizeof(*source));
	struct record header = {
		.kind = RECORD_PROCESS, .tid = shared->pid, .result = shared->parent};
	size_t size = LEAST(shared->command_size, sizeof(shared->command));

	source->shared = shared;
	source->fd = fd;
	source->number = shared->number;
	source->pid = shared->pid;
	source->pid_is_ours = shared->pid_namespace == channel_pid_namespace();
	source->watch = source->pid_is_ours ? fate_watch(source->pid) : -1;
	source->title = title_of_command(shared->command, size);
	outlet_text(outlet, &header, source->number,
		    timebase_convert(&outlet->timebase, shared->start), shared->command, size);
	size = LEAST(shared->launch.size, sizeof(shared->launch.bytes));
	if (size)
		outlet_text(outlet, &(struct record){.kind = RECORD_LAUNCH}, source->number,
			    timebase_convert(&outlet->timebase, shared->start),
			    shared->launch.bytes, size);
	return source;
}

void source_check_if_gone(struct source *source, bool trust_lock, uint64_t now_ns)
{
	if (source->gone)
		return;
	/*
	 * A lock that is held proves nothing: NVIDIA's driver keeps a dead process's mappings for
	 * as long as a forked child has its descriptors.
	 */
	source->gone = trust_lock && flock(source->fd, LOCK_SH | LOCK_NB) == 0;
	if (!source->gone && source->pid_is_ours)
		source->gone = source->replaced || fate_is_over(source->pid, source->watch);
	source->gone_ns = now_ns;
}

static void send_notes(struct source *source, struct outlet *outlet, uint64_t now_ns)
{
	uint32_t size = LEAST(source->shared->notes_size, sizeof(source->shared->notes));

	while (source->notes_sent + 1 < size) {
		const char *note = source->shared->notes + source->notes_sent;
		size_t length = strnlen(note + 1, size - source->notes_sent - 1);

		outlet_note(outlet, (uint8_t)note[0], source->number, now_ns, note + 1, length);
		source->notes_sent += length + 2;
	}
}

static void destroy_taps(struct source *source)
{
	while (source->taps.count)
		tap_destroy(source->taps.items[--source->taps.count]);
}

uint64_t source_survey(struct source *source, struct outlet *outlet, uint64_t now_ns, bool last)
{
	uint64_t settled_ns = now_ns, dropped = relaxed_load(&source->shared->dropped);

	send_notes(source, outlet, now_ns);
	for (size_t i = 0; i < source->taps.count; i++) {
		uint64_t tap_ns =
			tap_survey(source->taps.items[i], outlet, now_ns, last || source->gone);

		settled_ns = LEAST(settled_ns, tap_ns);
	}
	outlet_drops(outlet, source->number, now_ns, dropped - source->drops_sent);
	source->drops_sent = dropped;
	if (source->gone) {
		destroy_taps(source);
	} else if (source->pid_is_ours) {
		resident_sample(&source->resident, source->pid, source->number, outlet, now_ns);
		title_follow(&source->title, source->pid, source->number, outlet, now_ns);
	}
	return settled_ns;
}

struct outcome source_outcome(const struct source *source, uint64_t now_ns, bool last)
{
	struct outcome outcome = {ENDING_UNKNOWN, 0}, undecided = {ENDING_RUNNING, 0};
	uint32_t exited = source->shared->exited;
	enum fate fate = FATE_ENDED;

	if (!source->gone)
		return undecided;
	if (source->replaced && !exited)
		return (struct outcome){ENDING_EXEC, 0};
	if (source->pid_is_ours)
		fate = fate_of(source->pid, source->watch, &outcome);
	if (fate != FATE_ENDED && !last &&
	    (fate == FATE_EXITING || now_ns < source->gone_ns + EXEC_AFTER))
		return undecided;
	/* The kernel's word comes first: a process can still crash after it has called exit(). */
	if (outcome.ending == ENDING_UNKNOWN && exited)
		return (struct outcome){ENDING_EXITED, (int)(exited & 0xff)};
	return fate == FATE_RUNNING || fate == FATE_STOPPED ? (struct outcome){ENDING_EXEC, 0}
							    : outcome;
}

void source_destroy(struct source *source, struct outcome outcome, struct outlet *outlet)
{
	uint32_t exited = source->shared->exited;
	/* An exit that the agent has not noted may be that of a program which has replaced it. */
	bool is_abrupt = exited & CHANNEL_ABRUPT || (!exited && source->is_alone);
	struct record end = {.kind = RECORD_PROCESS_END,
			     .flags = is_abrupt ? RECORD_ABRUPT : 0,
			     .function = outcome.ending,
			     .result = outcome.status,
			     .tid = source->pid};
	uint64_t now_ns = timebase_now(&outlet->timebase);

	outlet_state(outlet, &end, source->number, MOST(now_ns, outlet->latest_ns));
	describer_forget(outlet->describer, source->number);
	destroy_taps(source);
	free(source->taps.items);
	munmap(source->shared, sizeof(*source->shared));
	close(source->fd);
	if (source->watch >= 0)
		close(source->watch);
	free(source);
}
