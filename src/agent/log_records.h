/* What the recording keeps of the libraries' logs. All of these keep errno, on any thread. */
#ifndef CULENS_AGENT_LOG_RECORDS_H
#define CULENS_AGENT_LOG_RECORDS_H

#include "agent/bindings.h"
#include "agent/thread.h"

#define LOG_MAX_MESSAGE 2048

void log_record_line(enum api_library_row library, int level, const char *text, size_t length);

/* Whether the library has lately had too many of that level. */
bool log_is_flooded(enum api_library_row library, enum log_level level);

/* Records the line unless it has. */
void log_record_message(enum api_library_row library, enum log_level level, const char *text,
			size_t length);

/* The call that is being made has turned a verbose log on or off. */
void log_record_switch(enum api_library_row library, enum api_row function, bool on);

/* The environment has turned one on, by those of these variables that are set. NULL ends them. */
void log_record_variables(enum api_library_row library, const char *const *names);

/* A verbose log has written something, which took its consumer since `since_ns`, or with 0 no time.
 */
void log_record_cost(enum api_library_row library, size_t bytes, bool is_new_message,
		     int64_t since_ns);

/* Around the program's callback, so that what it keeps is known for what it is. */
#define LOG_CALL_BACK(call)                                                                        \
	do {                                                                                       \
		uint16_t outer_flags = self.block_flags;                                           \
                                                                                                   \
		self.block_flags = RECORD_IN_LOG;                                                  \
		call;                                                                              \
		self.block_flags = outer_flags;                                                    \
	} while (0)

#endif
