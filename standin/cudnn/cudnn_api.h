/*
 * The part of cuDNN 9 that the stand-in implements, so that it and the test programs build without
 * a toolkit. tests/test_stand_in_cudnn.py checks it against the real header.
 */
#ifndef CULENS_STANDIN_CUDNN_API_H
#define CULENS_STANDIN_CUDNN_API_H

#include "standin/driver_api.h"

enum {
	CUDNN_VERSION = 91900,
	CUDNN_DIM_MAX = 8,
	CUDNN_SEV_ERROR_EN = 2,
	CUDNN_SEV_WARNING_EN = 4,
	CUDNN_SEV_INFO_EN = 8,
};

typedef enum {
	CUDNN_STATUS_SUCCESS = 0,
	CUDNN_STATUS_NOT_INITIALIZED = 1001,
	CUDNN_STATUS_BAD_PARAM = 2000,
	CUDNN_STATUS_BAD_PARAM_NULL_POINTER = 2002,
	CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED = 2004,
	CUDNN_STATUS_NOT_SUPPORTED = 3000,
	CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED = 4003,
	CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED = 4004,
	CUDNN_STATUS_EXECUTION_FAILED = 5000,
} cudnnStatus_t;

typedef enum {
	CUDNN_SEV_FATAL = 0,
	CUDNN_SEV_ERROR = 1,
	CUDNN_SEV_WARNING = 2,
	CUDNN_SEV_INFO = 3,
} cudnnSeverity_t;

typedef enum {
	CUDNN_DATA_FLOAT = 0,
	CUDNN_DATA_DOUBLE = 1,
	CUDNN_DATA_HALF = 2,
} cudnnDataType_t;

typedef enum {
	CUDNN_TENSOR_NCHW = 0,
	CUDNN_TENSOR_NHWC = 1,
} cudnnTensorFormat_t;

typedef enum {
	CUDNN_DEFAULT_MATH = 0,
	CUDNN_TENSOR_OP_MATH = 1,
	CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION = 2,
	CUDNN_FMA_MATH = 3,
} cudnnMathType_t;

typedef enum {
	CUDNN_NON_DETERMINISTIC = 0,
	CUDNN_DETERMINISTIC = 1,
} cudnnDeterminism_t;

typedef enum {
	CUDNN_NOT_PROPAGATE_NAN = 0,
	CUDNN_PROPAGATE_NAN = 1,
} cudnnNanPropagation_t;

typedef enum {
	CUDNN_ACTIVATION_SIGMOID = 0,
	CUDNN_ACTIVATION_RELU = 1,
	CUDNN_ACTIVATION_IDENTITY = 5,
} cudnnActivationMode_t;

typedef enum {
	CUDNN_CONVOLUTION = 0,
	CUDNN_CROSS_CORRELATION = 1,
} cudnnConvolutionMode_t;

typedef enum {
	CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM = 0,
	CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM = 1,
	CUDNN_CONVOLUTION_FWD_ALGO_COUNT = 8,
} cudnnConvolutionFwdAlgo_t;

typedef enum {
	CUDNN_CONVOLUTION_BWD_DATA_ALGO_0 = 0,
	CUDNN_CONVOLUTION_BWD_DATA_ALGO_1 = 1,
	CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT = 6,
} cudnnConvolutionBwdDataAlgo_t;

typedef enum {
	CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0 = 0,
	CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1 = 1,
	CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT = 7,
} cudnnConvolutionBwdFilterAlgo_t;

typedef enum {
	CUDNN_HEUR_MODE_INSTANT = 0,
	CUDNN_HEUR_MODE_B = 1,
	CUDNN_HEUR_MODE_FALLBACK = 2,
	CUDNN_HEUR_MODE_A = 3,
} cudnnBackendHeurMode_t;

typedef enum {
	CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR = 1,
	CUDNN_BACKEND_ENGINECFG_DESCRIPTOR = 3,
	CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR = 4,
	CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR = 5,
	CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR = 10,
	CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR = 11,
	CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR = 12,
	CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR = 15,
	CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR = 16,
	CUDNN_BACKEND_TENSOR_DESCRIPTOR = 17,
} cudnnBackendDescriptorType_t;

typedef enum {
	CUDNN_TYPE_HANDLE = 0,
	CUDNN_TYPE_DATA_TYPE = 1,
	CUDNN_TYPE_INT64 = 3,
	CUDNN_TYPE_FLOAT = 4,
	CUDNN_TYPE_DOUBLE = 5,
	CUDNN_TYPE_VOID_PTR = 6,
	CUDNN_TYPE_CONVOLUTION_MODE = 7,
	CUDNN_TYPE_HEUR_MODE = 8,
	CUDNN_TYPE_BACKEND_DESCRIPTOR = 15,
} cudnnBackendAttributeType_t;

typedef enum {
	CUDNN_ATTR_CONVOLUTION_COMP_TYPE = 100,
	CUDNN_ATTR_CONVOLUTION_CONV_MODE = 101,
	CUDNN_ATTR_CONVOLUTION_DILATIONS = 102,
	CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES = 103,
	CUDNN_ATTR_CONVOLUTION_POST_PADDINGS = 104,
	CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS = 105,
	CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS = 106,
	CUDNN_ATTR_ENGINEHEUR_MODE = 200,
	CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH = 201,
	CUDNN_ATTR_ENGINEHEUR_RESULTS = 202,
	CUDNN_ATTR_EXECUTION_PLAN_HANDLE = 400,
	CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG = 401,
	CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE = 402,
	CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA = 700,
	CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA = 701,
	CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC = 702,
	CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W = 703,
	CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X = 704,
	CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y = 705,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA = 706,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA = 707,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC = 708,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W = 709,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX = 710,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY = 711,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA = 712,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA = 713,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC = 714,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW = 715,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X = 716,
	CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY = 717,
	CUDNN_ATTR_OPERATIONGRAPH_HANDLE = 800,
	CUDNN_ATTR_OPERATIONGRAPH_OPS = 801,
	CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT = 900,
	CUDNN_ATTR_TENSOR_DATA_TYPE = 901,
	CUDNN_ATTR_TENSOR_DIMENSIONS = 902,
	CUDNN_ATTR_TENSOR_STRIDES = 903,
	CUDNN_ATTR_TENSOR_UNIQUE_ID = 906,
	CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS = 1000,
	CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS = 1001,
	CUDNN_ATTR_VARIANT_PACK_WORKSPACE = 1003,
} cudnnBackendAttributeName_t;

typedef struct cudnn_handle *cudnnHandle_t;
typedef struct cudnn_tensor *cudnnTensorDescriptor_t;
typedef struct cudnn_filter *cudnnFilterDescriptor_t;
typedef struct cudnn_convolution *cudnnConvolutionDescriptor_t;
typedef struct cudnn_activation *cudnnActivationDescriptor_t;
typedef void *cudnnBackendDescriptor_t;

typedef struct {
	unsigned cudnn_version;
	cudnnStatus_t cudnnStatus;
	unsigned time_sec, time_usec, time_delta;
	cudnnHandle_t handle;
	CUstream stream;
	unsigned long long pid, tid;
	int cudaDeviceId;
	int reserved[15];
} cudnnDebug_t;

/* The message is a run of lines, each ended by a NUL, and then an empty one. */
typedef void (*cudnnCallback_t)(cudnnSeverity_t severity, void *data, const cudnnDebug_t *details,
				const char *message);

/* NOLINTBEGIN(clang-analyzer-optin.performance.Padding): the layouts are cuDNN's. */
typedef struct {
	cudnnConvolutionFwdAlgo_t algo;
	cudnnStatus_t status;
	float time;
	size_t memory;
	cudnnDeterminism_t determinism;
	cudnnMathType_t mathType;
	int reserved[3];
} cudnnConvolutionFwdAlgoPerf_t;

typedef struct {
	cudnnConvolutionBwdDataAlgo_t algo;
	cudnnStatus_t status;
	float time;
	size_t memory;
	cudnnDeterminism_t determinism;
	cudnnMathType_t mathType;
	int reserved[3];
} cudnnConvolutionBwdDataAlgoPerf_t;

typedef struct {
	cudnnConvolutionBwdFilterAlgo_t algo;
	cudnnStatus_t status;
	float time;
	size_t memory;
	cudnnDeterminism_t determinism;
	cudnnMathType_t mathType;
	int reserved[3];
} cudnnConvolutionBwdFilterAlgoPerf_t;
/* NOLINTEND(clang-analyzer-optin.performance.Padding) */

#pragma GCC visibility push(default)

size_t cudnnGetVersion(void);
const char *cudnnGetErrorString(cudnnStatus_t status);
void cudnnGetLastErrorString(char *message, size_t size);
cudnnStatus_t cudnnSetCallback(unsigned mask, void *data, cudnnCallback_t callback);
cudnnStatus_t cudnnGetCallback(unsigned *mask, void **data, cudnnCallback_t *callback);

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle);
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle);
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, CUstream stream);
cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, CUstream *stream);

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensor);
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor);
cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
					 cudnnDataType_t type, int n, int c, int h, int w);
cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
					   int n, int c, int h, int w, int n_stride, int c_stride,
					   int h_stride, int w_stride);
cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
					 int rank, const int *sizes, const int *strides);
cudnnStatus_t cudnnGetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t *type,
					 int *n, int *c, int *h, int *w, int *n_stride,
					 int *c_stride, int *h_stride, int *w_stride);
cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int room,
					 cudnnDataType_t *type, int *rank, int *sizes,
					 int *strides);
cudnnStatus_t cudnnGetTensorSizeInBytes(cudnnTensorDescriptor_t tensor, size_t *size);

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *filter);
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filter);
cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
					 cudnnTensorFormat_t format, int k, int c, int h, int w);
cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
					 cudnnTensorFormat_t format, int rank, const int *sizes);
cudnnStatus_t cudnnGetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t *type,
					 cudnnTensorFormat_t *format, int *k, int *c, int *h,
					 int *w);
cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filter, int room,
					 cudnnDataType_t *type, cudnnTensorFormat_t *format,
					 int *rank, int *sizes);
cudnnStatus_t cudnnGetFilterSizeInBytes(cudnnFilterDescriptor_t filter, size_t *size);

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *convolution);
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t convolution);
cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convolution, int pad_h,
					      int pad_w, int stride_h, int stride_w, int dilation_h,
					      int dilation_w, cudnnConvolutionMode_t mode,
					      cudnnDataType_t type);
cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convolution, int rank,
					      const int *pads, const int *strides,
					      const int *dilations, cudnnConvolutionMode_t mode,
					      cudnnDataType_t type);
cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convolution, int room,
					      int *rank, int *pads, int *strides, int *dilations,
					      cudnnConvolutionMode_t *mode, cudnnDataType_t *type);
cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convolution, int groups);
cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t convolution, int *groups);
cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convolution,
					  cudnnMathType_t math);
cudnnStatus_t cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t convolution,
					  cudnnMathType_t *math);
cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t convolution,
						    cudnnTensorDescriptor_t x_desc,
						    cudnnFilterDescriptor_t w_desc, int *n, int *c,
						    int *h, int *w);
cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t convolution,
						    cudnnTensorDescriptor_t x_desc,
						    cudnnFilterDescriptor_t w_desc, int rank,
						    int *sizes);

cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t *activation);
cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t activation);
cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
					   cudnnActivationMode_t mode, cudnnNanPropagation_t nans,
					   double coefficient);

cudnnStatus_t cudnnSetTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t y_desc, void *y,
			     const void *value);
cudnnStatus_t cudnnScaleTensor(cudnnHandle_t handle, cudnnTensorDescriptor_t y_desc, void *y,
			       const void *alpha);
cudnnStatus_t cudnnAddTensor(cudnnHandle_t handle, const void *alpha,
			     cudnnTensorDescriptor_t x_desc, const void *x, const void *beta,
			     cudnnTensorDescriptor_t y_desc, void *y);

cudnnStatus_t cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t handle, int *count);
cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y_desc,
	cudnnConvolutionFwdAlgo_t algorithm, size_t *size);
cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y_desc, int room,
	int *count, cudnnConvolutionFwdAlgoPerf_t *results);
cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y_desc, int room,
	int *count, cudnnConvolutionFwdAlgoPerf_t *results);
cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, const void *x,
	cudnnFilterDescriptor_t w_desc, const void *w, cudnnConvolutionDescriptor_t convolution,
	cudnnTensorDescriptor_t y_desc, void *y, int room, int *count,
	cudnnConvolutionFwdAlgoPerf_t *results, void *workspace, size_t workspace_size);
cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
				      cudnnTensorDescriptor_t x_desc, const void *x,
				      cudnnFilterDescriptor_t w_desc, const void *w,
				      cudnnConvolutionDescriptor_t convolution,
				      cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
				      size_t workspace_size, const void *beta,
				      cudnnTensorDescriptor_t y_desc, void *y);
cudnnStatus_t cudnnConvolutionBiasActivationForward(
	cudnnHandle_t handle, const void *alpha1, cudnnTensorDescriptor_t x_desc, const void *x,
	cudnnFilterDescriptor_t w_desc, const void *w, cudnnConvolutionDescriptor_t convolution,
	cudnnConvolutionFwdAlgo_t algorithm, void *workspace, size_t workspace_size,
	const void *alpha2, cudnnTensorDescriptor_t z_desc, const void *z,
	cudnnTensorDescriptor_t bias_desc, const void *bias, cudnnActivationDescriptor_t activation,
	cudnnTensorDescriptor_t y_desc, void *y);

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithmMaxCount(cudnnHandle_t handle, int *count);
cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
	cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t dx_desc,
	cudnnConvolutionBwdDataAlgo_t algorithm, size_t *size);
cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
	cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t dx_desc, int room,
	int *count, cudnnConvolutionBwdDataAlgoPerf_t *results);
cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(
	cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t dx_desc, int room,
	int *count, cudnnConvolutionBwdDataAlgoPerf_t *results);
cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
	cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, const void *w,
	cudnnTensorDescriptor_t dy_desc, const void *dy, cudnnConvolutionDescriptor_t convolution,
	cudnnTensorDescriptor_t dx_desc, void *dx, int room, int *count,
	cudnnConvolutionBwdDataAlgoPerf_t *results, void *workspace, size_t workspace_size);
cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
					   cudnnFilterDescriptor_t w_desc, const void *w,
					   cudnnTensorDescriptor_t dy_desc, const void *dy,
					   cudnnConvolutionDescriptor_t convolution,
					   cudnnConvolutionBwdDataAlgo_t algorithm, void *workspace,
					   size_t workspace_size, const void *beta,
					   cudnnTensorDescriptor_t dx_desc, void *dx);

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(cudnnHandle_t handle, int *count);
cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t dw_desc,
	cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *size);
cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t dw_desc, int room,
	int *count, cudnnConvolutionBwdFilterAlgoPerf_t *results);
cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
	cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t dw_desc, int room,
	int *count, cudnnConvolutionBwdFilterAlgoPerf_t *results);
cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
	cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, const void *x,
	cudnnTensorDescriptor_t dy_desc, const void *dy, cudnnConvolutionDescriptor_t convolution,
	cudnnFilterDescriptor_t dw_desc, void *dw, int room, int *count,
	cudnnConvolutionBwdFilterAlgoPerf_t *results, void *workspace, size_t workspace_size);
cudnnStatus_t cudnnConvolutionBackwardFilter(
	cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_desc, const void *x,
	cudnnTensorDescriptor_t dy_desc, const void *dy, cudnnConvolutionDescriptor_t convolution,
	cudnnConvolutionBwdFilterAlgo_t algorithm, void *workspace, size_t workspace_size,
	const void *beta, cudnnFilterDescriptor_t dw_desc, void *dw);

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
					   cudnnBackendDescriptor_t *descriptor);
cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor);
cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
				       cudnnBackendAttributeName_t name,
				       cudnnBackendAttributeType_t type, int64_t count,
				       const void *values);
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
				       cudnnBackendAttributeName_t name,
				       cudnnBackendAttributeType_t type, int64_t room,
				       int64_t *count, void *values);
cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor);
cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
				  cudnnBackendDescriptor_t pack);

#pragma GCC visibility pop

#endif
