/* The legacy API's operations on tensors, and its searches for an algorithm. */
#include <string.h>

#include "standin/cudnn/state.h"

/* The algorithms above these are not supported, as some never are in cuDNN. */
#define WORKING_ALGORITHMS 4

#define BUFFERS ADDRESS("xData", "dev") ADDRESS("wData", "dev") ADDRESS("yData", "dev")

/* The three passes' results differ only in the type of `algo`. */
typedef cudnnConvolutionFwdAlgoPerf_t result_t;

/* The arguments that all calls about a convolution share, in the order of the forward pass. */
struct request {
	cudnnHandle_t handle;
	enum operation operation;
	const struct cudnn_convolution *convolution;
	const struct cudnn_tensor *x_desc;
	const struct cudnn_filter *w_desc;
	const struct cudnn_tensor *y_desc;
	const void *x, *w, *y;
};

static const int algorithm_counts[] = {
	[FORWARD] = CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
	[BACKWARD_DATA] = CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
	[BACKWARD_FILTER] = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT,
};

static double scalar(const struct cudnn_tensor *tensor, const void *value)
{
	return element_get(scalar_type(tensor->type), value, 0);
}

static bool broadcasts_to(const struct cudnn_tensor *from, const struct cudnn_tensor *to)
{
	for (int i = 0; i < from->rank; i++)
		if (from->sizes[i] != 1 && from->sizes[i] != to->sizes[i])
			return false;
	return from->rank == to->rank;
}

cudnnStatus_t cudnnSetTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t y_desc, void *y,
			     const void *value)
{
	ENTER(handle, ADDRESS("yData", "dev"), y);
	REJECT_IF(!handle || !y_desc || !y_desc->rank || !value);
	/* Unlike alpha and beta, the value has the tensor's own type. */
	return job_submit(handle, &(struct job){FILL, .operands[Y] = {*y_desc, y},
						.alpha = element_get(y_desc->type, value, 0)});
}

cudnnStatus_t cudnnScaleTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t y_desc, void *y,
			       const void *alpha)
{
	ENTER(handle, ADDRESS("yData", "dev"), y);
	REJECT_IF(!handle || !y_desc || !y_desc->rank || !alpha);
	return job_submit(handle, &(struct job){FILL, .operands[Y] = {*y_desc, y},
						.beta = scalar(y_desc, alpha)});
}

cudnnStatus_t cudnnAddTensor(cudnnHandle_t handle, const void *alpha,
			     cudnnTensorDescriptor_t x_desc, const void *x, const void *beta,
			     cudnnTensorDescriptor_t y_desc, void *y)
{
	ENTER(handle, ADDRESS("A", "dev") ADDRESS("C", "dev"), x, y);
	REJECT_IF(!handle || !x_desc || !y_desc || !y_desc->rank || !alpha || !beta);
	REJECT_IF(!broadcasts_to(x_desc, y_desc));
	return job_submit(handle,
			  &(struct job){ADD, .operands = {[X] = {*x_desc, x}, [Y] = {*y_desc, y}},
					.alpha = scalar(y_desc, alpha),
					.beta = scalar(y_desc, beta)});
}

/* Logs the call, and makes a job with alpha 1 and beta 0. */
static cudnnStatus_t prepare(const char *function, const struct request *call, struct job *job)
{
	log_call(function, call->handle, BUFFERS, call->x, call->w, call->y);
	REJECT_IF(!call->handle || !call->convolution);
	REJECT_IF(!call->x_desc || !call->w_desc || !call->y_desc);
	*job = (struct job){
		.operation = call->operation,
		.operands = {{*call->x_desc, call->x},
			     {call->w_desc->shape, call->w},
			     {*call->y_desc, call->y}},
		.convolution = *call->convolution,
		.alpha = 1,
	};
	return job_check(job);
}

static cudnnStatus_t check_algorithm(const struct job *job, int algorithm)
{
	REJECT_IF(algorithm < 0 || algorithm >= algorithm_counts[job->operation]);
	FAIL_IF(algorithm >= WORKING_ALGORITHMS, CUDNN_STATUS_NOT_SUPPORTED);
	return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t convolve(cudnnHandle_t handle, struct job *job, const void *alpha,
			      const void *beta, int algorithm, void *workspace,
			      size_t workspace_size)
{
	size_t needed = job_workspace(job, algorithm);

	REJECT_IF(!alpha || !beta);
	RETURN_IF_FAILED(check_algorithm(job, algorithm));
	REJECT_IF(needed && (!workspace || workspace_size < needed));
	job->alpha = scalar(&job->operands[Y].shape, alpha);
	job->beta = scalar(&job->operands[Y].shape, beta);
	job->workspace = workspace;
	return job_submit(handle, job);
}

static cudnnStatus_t give_workspace(const struct job *job, int algorithm, size_t *size)
{
	REJECT_IF(!size);
	RETURN_IF_FAILED(check_algorithm(job, algorithm));
	*size = job_workspace(job, algorithm);
	return CUDNN_STATUS_SUCCESS;
}

static result_t result_of(const struct job *job, int algorithm, size_t workspace_size)
{
	result_t result = {algorithm, CUDNN_STATUS_NOT_SUPPORTED, .time = -1,
			   .determinism = CUDNN_DETERMINISTIC};

	if (algorithm >= WORKING_ALGORITHMS)
		return result;
	result.memory = job_workspace(job, algorithm);
	if (result.memory > workspace_size) {
		result.status = CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
	} else {
		result.status = CUDNN_STATUS_SUCCESS;
		result.time = 0.01F * (float)(WORKING_ALGORITHMS - algorithm);
	}
	return result;
}

/* The more workspace, the faster. The fastest comes first, and those that failed come last. */
static cudnnStatus_t rank(const struct job *job, size_t workspace_size, int room, int *count,
			  void *results)
{
	REJECT_IF(room < 1 || !count || !results);
	*count = 0;
	for (int failed = 0; failed < 2; failed++) {
		for (int i = algorithm_counts[job->operation] - 1; i >= 0 && *count < room; i--) {
			result_t result = result_of(job, i, workspace_size);

			if (!!result.status == failed)
				memcpy((result_t *)results + (*count)++, &result, sizeof(result));
		}
	}
	return CUDNN_STATUS_SUCCESS;
}

/* All algorithms give the same output, so one run stands for them all. */
static cudnnStatus_t search(cudnnHandle_t handle, struct job *job, void *workspace,
			    size_t workspace_size, int room, int *count, void *results)
{
	RETURN_IF_FAILED(rank(job, workspace ? workspace_size : 0, room, count, results));
	job->workspace = workspace;
	RETURN_IF_FAILED(job_submit(handle, job));
	return handle_synchronize(handle);
}

static cudnnStatus_t search_in_own_memory(cudnnHandle_t handle, struct job *job, int room,
					  int *count, void *results)
{
	size_t workspace_size = job_workspace(job, WORKING_ALGORITHMS - 1);
	struct operand *operands = job->operands;
	cudnnStatus_t status;
	void *workspace;

	for (enum role role = X; role <= Y; role++)
		operands[role].data = device_allocate(tensor_bytes(&operands[role].shape));
	workspace = device_allocate(workspace_size);
	if (operands[X].data && operands[W].data && operands[Y].data)
		status = search(handle, job, workspace, workspace_size, room, count, results);
	else
		status = log_failure(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
				     "no room for the tensors");
	device_free(workspace);
	for (enum role role = X; role <= Y; role++)
		device_free(operands[role].data);
	return status;
}

static cudnnStatus_t give_algorithm_count(cudnnHandle_t handle, enum operation pass, int *count)
{
	REJECT_IF(!handle || !count);
	*count = algorithm_counts[pass];
	return CUDNN_STATUS_SUCCESS;
}

/* Declares `job`, from the function's own `handle` and `convolution` and the rest of a request. */
#define PREPARE(pass, ...)                                                                         \
	struct job job;                                                                            \
	RETURN_IF_FAILED(prepare(__func__,                                                         \
				 &(struct request){handle, pass, convolution, __VA_ARGS__}, &job))

cudnnStatus_t cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t handle, int *count)
{
	ENTER_PLAIN(handle);
	return give_algorithm_count(handle, FORWARD, count);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y_desc,
	cudnnConvolutionFwdAlgo_t algorithm, size_t *size)
{
	PREPARE(FORWARD, x_desc, w_desc, y_desc, NULL, NULL, NULL);
	return give_workspace(&job, algorithm, size);
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y_desc, int room,
	int *count, cudnnConvolutionFwdAlgoPerf_t *results)
{
	PREPARE(FORWARD, x_desc, w_desc, y_desc, NULL, NULL, NULL);
	return rank(&job, SIZE_MAX, room, count, results);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y_desc, int room,
	int *count, cudnnConvolutionFwdAlgoPerf_t *results)
{
	PREPARE(FORWARD, x_desc, w_desc, y_desc, NULL, NULL, NULL);
	return search_in_own_memory(handle, &job, room, count, results);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, const void *x,
	cudnnFilterDescriptor_t w_desc, const void *w, cudnnConvolutionDescriptor_t convolution,
	cudnnTensorDescriptor_t y_desc, void *y, int room, int *count,
	cudnnConvolutionFwdAlgoPerf_t *results, void *workspace, size_t workspace_size)
{
	PREPARE(FORWARD, x_desc, w_desc, y_desc, x, w, y);
	return search(handle, &job, workspace, workspace_size, room, count, results);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
				      cudnnTensorDescriptor_t x_desc, const void *x,
				      cudnnFilterDescriptor_t w_desc, const void *w,
				      cudnnConvolutionDescriptor_t convolution,
				      cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
				      size_t workspace_size, const void *beta,
				      cudnnTensorDescriptor_t y_desc, void *y)
{
	PREPARE(FORWARD, x_desc, w_desc, y_desc, x, w, y);
	return convolve(handle, &job, alpha, beta, algorithm, workspace, workspace_size);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithmMaxCount(cudnnHandle_t handle, int *count)
{
	ENTER_PLAIN(handle);
	return give_algorithm_count(handle, BACKWARD_DATA, count);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
	cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t dx_desc,
	cudnnConvolutionBwdDataAlgo_t algorithm, size_t *size)
{
	PREPARE(BACKWARD_DATA, dx_desc, w_desc, dy_desc, NULL, NULL, NULL);
	return give_workspace(&job, algorithm, size);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
	cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t dx_desc, int room,
	int *count, cudnnConvolutionBwdDataAlgoPerf_t *results)
{
	PREPARE(BACKWARD_DATA, dx_desc, w_desc, dy_desc, NULL, NULL, NULL);
	return rank(&job, SIZE_MAX, room, count, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(
	cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t dx_desc, int room,
	int *count, cudnnConvolutionBwdDataAlgoPerf_t *results)
{
	PREPARE(BACKWARD_DATA, dx_desc, w_desc, dy_desc, NULL, NULL, NULL);
	return search_in_own_memory(handle, &job, room, count, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
	cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, const void *w,
	cudnnTensorDescriptor_t dy_desc, const void *dy, cudnnConvolutionDescriptor_t convolution,
	cudnnTensorDescriptor_t dx_desc, void *dx, int room, int *count,
	cudnnConvolutionBwdDataAlgoPerf_t *results, void *workspace, size_t workspace_size)
{
	PREPARE(BACKWARD_DATA, dx_desc, w_desc, dy_desc, dx, w, dy);
	return search(handle, &job, workspace, workspace_size, room, count, results);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
					   cudnnFilterDescriptor_t w_desc, const void *w,
					   cudnnTensorDescriptor_t dy_desc, const void *dy,
					   cudnnConvolutionDescriptor_t convolution,
					   cudnnConvolutionBwdDataAlgo_t algorithm, void *workspace,
					   size_t workspace_size, const void *beta,
					   cudnnTensorDescriptor_t dx_desc, void *dx)
{
	PREPARE(BACKWARD_DATA, dx_desc, w_desc, dy_desc, dx, w, dy);
	return convolve(handle, &job, alpha, beta, algorithm, workspace, workspace_size);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(cudnnHandle_t handle, int *count)
{
	ENTER_PLAIN(handle);
	return give_algorithm_count(handle, BACKWARD_FILTER, count);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t dw_desc,
	cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *size)
{
	PREPARE(BACKWARD_FILTER, x_desc, dw_desc, dy_desc, NULL, NULL, NULL);
	return give_workspace(&job, algorithm, size);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t dw_desc, int room,
	int *count, cudnnConvolutionBwdFilterAlgoPerf_t *results)
{
	PREPARE(BACKWARD_FILTER, x_desc, dw_desc, dy_desc, NULL, NULL, NULL);
	return rank(&job, SIZE_MAX, room, count, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t dw_desc, int room,
	int *count, cudnnConvolutionBwdFilterAlgoPerf_t *results)
{
	PREPARE(BACKWARD_FILTER, x_desc, dw_desc, dy_desc, NULL, NULL, NULL);
	return search_in_own_memory(handle, &job, room, count, results);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, const void *x,
	cudnnTensorDescriptor_t dy_desc, const void *dy, cudnnConvolutionDescriptor_t convolution,
	cudnnFilterDescriptor_t dw_desc, void *dw, int room, int *count,
	cudnnConvolutionBwdFilterAlgoPerf_t *results, void *workspace, size_t workspace_size)
{
	PREPARE(BACKWARD_FILTER, x_desc, dw_desc, dy_desc, x, dw, dy);
	return search(handle, &job, workspace, workspace_size, room, count, results);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(
	cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_desc, const void *x,
	cudnnTensorDescriptor_t dy_desc, const void *dy, cudnnConvolutionDescriptor_t convolution,
	cudnnConvolutionBwdFilterAlgo_t algorithm, void *workspace, size_t workspace_size,
	const void *beta, cudnnFilterDescriptor_t dw_desc, void *dw)
{
	PREPARE(BACKWARD_FILTER, x_desc, dw_desc, dy_desc, x, dw, dy);
	return convolve(handle, &job, alpha, beta, algorithm, workspace, workspace_size);
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
	cudnnHandle_t handle, const void *alpha1, cudnnTensorDescriptor_t x_desc, const void *x,
	cudnnFilterDescriptor_t w_desc, const void *w, cudnnConvolutionDescriptor_t convolution,
	cudnnConvolutionFwdAlgo_t algorithm, void *workspace, size_t workspace_size,
	const void *alpha2, cudnnTensorDescriptor_t z_desc, const void *z,
	cudnnTensorDescriptor_t bias_desc, const void *bias, cudnnActivationDescriptor_t activation,
	cudnnTensorDescriptor_t y_desc, void *y)
{
	PREPARE(FORWARD, x_desc, w_desc, y_desc, x, w, y);
	REJECT_IF(!z_desc || !bias_desc || !activation);
	REJECT_IF(memcmp(z_desc->sizes, y_desc->sizes, sizeof(y_desc->sizes)) != 0);
	REJECT_IF(!broadcasts_to(bias_desc, y_desc));
	job.relu = activation->mode == CUDNN_ACTIVATION_RELU;
	FAIL_IF(!job.relu && (activation->mode != CUDNN_ACTIVATION_IDENTITY ||
			      algorithm != CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM),
		CUDNN_STATUS_NOT_SUPPORTED);
	job.operands[Z] = (struct operand){*z_desc, z};
	job.operands[BIAS] = (struct operand){*bias_desc, bias};
	return convolve(handle, &job, alpha1, alpha2, algorithm, workspace, workspace_size);
}
