/* Why NVRTC, libNVVM or nvJitLink failed, in its own words. To ask changes nothing. */
#ifndef CULENS_AGENT_COMPILER_LOG_H
#define CULENS_AGENT_COMPILER_LOG_H

#include "agent/bindings.h"

struct compiler_log {
	enum api_library_row library;
	uint64_t handle;
	/* NULL where there is no log. */
	int (*get_size)(uint64_t handle, size_t *size);
	int (*get_text)(uint64_t handle, char *text);
	size_t old; /* The bytes that earlier calls left in it. */
	char *text;
	size_t room;
};

/* Before a call of `real`, which may be in any library. */
struct compiler_log compiler_log_begin(enum api_library_row library, const void *real,
				       uint64_t handle);

/* After it: what the call added, which may be nothing. */
const char *compiler_log_take(struct compiler_log *log);

/* Records the lines of that which matter most, and frees it. */
void compiler_log_record(struct compiler_log *log);

#endif
