/* What the agent makes of a library's words: a message of cuDNN's, and a compiler's log. */
#include <stdio.h>

#include "agent/call.h"
#include "agent/compiler_log.h"
#include "agent/cudnn_destination.h"
#include "agent/library_log.h"
#include "agent/log_records.h"
#include "base/prefix.h"
#include "fuzz/support/fuzz.h"

#define MOST_COMPILER_LINES 51 /* With the one that counts the rest. */

typedef void cudnn_callback(int severity, void *user_data, const void *details, const char *lines);

/* The libraries, and the rest of the agent, as far as those two need them. */
static struct {
	cudnn_callback *callback;
	void *user_data;
	uint32_t mask;
} cudnn;
static const char *compiler_text;
static size_t lines_recorded;

_Thread_local struct thread self;
struct image image;
struct library_log library_logs[LIBRARIES][LOG_COPIES];

int call_own_beside(const void *other, enum api_row function, uint64_t a, uint64_t b, uint64_t c)
{
	(void)other;
	if (function == API_cudnnGetCallback) {
		*(uint32_t *)a = cudnn.mask;
	} else {
		cudnn.user_data = (void *)b;
		cudnn.callback = (cudnn_callback *)c;
	}
	return 0;
}

static int get_size(uint64_t handle, size_t *size)
{
	(void)handle;
	*size = strlen(compiler_text) + 1;
	return 0;
}

static int get_text(uint64_t handle, char *text)
{
	(void)handle;
	memcpy(text, compiler_text, strlen(compiler_text) + 1);
	return 0;
}

void *object_symbol(const struct object *object, const char *name)
{
	(void)object;
	return strstr(name, "Size") ? (void *)get_size : (void *)get_text;
}

bool object_at(const void *address, struct object *out)
{
	*out = (struct object){.base = (uintptr_t)address};
	return true;
}

bool object_has_version(const struct object *object, const char *version)
{
	(void)object;
	return !strcmp(version, "libcudnn.so.9");
}

void log_record_line(enum api_library_row library, int level, const char *text, size_t length)
{
	(void)library, (void)level;
	REQUIRE(length <= LOG_MAX_MESSAGE && !memchr(text, '\0', length));
	lines_recorded++;
}

void log_record_message(enum api_library_row library, enum log_level level, const char *text,
			size_t length)
{
	log_record_line(library, level, text, length);
}

bool log_is_flooded(enum api_library_row library, enum log_level level)
{
	(void)library, (void)level;
	return false;
}

void log_record_switch(enum api_library_row library, enum api_row function, bool on)
{
	(void)library, (void)function, (void)on;
}

void log_record_variables(enum api_library_row library, const char *const *names)
{
	(void)library, (void)names;
}

void log_record_cost(enum api_library_row library, size_t bytes, bool is_new_message,
		     int64_t since_ns)
{
	(void)library, (void)bytes, (void)is_new_message, (void)since_ns;
}

void bindings_unchoose(enum api_library_row library)
{
	(void)library;
}

/* The program hears every line but the warnings that it did not ask for. */
static void take_for_program(int severity, void *all, const void *details, const char *lines)
{
	bool lacks_warnings = severity < CUDNN_WARNING && !(cudnn.mask >> CUDNN_WARNING & 1);

	(void)details;
	for (const char *line = all; *line; line += strlen(line) + 1) {
		if (lacks_warnings && starts_with(line + strspn(line, " "), "Warning: "))
			continue;
		REQUIRE(!strcmp(line, lines));
		lines += strlen(lines) + 1;
	}
	REQUIRE(!*lines);
}

static void play_cudnn(uint8_t choice, char *lines)
{
	static FILE *nowhere;
	struct library_log *log = library_logs[LIBRARY_CUDNN];
	int severity = choice & 3;

	nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
	cudnn.mask = choice >> 2 & 15;
	cudnn_log_adopt(log);
	log->callback = take_for_program;
	log->user_data = lines;
	cudnn.callback(severity, cudnn.user_data, NULL, lines);
	cudnn_destination_write(&(struct cudnn_destination){.stream = &nowhere}, severity, lines);
}

/* nvJitLink's log begins with what earlier calls left in it. */
static void play_compiler(uint8_t choice, const char *text)
{
	char *old = memory_string(text, choice & 1 ? strlen(text) * choice / UINT8_MAX : 0);
	struct compiler_log log;

	compiler_text = old;
	log = compiler_log_begin(choice & 1 ? LIBRARY_NVJITLINK : LIBRARY_NVRTC, NULL,
				 (uintptr_t)&cudnn);
	compiler_text = text;
	REQUIRE(!strcmp(compiler_log_take(&log), text + strlen(old)));
	lines_recorded = 0;
	compiler_log_record(&log);
	REQUIRE(lines_recorded <= MOST_COMPILER_LINES);
	free(old);
}

/* The first byte picks the severity, the mask and the compiler. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *lines;

	if (!size)
		return 0;
	lines = memcpy(memory_zeroed(size + 1, 1), data + 1, size - 1);
	play_cudnn(data[0], lines);
	play_compiler(data[0], lines);
	free(lines);
	return 0;
}
