/*
 * libculens: marks and findings from inside a traced program; and a bounded log queue and a safe
 * algorithm search, for authors of cuDNN bindings. libculens(3) is the manual.
 *
 * Functions return a negative errno value on failure. Arguments are borrowed for the call.
 * A struct that starts with `size` may grow: zero it, and set `size` to its sizeof.
 * A NULL `cudnn` or `driver` means the copy that is already loaded; otherwise it comes from dlopen.
 */
#ifndef CULENS_H
#define CULENS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Names this moment in the recording. Returns 1, or 0 if culens does not trace the process. */
int culens_mark(const char *name);

enum culens_report_flag {
	CULENS_REPORT_ALL = 1 /* Notes too. */
};

struct culens_report_options {
	size_t size;
	const char *since; /* A mark of this process. NULL means the whole run. */
	uint64_t flags;
};

/* Fields may be added at the end. */
struct culens_answer {
	const char *text; /* As a terminal would show it; or why there is no report. */
	const char *json; /* NULL if there is no report. */
	size_t findings;
	size_t held; /* With `since`: the places that still hold what they have acquired since. */
};

/*
 * The findings so far. `options` may be NULL. Always sets *answer, which the caller then owns:
 * with -ENOTCONN (not traced) and -ENOMSG (culens refused) its text says why, and with any other
 * error it is NULL.
 */
int culens_report(const struct culens_report_options *options, struct culens_answer **answer);
/* Accepts NULL. */
void culens_answer_destroy(struct culens_answer *answer);

struct culens_log;

enum culens_log_severity {
	CULENS_LOG_ERROR = 1,
	CULENS_LOG_WARNING = 2,
	CULENS_LOG_DEBUG = 3
};

enum culens_log_flag {
	CULENS_LOG_CUT = 1 /* The text was longer than max_length. */
};

struct culens_log_options {
	size_t size;
	size_t capacity;   /* In messages, up to 65536. 0 means 512. */
	size_t max_length; /* Of one text, up to 1 MiB. 0 means 4096. */
};

/* The queue owns it, and it lasts until the next is taken. Fields may be added at the end. */
struct culens_log_message {
	const char *text; /* Ends with a NUL, which `length` does not count. */
	size_t length;
	uint64_t dropped; /* If not 0, this stands for so many lost messages of this severity. */
	int32_t severity;
	uint32_t flags;
};

typedef void culens_log_consumer(void *data, const struct culens_log_message *message);

/* Takes all the memory that the queue will ever use. `options` may be NULL. */
int culens_log_create(const struct culens_log_options *options, struct culens_log **queue);
/* Detaches first. Accepts NULL. */
void culens_log_destroy(struct culens_log *queue);

/* From any thread or signal handler; never waits. Returns 1 if queued, 0 if dropped and counted. */
int culens_log_push(struct culens_log *queue, int severity, const char *text, size_t length);

/* Readable while there is something to take. Wait on it, but do not read or close it. */
int culens_log_fd(const struct culens_log *queue);
/* One consumer at a time. Returns 1 with a message, or 0 if there is none. */
int culens_log_next(struct culens_log *queue, const struct culens_log_message **message);
/* Hands over all that was queued before the call. Returns how often it called `consume`. */
int culens_log_drain(struct culens_log *queue, culens_log_consumer *consume, void *data);

/* `level` is "error", "warning" or "debug". NULL means "warning", which includes errors. */
int culens_log_attach_cudnn(struct culens_log *queue, void *cudnn, const char *level);
/* Once this returns, no callback is using the queue. */
int culens_log_detach_cudnn(struct culens_log *queue);

/* What cuDNN's handle and descriptor types point to. */
struct cudnnContext;
struct cudnnTensorStruct;
struct cudnnFilterStruct;
struct cudnnConvolutionStruct;

struct culens_search_options {
	size_t size;
	void *cudnn;
	void *driver;
	/* Both or neither. Device memory aligned to 256 bytes, or NULL if there is no room. */
	void *(*allocate)(void *data, size_t bytes, void *stream);
	void (*release)(void *data, void *memory, size_t bytes, void *stream);
	void *data;
};

enum culens_search_method {
	CULENS_SEARCH_TIMED = 1,	     /* The fastest within the limit. */
	CULENS_SEARCH_TIMED_LOW_MEMORY = 2,  /* The fastest within a smaller workspace. */
	CULENS_SEARCH_GUESSED_NO_MEMORY = 3, /* By cuDNN's heuristic: no room to time any. */
	CULENS_SEARCH_GUESSED_CAPTURING = 4, /* The same: the stream is being captured. */
	CULENS_SEARCH_GUESSED_FAILED = 5     /* The same: timing gave nothing that works. */
};

struct culens_search_result {
	size_t size;
	size_t workspace_size;
	int32_t algorithm;
	/* Give it to cudnnSetConvolutionMathType before each convolution with `algorithm`. */
	int32_t math_type;
	int32_t method;
	/* With -EIO, the cudnnStatus_t; with -ENODEV, the CUresult. Otherwise 0. */
	int32_t status;
};

/*
 * Each takes the arguments of the convolution that is to follow. `beta` points to a double for
 * DOUBLE tensors, and otherwise to a float. The output is overwritten if beta is 0, and untouched
 * if not. `workspace_limit` is in bytes; SIZE_MAX sets none. `options` may be NULL.
 */
int culens_search_forward(struct cudnnContext *handle, struct cudnnTensorStruct *x_desc,
			  const void *x, struct cudnnFilterStruct *w_desc, const void *w,
			  struct cudnnConvolutionStruct *conv_desc, const void *beta,
			  struct cudnnTensorStruct *y_desc, void *y, size_t workspace_limit,
			  const struct culens_search_options *options,
			  struct culens_search_result *result);
int culens_search_backward_data(struct cudnnContext *handle, struct cudnnFilterStruct *w_desc,
				const void *w, struct cudnnTensorStruct *dy_desc, const void *dy,
				struct cudnnConvolutionStruct *conv_desc, const void *beta,
				struct cudnnTensorStruct *dx_desc, void *dx, size_t workspace_limit,
				const struct culens_search_options *options,
				struct culens_search_result *result);
int culens_search_backward_filter(struct cudnnContext *handle, struct cudnnTensorStruct *x_desc,
				  const void *x, struct cudnnTensorStruct *dy_desc, const void *dy,
				  struct cudnnConvolutionStruct *conv_desc, const void *beta,
				  struct cudnnFilterStruct *dw_desc, void *dw,
				  size_t workspace_limit,
				  const struct culens_search_options *options,
				  struct culens_search_result *result);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
