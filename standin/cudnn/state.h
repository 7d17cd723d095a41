/*
 * A stand-in for libcudnn.so.9: 2-D convolutions through the legacy and the backend API, and the
 * log. It launches a kernel for each operation, and does the sums on the CPU. That needs the
 * stand-in driver, whose device memory is host memory.
 */
#ifndef CULENS_STANDIN_CUDNN_STATE_H
#define CULENS_STANDIN_CUDNN_STATE_H

#include <stdbool.h>

#include "base/macros.h"
#include "standin/cudnn/elements.h"

struct cudnn_handle {
	CUstream stream, own_stream;
	CUevent event;
	CUdeviceptr memory;
};

struct cudnn_tensor {
	cudnnDataType_t type;
	int rank; /* 0 until it is set. */
	int64_t sizes[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
};

struct cudnn_filter {
	struct cudnn_tensor shape;
	cudnnTensorFormat_t format;
};

struct cudnn_convolution {
	int rank, groups;
	int64_t pads[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX], dilations[CUDNN_DIM_MAX];
	cudnnConvolutionMode_t mode;
	cudnnDataType_t type;
	cudnnMathType_t math;
};

struct cudnn_activation {
	cudnnActivationMode_t mode;
};

/* A gradient has the role of the tensor that it is the gradient of. */
enum role {
	X,
	W,
	Y,
	Z,
	BIAS,
	ROLES,
};

enum operation {
	FORWARD,
	BACKWARD_DATA,
	BACKWARD_FILTER,
	ADD,
	FILL,
};

struct operand {
	struct cudnn_tensor shape;
	const void *data;
};

/*
 * output = alpha * result + beta * Z + BIAS, with the output in the place of an absent Z. It holds
 * copies of the descriptors, which the caller may change while the job waits in a stream.
 */
struct job {
	enum operation operation;
	struct operand operands[ROLES];
	struct cudnn_convolution convolution;
	double alpha, beta;
	bool relu;
	void *workspace;
};

#define RETURN_IF_FAILED(call)                                                                     \
	do {                                                                                       \
		cudnnStatus_t failure = (call);                                                    \
		if (failure)                                                                       \
			return failure;                                                            \
	} while (0)

/* Starts each exported function. The pattern is the arguments' lines, made with ARGUMENT. */
#define ENTER(handle, ...) log_call(__func__, handle, __VA_ARGS__)
#define ENTER_PLAIN(handle) ENTER(handle, "%s", "")
#define ARGUMENT(name, type, conversion) "    " name ": type=" type "; val=" conversion ";\n"
#define INT(name) ARGUMENT(name, "int", "%d")
#define ADDRESS(name, location) "    " name ": location=" location "; addr=%p;\n"

/* As in cuDNN, the reason that is given is the condition's own text. */
#define FAIL_IF(condition, status)                                                                 \
	do {                                                                                       \
		if (condition)                                                                     \
			return log_failure(status, #condition);                                    \
	} while (0)
#define REJECT_IF(condition) FAIL_IF(condition, CUDNN_STATUS_BAD_PARAM)

void log_call(const char *function, cudnnHandle_t handle, const char *pattern, ...) PRINTF_LIKE(3);

/* Logs an error of the call that this thread entered last. */
void log_error(cudnnStatus_t status, const char *reason);

static inline cudnnStatus_t log_failure(cudnnStatus_t status, const char *reason)
{
	log_error(status, reason);
	return status;
}

/* `out` points to a pointer, which gets zeroed memory for free() to release. */
cudnnStatus_t descriptor_create(void *out, size_t size);

/* From the first element to the end of the last. */
size_t tensor_bytes(const struct cudnn_tensor *tensor);
cudnnStatus_t convolution_output(const struct cudnn_convolution *convolution,
				 const struct cudnn_tensor *x, const struct cudnn_tensor *w,
				 int *sizes);

enum role job_output(const struct job *job);

/* Checks a convolution's shapes, but not its pointers. */
cudnnStatus_t job_check(const struct job *job);
void job_compute(const struct job *job);

/* Launches a kernel on the handle's stream, and computes when the stream gets there. */
cudnnStatus_t job_submit(cudnnHandle_t handle, const struct job *job);

/* What an algorithm or an engine needs. Number 0 needs none. */
size_t job_workspace(const struct job *job, int algorithm);

cudnnStatus_t handle_synchronize(cudnnHandle_t handle);

/* NULL if the device is full. Freeing NULL does nothing. */
void *device_allocate(size_t size);
void device_free(const void *memory);

#endif
