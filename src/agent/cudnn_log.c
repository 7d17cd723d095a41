/*
 * cuDNN has one callback, and with one it no longer writes its own log. So the agent's is put in
 * place, and hands each message to the program's or writes it where cuDNN would have.
 *
 * But any callback slows every call, by a hundredth of a PyTorch step, and cuDNN 9 cannot be put
 * back as it was without one. So under PyTorch it is only asked why a call has failed. That clears
 * the reason, which the agent then keeps for the program.
 */
#include <errno.h>

#include "agent/call.h"
#include "agent/cudnn_destination.h"
#include "agent/library_log.h"
#include "agent/log_records.h"
#include "agent/objects.h"
#include "agent/pages.h"
#include "agent/thread.h"
#include "base/prefix.h"

#define NO_MORE_WARNINGS                                                                           \
	"(culens) it warns on too many calls, so only its errors are taken from here on"

#define LAST_ERROR "cudnnGetLastErrorString"

typedef void last_error_function(char *message, size_t size);
typedef void cudnn_callback(int severity, void *user_data, const void *details, const char *lines);

/* Its pages are backed only as far as they are used. */
struct last_error {
	uint32_t tid; /* Whose it is; 0 once the program has read it. */
	char text[64 * KIB], fresh[64 * KIB];
};

static const char *const variables[] = {"CUDNN_LOGLEVEL_DBG", "CUDNN_LOGINFO_DBG",
					"CUDNN_LOGDEST_DBG", NULL};

static struct cudnn_destination destinations[LOG_COPIES];

static struct cudnn_destination *destination_of(const struct library_log *log)
{
	return &destinations[log - library_logs[LIBRARY_CUDNN]];
}

/* On one line, and without the time and thread, so that repeats can be told. */
static void record_message(int severity, const char *lines)
{
	char text[LOG_MAX_MESSAGE];
	size_t length = 0;

	for (; *lines && length + 1 < sizeof(text); lines += strlen(lines) + 1) {
		const char *line = lines + strspn(lines, " ");
		size_t size = strnlen(line, sizeof(text) - length - 1);

		if (starts_with(line, "Time: ") || starts_with(line, "Process="))
			continue;
		memcpy(text + length, line, size);
		length += size;
		text[length++] = ' ';
	}
	log_record_message(LIBRARY_CUDNN, severity == CUDNN_WARNING ? LOG_WARNING : LOG_ERROR, text,
			   length - (length > 0));
}

static bool is_warning(const char *line)
{
	return starts_with(line + strspn(line, " "), "Warning: ");
}

/* An error's traceback has a line for each warning on the way, but only while those are on. */
static char *copy_without_warnings(const char *lines, size_t size)
{
	const char *line = lines;
	char *copy, *at;

	while (*line && !is_warning(line))
		line += strlen(line) + 1;
	copy = at = *line ? pages_take(size + 1) : NULL;
	for (line = lines; copy && *line; line += strlen(line) + 1)
		if (!is_warning(line))
			at = stpcpy(at, line) + 1;
	return copy;
}

/*
 * Some healthy calls always warn, as batch normalisation does, and a warning costs cuDNN tens of
 * microseconds to compose. A callback cannot change the mask, so the next call does.
 */
static void give_up_warnings(struct library_log *log)
{
	if (!atomic_exchange(&log->borrowed, false))
		return;
	log_record_line(LIBRARY_CUDNN, LOG_WARNING, NO_MORE_WARNINGS, strlen(NO_MORE_WARNINGS));
	log->is_stale = true;
	bindings_unchoose(LIBRARY_CUDNN);
}

static void take_message(int severity, void *context, const void *details, const char *lines)
{
	struct library_log *log = context;
	cudnn_callback *callback = (cudnn_callback *)log->callback;
	char *copy = NULL;
	size_t size;
	int64_t start;

	if (self.own_calls)
		return;
	if (severity == CUDNN_WARNING && !(log->mask >> CUDNN_WARNING & 1) &&
	    log_is_flooded(LIBRARY_CUDNN, LOG_WARNING))
		give_up_warnings(log);
	else if (severity < CUDNN_INFO)
		record_message(severity, lines);
	if (severity != CUDNN_FATAL && !(log->mask >> severity & 1))
		return;
	size = cudnn_message_size(lines);
	if (severity < CUDNN_WARNING && !(log->mask >> CUDNN_WARNING & 1))
		copy = copy_without_warnings(lines, size);
	start = clock_ns(CLOCK_MONOTONIC);
	if (callback)
		LOG_CALL_BACK(callback(severity, log->user_data, details, copy ? copy : lines));
	else
		cudnn_destination_write(destination_of(log), severity, copy ? copy : lines);
	if (copy)
		pages_return(copy, size + 1);
	if (severity == CUDNN_INFO)
		log_record_cost(LIBRARY_CUDNN, size, true, start);
}

struct cudnn_settings {
	uint32_t mask;
	void *user_data, *callback;
};

/* Each version has its own way with a mask, so it is asked what it made of one. */
static bool read_settings(const struct library_log *log, struct cudnn_settings *out)
{
	*out = (struct cudnn_settings){0};
	return !call_own_beside(log->anchor, API_cudnnGetCallback, (uintptr_t)&out->mask,
				(uintptr_t)&out->user_data, (uintptr_t)&out->callback);
}

static bool is_verbose(const struct library_log *log)
{
	return log->mask >> CUDNN_INFO & 1;
}

static bool listen(struct library_log *log)
{
	uint32_t mask = log->mask | 1U << CUDNN_ERROR | (uint32_t)log->borrowed << CUDNN_WARNING;

	return !call_own_beside(log->anchor, API_cudnnSetCallback, mask, (uintptr_t)log,
				(uintptr_t)take_message);
}

/* The agent's callback is there already: in a stale log, or one that has outlasted a dlclose. */
static void carry_on(struct library_log *log, const struct library_log *earlier)
{
	if (log != earlier) {
		log->mask = earlier->mask;
		log->user_data = earlier->user_data;
		log->callback = earlier->callback;
		log->borrowed = earlier->borrowed;
		*destination_of(log) = *destination_of(earlier);
	}
	log->listening = listen(log);
}

void cudnn_log_adopt(struct library_log *log)
{
	struct cudnn_settings found;
	struct object object;

	if (!object_at(log->anchor, &object) || !read_settings(log, &found)) {
		log->listening = false;
		return;
	}
	if (found.callback == take_message) {
		carry_on(log, found.user_data);
		return;
	}
	log->mask = found.mask;
	log->user_data = found.user_data;
	log->callback = found.callback;
	log->borrowed = true;
	log->listening = false;
	if (cudnn_destination_find(destination_of(log), &object, found.mask && !found.callback)) {
		log->is_asked = !found.mask && !found.callback && image.report_usage &&
				!image.all_calls && object_symbol(&object, LAST_ERROR);
		log->listening = !log->is_asked && listen(log);
	}
	if (is_verbose(log))
		log_record_variables(LIBRARY_CUDNN, variables);
}

static void take_last_error(const struct library_log *log, struct last_error *kept)
{
	/* A failure without a reason leaves the last one standing. */
	((last_error_function *)object_symbol_beside(log->anchor, LAST_ERROR))(kept->fresh,
									       sizeof(kept->fresh));
	if (!*kept->fresh)
		return;
	kept->tid = self.tid;
	memcpy(kept->text, kept->fresh, strlen(kept->fresh) + 1);
	log_record_message(LIBRARY_CUDNN, LOG_ERROR, kept->text, strlen(kept->text));
}

void cudnn_log_explain_failure(void)
{
	int error = errno;

	for (size_t copy = 0; copy < LOG_COPIES && !self.own_calls; copy++) {
		if (!library_logs[LIBRARY_CUDNN][copy].is_asked)
			continue;
		if (!self.lane->last_error)
			self.lane->last_error = pages_take(sizeof(struct last_error));
		if (self.lane->last_error)
			take_last_error(&library_logs[LIBRARY_CUDNN][copy], self.lane->last_error);
	}
	errno = error;
}

static void get_last_error(last_error_function *real, char *message, size_t size)
{
	struct last_error *kept = self.lane && thread_is_current() ? self.lane->last_error : NULL;

	real(message, size);
	if (!kept || kept->tid != self.tid)
		return;
	/* If cuDNN has a reason, that is a later one. */
	if (message && size && !*message) {
		size_t length = strnlen(kept->text, size - 1);

		memcpy(message, kept->text, length);
		message[length] = '\0';
	}
	kept->tid = 0;
}

static int set_callback(struct library_log *log, void *real, struct cpu_arguments *arguments)
{
	void *user_data = (void *)arguments->integer[1], *callback = (void *)arguments->integer[2];
	bool was_verbose = is_verbose(log);
	struct cudnn_settings found;
	int result, error;

	if (atomic_exchange(&log->is_asked, false))
		log->listening = true;
	if (log->listening) {
		arguments->integer[1] = (uintptr_t)log;
		arguments->integer[2] = (uintptr_t)take_message;
	}
	result = cpu_call(real, arguments, 0);
	if (result)
		return result;
	error = errno;
	log->user_data = user_data;
	log->callback = callback;
	log->mask =
		log->listening && read_settings(log, &found) ? found.mask : arguments->integer[0];
	if (log->listening)
		listen(log);
	if (was_verbose || is_verbose(log))
		log_record_switch(LIBRARY_CUDNN, API_cudnnSetCallback, is_verbose(log));
	errno = error;
	return result;
}

int cudnn_log_call(struct library_log *log, enum api_row function, void *real,
		   struct cpu_arguments *arguments)
{
	int result;

	if (function == API_cudnnSetCallback)
		return set_callback(log, real, arguments);
	if (function == API_cudnnGetLastErrorString) {
		get_last_error((last_error_function *)real, (char *)arguments->integer[0],
			       arguments->integer[1]);
		return 0;
	}
	result = cpu_call(real, arguments, 0);
	if (!result && log->listening) {
		*(uint32_t *)arguments->integer[0] = log->mask;
		*(void **)arguments->integer[1] = log->user_data;
		*(void **)arguments->integer[2] = log->callback;
	}
	return result;
}
