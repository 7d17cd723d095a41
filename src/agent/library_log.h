/*
 * The logs of cuDNN, cuBLAS and NCCL. Each has one set of settings for the whole process, so the
 * agent stands between the library and the program: it takes errors and warnings for the
 * recording, measures a verbose log, and passes on exactly what the program asked for.
 */
#ifndef CULENS_AGENT_LIBRARY_LOG_H
#define CULENS_AGENT_LIBRARY_LOG_H

#include "agent/bindings.h"

/* Of one library, in one process. */
#define LOG_COPIES 3

/* The log of one copy of a library. It outlasts a fork, as the library's settings do. */
struct library_log {
	const void *_Atomic anchor; /* An address in the library; NULL in a free slot. */
	_Atomic bool adopted;
	/* What the program believes that the library has. */
	void *_Atomic callback, *_Atomic user_data;
	_Atomic uint32_t mask;
	_Atomic bool listening; /* The agent's callback is in place of the program's. */
	_Atomic bool borrowed;	/* A level is on for the agent alone. */
	_Atomic bool is_asked;	/* It is left off, and asked for the reason of each failure. */
	_Atomic bool is_stale;	/* It is to be adopted again, before the next call. */
};

extern struct library_log library_logs[LIBRARIES][LOG_COPIES];

/* Before the first call through each of a library's bindings. Keeps errno. */
void library_log_adopt(const struct binding *binding);

/* Makes a call that bears on the log. */
int library_log_call(const struct binding *binding, void *real, struct cpu_arguments *arguments);

void library_log_forget_unloaded(void);

/* What each library has for the two above. A call may change its arguments, and leaves errno. */
typedef void log_adopter(struct library_log *log);
typedef int log_caller(struct library_log *log, enum api_row function, void *real,
		       struct cpu_arguments *arguments);

/* After a call to cuDNN has failed. Keeps errno. */
void cudnn_log_explain_failure(void);

log_adopter cudnn_log_adopt, cublas_log_adopt, cublas_lt_log_adopt, nccl_log_adopt;
log_caller cudnn_log_call, cublas_log_call, cublas_lt_log_call, nccl_log_call;

#endif
