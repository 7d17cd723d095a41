/*
 * NCCL has no callback. It keeps its last warning, whatever its log is set to, and asking for that
 * does not clear it. A log of each call is measured from outside, by what the thread writes.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <strings.h>

#include "agent/library_log.h"
#include "agent/log_records.h"
#include "agent/objects.h"

typedef const char *last_error_function(void *communicator);

static const char *const variables[] = {"NCCL_DEBUG", "NCCL_DEBUG_SUBSYS", "NCCL_DEBUG_FILE", NULL};

static bool may_log_each_call(const char *subsystems)
{
	static const char *const busy[] = {"COLL", "CALL", "TUNING", "ALL", "^"};

	for (size_t i = 0; subsystems && i < ARRAY_SIZE(busy); i++)
		if (strcasestr(subsystems, busy[i]))
			return true;
	return false;
}

/* Here `listening` says that the log is on, and the mask that it is to be measured. */
void nccl_log_adopt(struct library_log *log)
{
	const char *level = getenv(variables[0]);

	if (log->listening || !level ||
	    (strcasecmp(level, "INFO") != 0 && strcasecmp(level, "TRACE") != 0))
		return;
	log->listening = true;
	log->mask = may_log_each_call(getenv(variables[1]));
	log_record_variables(LIBRARY_NCCL, variables);
}

static int64_t bytes_written(void)
{
	long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/io", O_RDONLY | O_CLOEXEC);
	char text[128] = "";
	const char *count;

	if (fd >= 0) {
		syscall(SYS_read, fd, text, sizeof(text) - 1);
		syscall(SYS_close, fd);
	}
	count = strstr(text, "wchar:");
	return (count ? strtoll(count + strlen("wchar:"), NULL, 10) : 0) +
	       (int64_t)__fpending(stdout);
}

static void record_last_error(const struct library_log *log)
{
	last_error_function *last =
		(last_error_function *)object_symbol_beside(log->anchor, "ncclGetLastError");
	const char *text = last ? last(NULL) : NULL;

	if (text && *text)
		log_record_message(LIBRARY_NCCL, LOG_ERROR, text, strnlen(text, LOG_MAX_MESSAGE));
}

int nccl_log_call(struct library_log *log, enum api_row row, void *real,
		  struct cpu_arguments *arguments)
{
	const struct api_function *function = &api_builtin.functions[row];
	bool measured = log->mask && !(function->flags & API_ORDERED);
	int error = errno, result;
	int64_t written = measured ? bytes_written() : 0;

	errno = error;
	result = cpu_call(real, arguments, function->stack_words);
	error = errno;
	written = measured ? bytes_written() - written : 0;
	if (written > 0)
		log_record_cost(LIBRARY_NCCL, written, true, 0);
	if (api_result_failed(function, result))
		record_last_error(log);
	/* By now NCCL has put its configuration files into the environment. */
	if (function->flags & API_ORDERED)
		nccl_log_adopt(log);
	errno = error;
	return result;
}
