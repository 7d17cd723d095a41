#include "recorder/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>

#include "recorder/mapping.h"

/* Where the kernel does not show that a process is exiting, one that outlasts this has exec'd. */
#define EXEC_AFTER SECOND

struct source *source_create(const struct arrival *arrival, struct channel_image *shared,
			     struct outlet *outlet)
{
	struct source *source = memory_zeroed(1, sizeof(*source));
	const struct channel_identity *identity = &source->identity;
	struct record header = {.kind = RECORD_PROCESS};
	uint64_t start_ns, now_ns = timebase_now(&outlet->timebase);
	size_t size;

	source->identity = shared->identity;
	atomic_signal_fence(memory_order_seq_cst);
	source->shared = shared;
	source->fd = arrival->fd;
	source->number = arrival->image;
	source->is_damaged = identity->seal != channel_identity_seal(identity) ||
			     identity->number != source->number || identity->pid <= 0;
	/* By a wrong pid, it would be taken to have ended, and be read no further. */
	source->local_pid =
		!source->is_damaged && identity->pid_namespace == channel_pid_namespace()
			? identity->pid
			: arrival->sender;
	source->watch = source->local_pid ? fate_watch(source->local_pid) : -1;
	size = LEAST(identity->command_size, sizeof(shared->command));
	source->title = title_of_command(shared->command, size);
	header.tid = identity->pid;
	header.result = identity->parent;
	start_ns = timebase_convert(&outlet->timebase, identity->start);
	outlet_text(outlet, &header, source->number, LEAST(start_ns, now_ns), shared->command,
		    size);
	size = LEAST(shared->launch.size, sizeof(shared->launch.bytes));
	if (size)
		outlet_text(outlet, &(struct record){.kind = RECORD_LAUNCH}, source->number,
			    LEAST(start_ns, now_ns), shared->launch.bytes, size);
	return source;
}

/* A namespace's number is used again once it has gone, and is 0 where there is no /proc. */
bool sources_share_a_process(const struct source *a, const struct source *b)
{
	if (a->local_pid && b->local_pid)
		return a->local_pid == b->local_pid;
	return a->identity.pid == b->identity.pid && a->identity.pid_namespace &&
	       a->identity.pid_namespace == b->identity.pid_namespace;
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
	if (!source->gone && source->local_pid)
		source->gone = source->replaced ||
			       fate_of(source->local_pid, source->watch, NULL) == FATE_ENDED;
	source->gone_ns = now_ns;
}

static void send_notes(struct source *source, struct outlet *outlet, uint64_t now_ns)
{
	uint32_t size = source->shared->notes_size;

	if (size > sizeof(source->shared->notes) || size < source->notes_sent) {
		source->is_damaged = true;
		return;
	}
	while (source->notes_sent + 1 < size) {
		const char *note = source->shared->notes + source->notes_sent;
		size_t length = strnlen(note + 1, size - source->notes_sent - 1);
		uint8_t kind = *(const volatile char *)note;

		/* The kinds past this are the recorder's. */
		if (kind <= NOTE_LIMIT && length)
			outlet_note(outlet, kind, source->number, now_ns, note + 1, length);
		else
			source->is_damaged = true;
		source->notes_sent += length + 2;
	}
}

static void send_drops(struct source *source, struct outlet *outlet, uint64_t now_ns)
{
	uint64_t dropped = relaxed_load(&source->shared->dropped);

	if (!count_is_plausible(dropped, source->drops_sent, now_ns)) {
		source->is_damaged = true;
		return;
	}
	outlet_drops(outlet, source->number, now_ns, dropped - source->drops_sent);
	source->drops_sent = dropped;
}

/* How much was lost is not known. A drop is what makes the checks doubt their findings. */
static void tell_of_damage(struct source *source, struct outlet *outlet, uint64_t now_ns)
{
	char note[160];

	if (source->damage_told ||
	    (!source->is_damaged &&
	     !memcmp(&source->identity, &source->shared->identity, sizeof(source->identity))))
		return;
	source->damage_told = true;
	snprintf(note, sizeof(note),
		 "process %d wrote over culens's buffers, so some of its calls are lost or wrong",
		 source->identity.pid);
	outlet_note(outlet, NOTE_BLIND_SPOT, source->number, now_ns, note, strlen(note));
	outlet_drops(outlet, source->number, now_ns, 1);
}

static void destroy_taps(struct source *source)
{
	while (source->taps.count)
		tap_destroy(source->taps.items[--source->taps.count]);
}

uint64_t source_survey(struct source *source, struct outlet *outlet, uint64_t now_ns, bool last)
{
	uint64_t settled_ns = now_ns;

	send_notes(source, outlet, now_ns);
	for (size_t i = 0; i < source->taps.count; i++) {
		uint64_t tap_ns =
			tap_survey(source->taps.items[i], outlet, now_ns, last || source->gone);

		settled_ns = LEAST(settled_ns, tap_ns);
		source->is_damaged |= tap_is_damaged(source->taps.items[i]);
	}
	send_drops(source, outlet, now_ns);
	tell_of_damage(source, outlet, now_ns);
	if (source->gone) {
		destroy_taps(source);
	} else if (source->local_pid) {
		resident_sample(&source->resident, source->local_pid, source->number, outlet,
				now_ns);
		title_follow(&source->title, source->local_pid, source->number, outlet, now_ns);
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
	if (source->local_pid)
		fate = fate_of(source->local_pid, source->watch, &outcome);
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
			     .tid = source->identity.pid};
	uint64_t now_ns = timebase_now(&outlet->timebase);

	outlet_state(outlet, &end, source->number, MOST(now_ns, outlet->latest_ns));
	describer_forget(outlet->describer, source->number);
	destroy_taps(source);
	free(source->taps.items);
	mapping_destroy(source->shared);
	close(source->fd);
	if (source->watch >= 0)
		close(source->watch);
	free(source);
}
