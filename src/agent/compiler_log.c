#include "agent/compiler_log.h"

#include "agent/log_records.h"
#include "agent/objects.h"
#include "agent/pages.h"
#include "agent/peek.h"

#define MOST_LINES 50

typedef int size_getter(uint64_t handle, size_t *size);
typedef int text_getter(uint64_t handle, char *text);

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

struct compiler_log compiler_log_take(enum api_library_row library, const void *real,
				      uint64_t handle)
{
	struct compiler_log log = {0};

	for (size_t i = 0; i < ARRAY_SIZE(getters) && !log.text; i++) {
		size_getter *get_size;
		text_getter *get_text;

		/* A call that fails early never looks at its handle. */
		if (getters[i].library != library || !peek_is_readable((const void *)handle, 8))
			continue;
		get_size = (size_getter *)object_symbol_beside(real, getters[i].get_size);
		get_text = (text_getter *)object_symbol_beside(real, getters[i].get_text);
		if (!get_size || !get_text || get_size(handle, &log.room) || log.room <= 1 ||
		    log.room > CODE_MAX_SIZE)
			continue;
		/* Not every release counts the NUL. */
		log.text = pages_take(++log.room);
		if (log.text)
			get_text(handle, log.text);
	}
	return log;
}

void compiler_log_record(enum api_library_row library, struct compiler_log *log)
{
	const char *line = log->text;

	for (int count = 0; line && *(line += strspn(line, "\n")) && count < MOST_LINES; count++) {
		size_t length = strcspn(line, "\n");

		log_record_line(library, LOG_ERROR, line, LEAST(length, LOG_MAX_MESSAGE));
		line += length;
	}
	if (log->text)
		pages_return(log->text, log->room);
	log->text = NULL;
}
