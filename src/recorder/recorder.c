#include "recorder/recorder.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/text.h"
#include "recorder/collector.h"
#include "recorder/mapping.h"
#include "recorder/obstacle.h"
#include "recorder/relay.h"

#define FLUSH_PERIOD (100 * MILLISECOND)
#define LIVE_SURVEY_PERIOD (20 * MILLISECOND)
/* Bounds what a reader must hold back between two marks. */
#define SURVEY_AFTER_BYTES MIB

#define AWAITED_PAUSE (500 * MICROSECOND)
#define SHORTEST_PAUSE (50 * MICROSECOND)
#define LONGEST_PAUSE (20 * MILLISECOND)
/* Large enough to be worth waking for, and well short of filling the smallest ring. */
#define GOOD_BATCH (32 * KIB)

#define LEFT_OUT                                                                                   \
	"`profile` leaves out tensors, queries and descriptors; `run --gpu-times` has them too"

void recorder_prepare(struct recorder *recorder)
{
	program_save_signals(&recorder->inheritance);
}

void recorder_allow_interruption(const struct recorder *recorder)
{
	static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (!sigismember(&recorder->inheritance.blocked, signals[i]))
			sigaddset(&set, signals[i]);
	/* One that is pending was meant for the program. */
	while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
		;
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void send_command(const struct recorder *recorder, struct outlet *outlet)
{
	const char *obstacle = recorder->guest ? NULL : obstacle_to_preload(recorder->command[0]);
	char host[HOST_NAME_MAX + 1] = "";
	struct text text = {0};

	gethostname(host, sizeof(host) - 1);
	text_append(&text, host, strlen(host) + 1);
	for (char *const *word = recorder->command; *word; word++)
		text_append(&text, *word, strlen(*word) + 1);
	outlet_text(outlet, &(struct record){.kind = RECORD_COMMAND, .tid = recorder->guest}, 0, 0,
		    text.bytes, text.length);
	if (obstacle) {
		text.length = 0;
		text_format(&text, "'%s' %s, so the agent cannot be loaded into it",
			    recorder->command[0], obstacle);
		outlet_note(outlet, NOTE_BLIND_SPOT, 0, 0, text.bytes, text.length);
	}
	if (recorder->guard)
		outlet_note(outlet, NOTE_CHANGE, 0, 0, "--guard", strlen("--guard"));
	if (recorder->sync)
		outlet_note(outlet, NOTE_CHANGE, 0, 0, "--sync", strlen("--sync"));
	if (recorder->injections)
		outlet_note(outlet, NOTE_CHANGE, 0, 0, "--inject", strlen("--inject"));
	text_free(&text);
}

static void ask_for_gpu_times(const struct recorder *recorder, struct outlet *outlet,
			      struct channel_settings *settings)
{
	struct record *wanted = &outlet->scratch.record;
	int64_t began_ns = outlet->timebase.first_ns;
	uint64_t longest = INT64_MAX - began_ns;

	settings->gpu_times = true;
	settings->times_only = recorder->times_only;
	settings->timed_from_ns = began_ns + LEAST(recorder->timed_from_ns, longest);
	settings->timed_until_ns = began_ns + LEAST(recorder->timed_until_ns, longest);
	*wanted = (struct record){.kind = RECORD_TIMING, .function = TIMING_WANTED, .words = 2};
	wanted->result = recorder->times_only;
	wanted->payload[0] = recorder->timed_from_ns;
	wanted->payload[1] = recorder->timed_until_ns;
	outlet_state(outlet, wanted, 0, 0);
	if (recorder->times_only)
		outlet_note(outlet, NOTE_LIMIT, 0, 0, LEFT_OUT, strlen(LEFT_OUT));
}

static void tell_agents(const struct recorder *recorder, struct outlet *outlet,
			struct channel_control *control)
{
	struct channel_settings *settings = &control->settings;
	const struct injections *injections = recorder->injections;

	settings->pid_namespace = channel_pid_namespace();
	settings->all_calls = recorder->all_calls;
	settings->guard = recorder->guard;
	settings->sync = recorder->sync;
	settings->use_ticks = outlet->timebase.use_ticks;
	if (injections) {
		settings->injection_count = injections->count;
		memcpy(settings->injections, injections->plans, sizeof(settings->injections));
	}
	if (recorder->gpu_times)
		ask_for_gpu_times(recorder, outlet, settings);
	control->seal = channel_settings_seal(settings);
}

static void send_injection(struct outlet *outlet, const char *spec,
			   const struct injection_tally *tally)
{
	uint64_t matched = tally->matched, injected = tally->injected;
	struct text text = {0};

	text_format(&text, "--inject '%s' ", spec);
	if (injected) {
		text_add(&text, "failed ");
		text_grouped(&text, injected);
		text_add(&text, " of ");
	} else {
		text_add(&text, "injected nothing, with ");
	}
	text_count(&text, matched, "matching call", "matching calls");
	outlet_note(outlet, NOTE_INJECTION, 0, outlet->latest_ns, text.bytes, text.length);
	text_free(&text);
}

/* Its forks may outlive it; and it may die before it has made its image. */
static bool guest_has_left(struct collector *collector)
{
	struct outcome outcome;

	if (collector->sources.count)
		return false;
	if (collector->guest_outcome.ending == ENDING_RUNNING &&
	    fate_of(collector->guest, -1, &outcome) == FATE_ENDED)
		collector->guest_outcome = outcome;
	return collector->guest_outcome.ending != ENDING_RUNNING;
}

/* Until the command or the guest has ended. The relay is NULL for a guest. */
static void pump(const struct recorder *recorder, struct collector *collector,
		 const struct relay *relay)
{
	struct channel_control *control = collector->folder.control;
	int64_t pause = SHORTEST_PAUSE, next_survey = 0, next_flush = 0;
	uint32_t heard = 0;

	for (uint32_t rung = control->doorbell; relay ? !relay->ended : !guest_has_left(collector);
	     rung = control->doorbell) {
		uint64_t batch = collector_drain(collector);
		int64_t now = clock_ns(CLOCK_MONOTONIC);
		struct timespec span;

		if (collector->is_awaited || heard != control->asked || now >= next_flush) {
			heard = control->asked;
			collector->is_awaited =
				recorder->hear(recorder->sink.context, &collector->outlet.timebase);
		}
		if (now >= next_survey || now >= next_flush || collector->is_awaited ||
		    collector->unsurveyed >= SURVEY_AFTER_BYTES) {
			collector_survey(collector);
			next_survey = now + (recorder->live ? LIVE_SURVEY_PERIOD : FLUSH_PERIOD);
		}
		if (now >= next_flush) {
			recorder->flush(recorder->sink.context);
			timebase_calibrate(&collector->outlet.timebase);
			folder_touch(&collector->folder);
			next_flush = now + FLUSH_PERIOD;
		}
		pause = batch > GOOD_BATCH ? MOST(pause / 2, SHORTEST_PAUSE)
					   : LEAST(pause + pause / 4, LONGEST_PAUSE);
		span = clock_span(
			LEAST(pause, collector->is_awaited ? AWAITED_PAUSE : next_flush - now));
		if (batch < 2 * GOOD_BATCH)
			syscall(SYS_futex, &control->doorbell, FUTEX_WAIT, rung, &span, NULL, 0);
	}
}

/* Each CUDA process that is alive takes two descriptors. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int start(struct recorder *recorder, struct relay *relay, struct error *err)
{
	struct program program = {.command = recorder->command, .traces_nvtx = recorder->gpu_times};
	int rc;

	sigfillset(&relay->signals);
	sigprocmask(SIG_BLOCK, &relay->signals, NULL);
	rc = program_fork(&program, recorder->agent, relay->folder->path, &recorder->inheritance,
			  err);
	if (rc < 0)
		return rc;
	relay->program = program.pid;
	program_release_descriptors();
	raise_descriptor_limit();
	/* Before the program can handle a signal, or one to the group would reach it twice. */
	witness_start(&relay->witness, recorder->witness, relay->folder, program.pid);
	rc = program_exec(&program, err);
	recorder->exec_failed = rc < 0;
	if (rc == 0)
		rc = relay_start(relay, err);
	if (rc < 0)
		witness_dismiss(&relay->witness);
	return rc;
}

/* Nothing of the guest's may be held open, or whoever reads its output would wait for us. */
static void welcome_guest(const struct recorder *recorder, struct collector *collector)
{
	const char *folder = collector->folder.path;

	collector->guest = recorder->guest;
	mappings_guard(NULL);
	if (write(STDOUT_FILENO, folder, strlen(folder) + 1) < 0)
		collector->guest_outcome.ending = ENDING_UNKNOWN;
	program_release_descriptors();
	dup2(STDOUT_FILENO, STDERR_FILENO);
	raise_descriptor_limit();
}

static int record(struct recorder *recorder, struct collector *collector, struct error *err)
{
	struct relay relay = {.folder = &collector->folder};
	struct outlet *outlet = &collector->outlet;
	struct channel_control *control = collector->folder.control;
	const struct injections *injections = recorder->injections;
	struct record finish = {.kind = RECORD_FINISH};
	uint64_t finished_ns;
	int rc = 0;

	recorder->open_channel(recorder->sink.context, collector->folder.path,
			       outlet->timebase.first_ns);
	send_command(recorder, outlet);
	tell_agents(recorder, outlet, control);
	recorder->flush(recorder->sink.context);
	collector_start(collector);
	if (recorder->guest)
		welcome_guest(recorder, collector);
	else
		rc = start(recorder, &relay, err);
	if (rc < 0)
		return rc;
	collector->command_pid = relay.program;
	pump(recorder, collector, recorder->guest ? NULL : &relay);
	collector_finish(collector, relay.outcome);
	recorder->outcome = recorder->guest ? collector->guest_outcome : relay.outcome;
	for (uint32_t i = 0; injections && i < injections->count; i++)
		send_injection(outlet, injections->specs[i], &control->injection_tallies[i]);
	finished_ns = MOST(timebase_now(&outlet->timebase), outlet->latest_ns);
	/* Debug information can take seconds to read, and all else is safe meanwhile. */
	do
		recorder->flush(recorder->sink.context);
	while (outlet_send_answers(outlet, finished_ns, FLUSH_PERIOD / 2));
	finish.function = recorder->outcome.ending;
	finish.result = recorder->outcome.status;
	finish.tid = recorder->guest ? recorder->guest : relay.program;
	outlet_state(outlet, &finish, 0, finished_ns);
	if (!recorder->guest)
		relay_finish(&relay);
	return 0;
}

int recorder_run(struct recorder *recorder, struct error *err)
{
	struct collector *collector = memory_zeroed(1, sizeof(*collector));
	int rc = timebase_init(&collector->outlet.timebase, err);

	collector->outlet.sink = recorder->sink;
	collector->outlet.namer = recorder->names_frames ? namer_create() : NULL;
	collector->outlet.describer = describer_create();
	if (rc == 0)
		rc = folder_create(&collector->folder, recorder->tmpdir, err);
	if (rc == 0) {
		rc = record(recorder, collector, err);
		folder_remove(&collector->folder);
	}
	namer_destroy(collector->outlet.namer);
	describer_destroy(collector->outlet.describer);
	free(collector);
	return rc;
}

int recorder_end_as_command(const struct recorder *recorder)
{
	if (recorder->outcome.ending != ENDING_KILLED)
		return recorder->outcome.status;
	/* Our core would be of no use, and might replace the program's. */
	prctl(PR_SET_DUMPABLE, 0);
	relay_raise(recorder->outcome.status);
	/* The first process of a container survives that. */
	return 128 + recorder->outcome.status;
}
