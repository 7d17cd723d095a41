#include "agent/compiler_log.h"

#include <stdio.h>

#include "agent/log_records.h"
#include "agent/objects.h"
#include "agent/pages.h"
#include "agent/peek.h"

#define MOST_LINES 50

static const struct {
	enum api_library_row library;
	char get_size[32], get_text[32];
} getters[] = {
	{LIBRARY_NVRTC, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog"},
	{LIBRARY_NVVM, "nvvmGetProgramLogSize", "nvvmGetProgramLog"},
	{LIBRARY_NVJITLINK, "nvJitLinkGetErrorLogSize", "nvJitLinkGetErrorLog"},
	/* The first releases have no plain names. */
	{LIBRARY_NVJITLINK, "__nvJitLinkGetErrorLogSize_12_0", "__nvJitLinkGetErrorLog_12_0"},
};

/* With its NUL; or 0. */
static size_t size_of(const struct compiler_log *log)
{
	size_t size;

	return log->get_size && log->get_text && !log->get_size(log->handle, &size) &&
			       size <= CODE_MAX_SIZE
		       ? size
		       : 0;
}

struct compiler_log compiler_log_begin(enum api_library_row library, const void *real,
				       uint64_t handle)
{
	struct compiler_log log = {.library = library, .handle = handle};

	for (size_t i = 0; i < ARRAY_SIZE(getters) && !log.get_size; i++) {
		/* A call that fails early never looks at its handle. */
		if (getters[i].library != library || !peek_is_readable((const void *)handle, 8))
			continue;
		log.get_size = (int (*)(uint64_t, size_t *))object_symbol_beside(
			real, getters[i].get_size);
		log.get_text =
			(int (*)(uint64_t, char *))object_symbol_beside(real, getters[i].get_text);
	}
	/* The others start afresh with each compilation. */
	if (library == LIBRARY_NVJITLINK)
		log.old = size_of(&log);
	log.old -= log.old != 0;
	return log;
}

const char *compiler_log_take(struct compiler_log *log)
{
	log->room = size_of(log) + 1;
	log->text = log->room > log->old + 2 ? pages_take(log->room) : NULL;
	if (!log->text)
		return "";
	log->get_text(log->handle, log->text);
	return log->text + log->old;
}

static const char *next_line(const char *line)
{
	line += strcspn(line, "\n");
	return line + strspn(line, "\n");
}

static size_t count_lines(const char *line)
{
	size_t count = 0;

	for (; *line; line = next_line(line))
		count++;
	return count;
}

/* Warnings can come before it by the hundred. */
static const char *first_error(const char *text)
{
	static const char *const forms[] = {"error:", "error #", "error   :"};
	const char *first = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		const char *found = strcasestr(text, forms[i]);

		if (found && (!first || found < first))
			first = found;
	}
	while (first && first > text && first[-1] != '\n')
		first--;
	return first ? first : text;
}

void compiler_log_record(struct compiler_log *log)
{
	const char *line;
	char summary[64];
	size_t left;

	if (!log->text)
		return;
	line = log->text + log->old + strspn(log->text + log->old, "\n");
	left = count_lines(line);
	if (left > MOST_LINES)
		line = first_error(line);
	for (int count = 0; *line && count < MOST_LINES; count++, left--, line = next_line(line))
		log_record_line(log->library, LOG_ERROR, line,
				LEAST(strcspn(line, "\n"), LOG_MAX_MESSAGE));
	if (left)
		log_record_line(log->library, LOG_ERROR, summary,
				snprintf(summary, sizeof(summary),
					 "(culens left out %zu other lines)", left));
	pages_return(log->text, log->room);
	log->text = NULL;
}
