#include "agent/log_records.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/evidence.h"
#include "agent/open_call.h"
#include "agent/stacks.h"

/* A framework that probes for an engine gets a warning from each that declines. */
#define BURST 200
#define MESSAGE_GAP (100 * MILLISECOND)

static void publish(struct record *header, const void *bytes, size_t size, const char *text,
		    size_t length)
{
	bool attached = thread_enter();

	if (thread_can_record()) {
		header->depth = self.open - self.writer.ring->calls;
		thread_publish_text(header, image_now(false), bytes, size, text, length);
		if (header->kind == RECORD_LOG)
			evidence_add_line(text, length);
	}
	thread_leave(attached);
}

void log_record_line(enum api_library_row library, int level, const char *text, size_t length)
{
	publish(&(struct record){.kind = RECORD_LOG, .function = library, .result = level}, "", 0,
		text, length);
}

/* When the messages so far will have been paid for. Threads that race get one too many. */
static _Atomic int64_t paid_ns[LIBRARIES][LOG_WARNING + 1];

bool log_is_flooded(enum api_library_row library, enum log_level level)
{
	return paid_ns[library][level] - clock_ns(CLOCK_MONOTONIC) >= BURST * MESSAGE_GAP;
}

void log_record_message(enum api_library_row library, enum log_level level, const char *text,
			size_t length)
{
	static _Atomic uint32_t noted_in;
	int64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!log_is_flooded(library, level)) {
		paid_ns[library][level] = MOST(paid_ns[library][level], now) + MESSAGE_GAP;
		log_record_line(library, level, text, LEAST(length, LOG_MAX_MESSAGE));
	} else if (image_is_new_to(&noted_in)) {
		image_note(NOTE_LIMIT, "some of the libraries' errors or warnings are left out: "
				       "culens keeps 200 of each, and then 10 a second");
	}
}

static void publish_switch(enum api_library_row library, bool on, uint64_t stack, const char *how)
{
	publish(&(struct record){.kind = RECORD_LOG_SWITCH, .function = library, .result = on},
		&(struct record_switch){stack}, sizeof(struct record_switch), how, strlen(how));
}

void log_record_switch(enum api_library_row library, enum api_row function, bool on)
{
	publish_switch(library, on, on && thread_can_record() ? stacks_take(CPU_LINK()) : 0,
		       api_function_name(&api_builtin, function));
}

void log_record_variables(enum api_library_row library, const char *const *names)
{
	char how[512] = "";
	int error = errno;

	for (size_t length = 0; *names; names++, length = strlen(how))
		if (getenv(*names))
			snprintf(how + length, sizeof(how) - length, "%s%s=%.100s",
				 length ? " " : "", *names, getenv(*names));
	publish_switch(library, true, 0, how);
	errno = error;
}

/*
 * When the library began to compose this, or 0. A call's first message comes before its work, and
 * the pieces of a message follow one another; between its others lies work.
 */
static uint64_t composing_since(bool is_new_message, uint64_t now)
{
	static _Thread_local struct {
		uint64_t call, end;
	} last __attribute__((tls_model("initial-exec")));
	const struct ring_call *call = open_call_current();
	uint64_t token = call ? relaxed_load(&call->token) : 0, since = last.end;

	if (is_new_message)
		since = token == last.call || token & RING_COUNTED ? 0 : token;
	last.call = token;
	last.end = now;
	return since;
}

void log_record_cost(enum api_library_row library, size_t bytes, bool is_new_message,
		     int64_t since_ns)
{
	struct record_logged logged = {bytes, since_ns ? clock_ns(CLOCK_MONOTONIC) - since_ns : 0};
	bool attached = thread_enter();
	uint64_t now = image_now(false), since = composing_since(is_new_message, now);
	struct ring_call *open = self.open;
	struct ring_record *out;

	if (thread_can_record()) {
		out = thread_begin_record(sizeof(*out) + sizeof(logged));
		if (out) {
			out->start = since ? since : now;
			out->end = now;
			out->record = (struct record){.kind = RECORD_LOGGED,
						      .flags = since ? 0 : RECORD_UNTIMED,
						      .function = library,
						      .words = sizeof(logged) / 8,
						      .result = is_new_message,
						      .tid = self.tid};
			memcpy(out->record.payload, &logged, sizeof(logged));
			thread_publish(out);
		}
		thread_end_record(open);
	}
	thread_leave(attached);
}
