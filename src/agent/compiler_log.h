/* Why NVRTC, libNVVM or nvJitLink failed, in its own words. To ask changes nothing. */
#ifndef CULENS_AGENT_COMPILER_LOG_H
#define CULENS_AGENT_COMPILER_LOG_H

#include "agent/bindings.h"

struct compiler_log {
	char *text; /* Or NULL. */
	size_t room;
};

/* From the copy of the library that has `real` in it. Other libraries have no log. */
struct compiler_log compiler_log_take(enum api_library_row library, const void *real,
				      uint64_t handle);

/* Records its first lines, and frees it. */
void compiler_log_record(enum api_library_row library, struct compiler_log *log);

#endif
