/* The log and the last error, as cuDNN 9.19 was measured to keep them. */
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "standin/cudnn/state.h"

#define MESSAGE_SIZE 2048

static _Atomic unsigned enabled;
static _Atomic(cudnnCallback_t) receiver;
static void *_Atomic receiver_data;
static pthread_mutex_t destination_lock = PTHREAD_MUTEX_INITIALIZER;
static FILE *destination;
static time_t started;
static _Thread_local struct {
	const char *function, *last_error;
	cudnnHandle_t handle;
} thread;

/* A level brings the graver ones with it. */
static unsigned mask_of_level(long level)
{
	return (level >= 1 ? CUDNN_SEV_ERROR_EN : 0) | (level >= 2 ? CUDNN_SEV_WARNING_EN : 0) |
	       (level >= 3 ? CUDNN_SEV_INFO_EN : 0);
}

static long number_in(const char *variable)
{
	const char *text = getenv(variable);

	return text ? strtol(text, NULL, 10) : 0;
}

static FILE *open_destination(const char *name)
{
	const char *pid = name ? strstr(name, "%i") : NULL;
	char path[PATH_MAX];

	if (!name || !strcmp(name, "stderr"))
		return stderr;
	if (!strcmp(name, "stdout"))
		return stdout;
	if (!pid)
		return fopen(name, "we");
	snprintf(path, sizeof(path), "%.*s%d%s", (int)(pid - name), name, getpid(), pid + 2);
	return fopen(path, "we");
}

/* A file is open only while messages go to it, so taking a callback away again empties it. */
static void update_destination(void)
{
	pthread_mutex_lock(&destination_lock);
	if (receiver && destination) {
		if (destination != stdout && destination != stderr)
			fclose(destination);
		destination = NULL;
	} else if (!receiver && enabled && !destination) {
		destination = open_destination(getenv("CUDNN_LOGDEST_DBG"));
	}
	pthread_mutex_unlock(&destination_lock);
}

static void read_environment(void)
{
	started = time(NULL);
	if (getenv("CUDNN_LOGLEVEL_DBG"))
		enabled = mask_of_level(number_in("CUDNN_LOGLEVEL_DBG"));
	else
		enabled = (number_in("CUDNN_LOGERR_DBG") ? CUDNN_SEV_ERROR_EN : 0) |
			  (number_in("CUDNN_LOGWARN_DBG") ? CUDNN_SEV_WARNING_EN : 0) |
			  (number_in("CUDNN_LOGINFO_DBG") ? CUDNN_SEV_INFO_EN : 0);
	update_destination();
}

static void print(cudnnSeverity_t severity, const char *message)
{
	const char *marks = severity == CUDNN_SEV_INFO ? "Ii" : "Ee";

	fputc('\n', destination);
	for (const char *line = message; *line; line += strlen(line) + 1)
		fprintf(destination, "%c! %s\n", marks[line != message], line);
	fputc('\n', destination);
	fflush(destination);
}

static void deliver(cudnnSeverity_t severity, cudnnStatus_t status, const char *body)
{
	int64_t now = clock_ns(CLOCK_REALTIME);
	time_t seconds = now / SECOND, age = MOST(seconds - started, 0);
	cudnnDebug_t details = {
		.cudnn_version = CUDNN_VERSION,
		.cudnnStatus = status,
		.time_sec = seconds,
		.time_usec = now % SECOND / MICROSECOND,
		.time_delta = age,
		.handle = thread.handle,
		.stream = thread.handle ? thread.handle->stream : NULL,
		.pid = getpid(),
		.tid = syscall(SYS_gettid),
	};
	char message[2 * MESSAGE_SIZE] = "", date[32];
	char place[80] = "GPU=NULL; Handle=NULL; StreamId=NULL";
	cudnnCallback_t callback = receiver;

	strftime(date, sizeof(date), "%FT%T", localtime_r(&seconds, &(struct tm){0}));
	if (thread.handle)
		snprintf(place, sizeof(place), "GPU=0; Handle=%p; StreamId=%p",
			 (void *)details.handle, (void *)details.stream);
	snprintf(message, sizeof(message) - 1,
		 "CuDNN (v%d 56) function %s() called:\n%s"
		 "Time: %s.%06u (%ldd+%ldh+%ldm+%lds since start)\n"
		 "Process=%llu; Thread=%llu; %s.\n",
		 CUDNN_VERSION, thread.function, body, date, details.time_usec, age / 86400,
		 age / 3600 % 24, age / 60 % 60, age % 60, details.pid, details.tid, place);
	for (char *end = message; (end = strchr(end, '\n'));)
		*end++ = '\0';
	if (callback) {
		callback(severity, receiver_data, &details, message);
		return;
	}
	pthread_mutex_lock(&destination_lock);
	if (destination)
		print(severity, message);
	pthread_mutex_unlock(&destination_lock);
}

void log_call(const char *function, cudnnHandle_t handle, const char *pattern, ...)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	char body[MESSAGE_SIZE];
	va_list arguments;

	pthread_once(&once, read_environment);
	thread.function = function;
	thread.handle = handle;
	if (!(enabled & CUDNN_SEV_INFO_EN))
		return;
	va_start(arguments, pattern);
	vsnprintf(body, sizeof(body), pattern, arguments);
	va_end(arguments);
	deliver(CUDNN_SEV_INFO, CUDNN_STATUS_SUCCESS, body);
}

static const char *status_name(cudnnStatus_t status)
{
#define NAME(name)                                                                                 \
	case CUDNN_STATUS_##name:                                                                  \
		return "CUDNN_STATUS_" #name
	switch (status) {
		NAME(SUCCESS);
		NAME(NOT_INITIALIZED);
		NAME(BAD_PARAM);
		NAME(BAD_PARAM_NULL_POINTER);
		NAME(BAD_PARAM_NOT_FINALIZED);
		NAME(NOT_SUPPORTED);
		NAME(INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
		NAME(INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
		NAME(EXECUTION_FAILED);
	}
	return "CUDNN_UNKNOWN_STATUS";
}

void log_error(cudnnStatus_t status, const char *reason)
{
	char body[MESSAGE_SIZE];

	thread.last_error = reason;
	if (!(enabled & CUDNN_SEV_ERROR_EN))
		return;
	snprintf(body, sizeof(body), "%s        Error: %s; Reason: %s\n",
		 enabled & CUDNN_SEV_INFO_EN ? "    Info: Traceback contains 1 message(s)\n" : "",
		 status_name(status), reason);
	deliver(CUDNN_SEV_ERROR, status, body);
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
	ENTER(NULL, ARGUMENT("status", "cudnnStatus_t", "%s (%d)"), status_name(status), status);
	return status_name(status);
}

void cudnnGetLastErrorString(char *message, size_t size)
{
	ENTER(NULL, ADDRESS("message", "host") ARGUMENT("max_size", "size_t", "%zu"),
	      (void *)message, size);
	if (message)
		snprintf(message, size, "%s", thread.last_error ? thread.last_error : "");
	thread.last_error = NULL;
}

/* No mask turns errors off again, not even 0. */
cudnnStatus_t cudnnSetCallback(unsigned mask, void *data, cudnnCallback_t callback)
{
	ENTER(NULL, ARGUMENT("mask", "unsigned", "%u") ADDRESS("udata", "host"), mask, data);
	receiver_data = data;
	receiver = callback;
	enabled = mask_of_level(mask & CUDNN_SEV_INFO_EN ? 3 : mask & CUDNN_SEV_WARNING_EN ? 2 : 1);
	update_destination();
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetCallback(unsigned *mask, void **data, cudnnCallback_t *callback)
{
	ENTER(NULL, ADDRESS("mask", "host") ADDRESS("udata", "host"), (void *)mask, (void *)data);
	REJECT_IF(!mask || !data || !callback);
	*mask = enabled;
	*data = receiver_data;
	*callback = receiver;
	return CUDNN_STATUS_SUCCESS;
}
