/* The legacy API's descriptors. None needs a driver. */
#include <stdlib.h>
#include <string.h>

#include "standin/cudnn/state.h"

#define TYPE ARGUMENT("dataType", "cudnnDataType_t", "%d")
#define FORMAT ARGUMENT("format", "cudnnTensorFormat_t", "%d")

cudnnStatus_t descriptor_create(void *out, size_t size)
{
	void *made;

	REJECT_IF(!out);
	made = calloc(1, size);
	FAIL_IF(!made, CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED);
	memcpy(out, &made, sizeof(made));
	return CUDNN_STATUS_SUCCESS;
}

#define CREATE_AND_DESTROY(Kind)                                                                   \
	cudnnStatus_t cudnnCreate##Kind##Descriptor(cudnn##Kind##Descriptor_t *descriptor)         \
	{                                                                                          \
		ENTER_PLAIN(NULL);                                                                 \
		return descriptor_create(descriptor, sizeof(**descriptor));                        \
	}                                                                                          \
                                                                                                   \
	cudnnStatus_t cudnnDestroy##Kind##Descriptor(cudnn##Kind##Descriptor_t descriptor)         \
	{                                                                                          \
		ENTER_PLAIN(NULL);                                                                 \
		free(descriptor);                                                                  \
		return CUDNN_STATUS_SUCCESS;                                                       \
	}

CREATE_AND_DESTROY(Tensor)
CREATE_AND_DESTROY(Filter)
CREATE_AND_DESTROY(Convolution)
CREATE_AND_DESTROY(Activation)

size_t tensor_bytes(const struct cudnn_tensor *tensor)
{
	size_t last = 0;

	for (int i = 0; i < tensor->rank; i++)
		last += (tensor->sizes[i] - 1) * tensor->strides[i];
	return tensor->rank ? (last + 1) * element_size(tensor->type) : 0;
}

static void pack(cudnnTensorFormat_t format, int rank, const int *sizes, int *strides)
{
	bool channels_last = format == CUDNN_TENSOR_NHWC;
	unsigned stride = channels_last ? sizes[1] : 1;

	for (int i = rank - 1; i >= 0; i--) {
		if (channels_last && i == 1) {
			strides[i] = 1;
		} else {
			strides[i] = (int)stride;
			stride *= sizes[i];
		}
	}
}

static cudnnStatus_t tensor_set(struct cudnn_tensor *tensor, cudnnDataType_t type, int rank,
				const int *sizes, const int *strides)
{
	REJECT_IF(!tensor || !sizes || !strides || rank < 1);
	FAIL_IF(rank > CUDNN_DIM_MAX || type > CUDNN_DATA_HALF, CUDNN_STATUS_NOT_SUPPORTED);
	for (int i = 0; i < rank; i++)
		REJECT_IF(sizes[i] <= 0 || strides[i] <= 0);
	*tensor = (struct cudnn_tensor){.type = type, .rank = rank};
	for (int i = 0; i < rank; i++) {
		tensor->sizes[i] = sizes[i];
		tensor->strides[i] = strides[i];
	}
	return CUDNN_STATUS_SUCCESS;
}

static void give_array(int *out, const int64_t *values, int count)
{
	for (int i = 0; i < count; i++)
		out[i] = (int)values[i];
}

static cudnnStatus_t give_four(const int64_t *values, int *a, int *b, int *c, int *d)
{
	REJECT_IF(!a || !b || !c || !d);
	*a = (int)values[0];
	*b = (int)values[1];
	*c = (int)values[2];
	*d = (int)values[3];
	return CUDNN_STATUS_SUCCESS;
}

/* Like cuDNN's, it logs the call that it makes as well. */
cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
					 cudnnDataType_t type, int n, int c, int h, int w)
{
	int strides[4];

	ENTER(NULL, FORMAT TYPE INT("n") INT("c") INT("h") INT("w"), format, type, n, c, h, w);
	REJECT_IF(!tensor || format > CUDNN_TENSOR_NHWC);
	REJECT_IF((n <= 0) || (c <= 0) || (h <= 0) || (w <= 0));
	pack(format, 4, (int[]){n, c, h, w}, strides);
	return cudnnSetTensor4dDescriptorEx(tensor, type, n, c, h, w, strides[0], strides[1],
					    strides[2], strides[3]);
}

cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
					   int n, int c, int h, int w, int n_stride, int c_stride,
					   int h_stride, int w_stride)
{
	ENTER(NULL,
	      TYPE INT("n") INT("c") INT("h") INT("w") INT("nStride") INT("cStride") INT("hStride")
		      INT("wStride"),
	      type, n, c, h, w, n_stride, c_stride, h_stride, w_stride);
	return tensor_set(tensor, type, 4, (int[]){n, c, h, w},
			  (int[]){n_stride, c_stride, h_stride, w_stride});
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
					 int rank, const int *sizes, const int *strides)
{
	ENTER(NULL, TYPE INT("nbDims"), type, rank);
	return tensor_set(tensor, type, rank, sizes, strides);
}

cudnnStatus_t cudnnGetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t *type,
					 int *n, int *c, int *h, int *w, int *n_stride,
					 int *c_stride, int *h_stride, int *w_stride)
{
	ENTER_PLAIN(NULL);
	REJECT_IF(!tensor || !type || tensor->rank > 4);
	*type = tensor->type;
	RETURN_IF_FAILED(give_four(tensor->sizes, n, c, h, w));
	return give_four(tensor->strides, n_stride, c_stride, h_stride, w_stride);
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int room,
					 cudnnDataType_t *type, int *rank, int *sizes, int *strides)
{
	ENTER(NULL, INT("nbDimsRequested"), room);
	REJECT_IF(!tensor || !type || !rank || !sizes || !strides);
	*type = tensor->type;
	*rank = tensor->rank;
	give_array(sizes, tensor->sizes, LEAST(room, *rank));
	give_array(strides, tensor->strides, LEAST(room, *rank));
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetTensorSizeInBytes(cudnnTensorDescriptor_t tensor, size_t *size)
{
	ENTER_PLAIN(NULL);
	REJECT_IF(!tensor || !size);
	*size = tensor_bytes(tensor);
	return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t filter_set(struct cudnn_filter *filter, cudnnDataType_t type,
				cudnnTensorFormat_t format, int rank, const int *filterDimA)
{
	int strides[CUDNN_DIM_MAX];

	REJECT_IF(!filter || !filterDimA || format > CUDNN_TENSOR_NHWC || rank < 3);
	FAIL_IF(rank > CUDNN_DIM_MAX, CUDNN_STATUS_NOT_SUPPORTED);
	for (int i = 0; i < rank; i++)
		REJECT_IF(filterDimA[i] <= 0);
	pack(format, rank, filterDimA, strides);
	RETURN_IF_FAILED(tensor_set(&filter->shape, type, rank, filterDimA, strides));
	filter->format = format;
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
					 cudnnTensorFormat_t format, int k, int c, int h, int w)
{
	ENTER(NULL, TYPE FORMAT INT("k") INT("c") INT("h") INT("w"), type, format, k, c, h, w);
	return filter_set(filter, type, format, 4, (int[]){k, c, h, w});
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
					 cudnnTensorFormat_t format, int rank, const int *sizes)
{
	ENTER(NULL, TYPE FORMAT INT("nbDims"), type, format, rank);
	return filter_set(filter, type, format, rank, sizes);
}

cudnnStatus_t cudnnGetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t *type,
					 cudnnTensorFormat_t *format, int *k, int *c, int *h,
					 int *w)
{
	ENTER_PLAIN(NULL);
	REJECT_IF(!filter || !type || !format || filter->shape.rank > 4);
	*type = filter->shape.type;
	*format = filter->format;
	return give_four(filter->shape.sizes, k, c, h, w);
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filter, int room,
					 cudnnDataType_t *type, cudnnTensorFormat_t *format,
					 int *rank, int *sizes)
{
	ENTER(NULL, INT("nbDimsRequested"), room);
	REJECT_IF(!filter || !type || !format || !rank || !sizes);
	*type = filter->shape.type;
	*format = filter->format;
	*rank = filter->shape.rank;
	give_array(sizes, filter->shape.sizes, LEAST(room, *rank));
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetFilterSizeInBytes(cudnnFilterDescriptor_t filter, size_t *size)
{
	ENTER_PLAIN(NULL);
	REJECT_IF(!filter || !size);
	*size = tensor_bytes(&filter->shape);
	return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t convolution_set(struct cudnn_convolution *convolution, int rank,
				     const int *padA, const int *strides, const int *dilations,
				     cudnnConvolutionMode_t mode, cudnnDataType_t type)
{
	REJECT_IF(!convolution || !padA || !strides || !dilations || rank < 1);
	REJECT_IF(mode > CUDNN_CROSS_CORRELATION);
	FAIL_IF(rank > CUDNN_DIM_MAX - 2, CUDNN_STATUS_NOT_SUPPORTED);
	for (int i = 0; i < rank; i++) {
		REJECT_IF(padA[i] < 0);
		REJECT_IF(strides[i] <= 0 || dilations[i] <= 0);
	}
	for (int i = 0; i < rank; i++) {
		convolution->pads[i] = padA[i];
		convolution->strides[i] = strides[i];
		convolution->dilations[i] = dilations[i];
	}
	convolution->rank = rank;
	convolution->groups = MOST(convolution->groups, 1);
	convolution->mode = mode;
	convolution->type = type;
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convolution, int pad_h,
					      int pad_w, int stride_h, int stride_w, int dilation_h,
					      int dilation_w, cudnnConvolutionMode_t mode,
					      cudnnDataType_t type)
{
	ENTER(NULL,
	      INT("pad_h") INT("pad_w") INT("u") INT("v") INT("dilation_h") INT("dilation_w") TYPE,
	      pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w, type);
	return convolution_set(convolution, 2, (int[]){pad_h, pad_w}, (int[]){stride_h, stride_w},
			       (int[]){dilation_h, dilation_w}, mode, type);
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convolution, int rank,
					      const int *pads, const int *strides,
					      const int *dilations, cudnnConvolutionMode_t mode,
					      cudnnDataType_t type)
{
	ENTER(NULL, INT("arrayLength") TYPE, rank, type);
	return convolution_set(convolution, rank, pads, strides, dilations, mode, type);
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convolution, int room,
					      int *rank, int *pads, int *strides, int *dilations,
					      cudnnConvolutionMode_t *mode, cudnnDataType_t *type)
{
	ENTER(NULL, INT("arrayLengthRequested"), room);
	REJECT_IF(!convolution || !rank || !pads || !strides || !dilations || !mode || !type);
	*rank = convolution->rank;
	*mode = convolution->mode;
	*type = convolution->type;
	give_array(pads, convolution->pads, LEAST(room, *rank));
	give_array(strides, convolution->strides, LEAST(room, *rank));
	give_array(dilations, convolution->dilations, LEAST(room, *rank));
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convolution, int groups)
{
	ENTER(NULL, INT("groupCount"), groups);
	REJECT_IF(!convolution || groups <= 0);
	convolution->groups = groups;
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t convolution, int *groups)
{
	ENTER_PLAIN(NULL);
	REJECT_IF(!convolution || !groups);
	*groups = MOST(convolution->groups, 1);
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convolution,
					  cudnnMathType_t math)
{
	ENTER(NULL, ARGUMENT("mathType", "cudnnMathType_t", "%d"), math);
	REJECT_IF(!convolution || math > CUDNN_FMA_MATH);
	convolution->math = math;
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t convolution,
					  cudnnMathType_t *math)
{
	ENTER_PLAIN(NULL);
	REJECT_IF(!convolution || !math);
	*math = convolution->math;
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t convolution_output(const struct cudnn_convolution *convolution,
				 const struct cudnn_tensor *x, const struct cudnn_tensor *w,
				 int *sizes)
{
	REJECT_IF(!convolution->rank || x->rank != convolution->rank + 2 || w->rank != x->rank);
	REJECT_IF(x->sizes[1] != w->sizes[1] * convolution->groups);
	REJECT_IF(w->sizes[0] % convolution->groups);
	sizes[0] = (int)x->sizes[0];
	sizes[1] = (int)w->sizes[0];
	for (int i = 0; i < convolution->rank; i++) {
		int64_t padded = x->sizes[i + 2] + 2 * convolution->pads[i];
		int64_t reach = (w->sizes[i + 2] - 1) * convolution->dilations[i] + 1;

		REJECT_IF(padded < reach);
		sizes[i + 2] = (int)((padded - reach) / convolution->strides[i] + 1);
	}
	return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t convolution,
						    cudnnTensorDescriptor_t x_desc,
						    cudnnFilterDescriptor_t w_desc, int *n, int *c,
						    int *h, int *w)
{
	int sizes[CUDNN_DIM_MAX] = {0};

	ENTER_PLAIN(NULL);
	REJECT_IF(!convolution || !x_desc || !w_desc || x_desc->rank != 4);
	RETURN_IF_FAILED(convolution_output(convolution, x_desc, &w_desc->shape, sizes));
	return give_four((int64_t[]){sizes[0], sizes[1], sizes[2], sizes[3]}, n, c, h, w);
}

cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t convolution,
						    cudnnTensorDescriptor_t x_desc,
						    cudnnFilterDescriptor_t w_desc, int rank,
						    int *sizes)
{
	ENTER(NULL, INT("nbDims"), rank);
	REJECT_IF(!convolution || !x_desc || !w_desc || !sizes || x_desc->rank != rank);
	return convolution_output(convolution, x_desc, &w_desc->shape, sizes);
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
					   cudnnActivationMode_t mode, cudnnNanPropagation_t nans,
					   double coefficient)
{
	ENTER(NULL, INT("mode") INT("reluNanOpt") ARGUMENT("coef", "double", "%f"), mode, nans,
	      coefficient);
	REJECT_IF(!activation);
	activation->mode = mode;
	return CUDNN_STATUS_SUCCESS;
}
