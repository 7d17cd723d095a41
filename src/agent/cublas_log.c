/*
 * cuBLAS has only a log of every call, which a callback alone turns on, so the agent listens only
 * once that is on. cuBLASLt has levels, and the agent borrows the lowest while the program has no
 * use for it. Both go on writing their own logs beside a callback.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/call.h"
#include "agent/library_log.h"
#include "agent/log_records.h"
#include "agent/objects.h"
#include "agent/thread.h"
#include "base/prefix.h"

#define LT_ERROR 1
#define LT_HIGHEST 5

typedef void text_callback(const char *text);
typedef void level_callback(int level, const char *function, const char *message);

static const char *const variables[] = {"CUBLAS_LOGINFO_DBG", "CUBLAS_LOGDEST_DBG", NULL};
static const char *const lt_variables[] = {"CUBLASLT_LOG_LEVEL", "CUBLASLT_LOG_MASK",
					   "CUBLASLT_LOG_FILE", NULL};

/* A message comes in pieces. */
static void take_text(const struct library_log *log, const char *text)
{
	text_callback *callback = (text_callback *)log->callback;
	int64_t start = clock_ns(CLOCK_MONOTONIC);
	size_t size = strlen(text);
	bool is_first = starts_with(text, "I!");

	if (self.own_calls)
		return;
	if (callback)
		LOG_CALL_BACK(callback(text));
	log_record_cost(LIBRARY_CUBLAS, size, is_first, start);
}

static void take_message(const struct library_log *log, int level, const char *function,
			 const char *message)
{
	level_callback *callback = log->borrowed ? NULL : (level_callback *)log->callback;
	size_t size = strlen(function) + strlen(message);
	int64_t start;

	if (self.own_calls)
		return;
	if (level == LT_ERROR) {
		char text[LOG_MAX_MESSAGE];

		snprintf(text, sizeof(text), "%s: %s", function, message);
		log_record_message(LIBRARY_CUBLASLT, LOG_ERROR, text, strlen(text));
	}
	start = clock_ns(CLOCK_MONOTONIC);
	if (callback)
		LOG_CALL_BACK(callback(level, function, message));
	if (level > LT_ERROR)
		log_record_cost(LIBRARY_CUBLASLT, size, true, start);
}

/* Neither callback takes a pointer of its own, so each copy of a library needs another. */
#define CALLBACKS(copy)                                                                            \
	static void take_text_##copy(const char *text)                                             \
	{                                                                                          \
		take_text(&library_logs[LIBRARY_CUBLAS][copy], text);                              \
	}                                                                                          \
	static void take_message_##copy(int level, const char *function, const char *message)      \
	{                                                                                          \
		take_message(&library_logs[LIBRARY_CUBLASLT][copy], level, function, message);     \
	}
CALLBACKS(0)
CALLBACKS(1)
CALLBACKS(2)

static uintptr_t text_callback_of(const struct library_log *log)
{
	static text_callback *const all[LOG_COPIES] = {take_text_0, take_text_1, take_text_2};

	return (uintptr_t)all[log - library_logs[LIBRARY_CUBLAS]];
}

static uintptr_t level_callback_of(const struct library_log *log)
{
	static level_callback *const all[LOG_COPIES] = {take_message_0, take_message_1,
							take_message_2};

	return (uintptr_t)all[log - library_logs[LIBRARY_CUBLASLT]];
}

static int call_with(const struct library_log *log, enum api_row function, uint64_t argument)
{
	return call_own_beside(log->anchor, function, argument, 0, 0);
}

static long number_in(const char *variable)
{
	const char *text = getenv(variable);

	return text ? strtol(text, NULL, 0) : 0;
}

static void listen(struct library_log *log)
{
	if (!log->listening)
		log->listening =
			!call_with(log, API_cublasSetLoggerCallback, text_callback_of(log));
}

/* cuBLAS works through cuBLASLt's private functions, which log as the public ones do. */
static void adopt_lt_too(const struct library_log *log)
{
	enum api_row any = API_cublasLtLoggerSetCallback;
	struct binding *binding = NULL;
	struct object object;
	void *real = object_at(log->anchor, &object)
			     ? objects_symbol_for(&object, api_function_name(&api_builtin, any))
			     : NULL;

	if (real)
		binding = binding_for(any, real);
	if (binding)
		library_log_adopt(binding);
}

void cublas_log_adopt(struct library_log *log)
{
	adopt_lt_too(log);
	if (number_in(variables[0]) != 1 || !getenv(variables[1]))
		return;
	log->mask = true;
	listen(log);
	log_record_variables(LIBRARY_CUBLAS, variables);
}

/* Here the mask says whether cuBLAS has a destination of its own. */
int cublas_log_call(struct library_log *log, enum api_row function, void *real,
		    struct cpu_arguments *arguments)
{
	uint64_t *word = arguments->integer, given = word[0];
	bool on = function == API_cublasLoggerConfigure ? (uint32_t)given : given;
	int result, error;

	if (function == API_cublasSetLoggerCallback && given)
		word[0] = text_callback_of(log);
	result = cpu_call(real, arguments, 0);
	if (result)
		return result;
	error = errno;
	if (function == API_cublasGetLoggerCallback) {
		if (log->listening)
			*(void **)given = log->callback;
	} else if (function == API_cublasSetLoggerCallback) {
		log->callback = (void *)given;
		log->listening = given;
		/* With a destination of its own, the log goes on whatever the callback is. */
		if (log->mask)
			listen(log);
		else
			log_record_switch(LIBRARY_CUBLAS, function, on);
	} else {
		log->mask = on && ((int)word[1] || (int)word[2] || word[3]);
		if (log->mask)
			listen(log);
		log_record_switch(LIBRARY_CUBLAS, function, on && (log->mask || log->callback));
	}
	errno = error;
	return result;
}

static uint32_t mask_of_level(long level)
{
	return (1U << MOST(0, LEAST(level, LT_HIGHEST))) - 1;
}

static bool is_verbose(const struct library_log *log)
{
	return log->mask & ~mask_of_level(LT_ERROR);
}

void cublas_lt_log_adopt(struct library_log *log)
{
	bool may_borrow = !image.times_only;

	for (const char *const *name = lt_variables; *name; name++)
		may_borrow &= !getenv(*name);
	log->mask = mask_of_level(number_in(lt_variables[0])) | number_in(lt_variables[1]);
	log->listening = !call_with(log, API_cublasLtLoggerSetCallback, level_callback_of(log));
	if (log->listening && may_borrow && !call_with(log, API_cublasLtLoggerSetFile, 0)) {
		log->borrowed = true;
		call_with(log, API_cublasLtLoggerSetMask, mask_of_level(LT_ERROR));
	}
	if (is_verbose(log))
		log_record_variables(LIBRARY_CUBLASLT, lt_variables);
}

int cublas_lt_log_call(struct library_log *log, enum api_row function, void *real,
		       struct cpu_arguments *arguments)
{
	uint64_t given = arguments->integer[0];
	bool was_verbose = is_verbose(log);
	int result, error = errno;

	if (function == API_cublasLtLoggerSetCallback && log->listening) {
		arguments->integer[0] = level_callback_of(log);
	} else if (atomic_exchange(&log->borrowed, false)) {
		call_with(log, API_cublasLtLoggerSetMask, 0);
		call_with(log, API_cublasLtLoggerSetFile, (uintptr_t)stdout);
		errno = error;
	}
	result = cpu_call(real, arguments, 0);
	if (result)
		return result;
	if (function == API_cublasLtLoggerSetCallback)
		log->callback = (void *)given;
	else if (function == API_cublasLtLoggerSetLevel)
		log->mask = mask_of_level((int)given);
	else if (function == API_cublasLtLoggerSetMask)
		log->mask = given;
	else if (function == API_cublasLtLoggerForceDisable)
		log->mask = 0;
	if (was_verbose != is_verbose(log))
		log_record_switch(LIBRARY_CUBLASLT, function, is_verbose(log));
	return result;
}
