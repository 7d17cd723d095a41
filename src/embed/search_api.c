#include "embed/search_api.h"

#include <errno.h>

#define PASS_NAMES(pass, output)                                                                   \
	{                                                                                          \
		.guess = "cudnnGetConvolution" pass "Algorithm_v7",                                \
		.find = "cudnnFindConvolution" pass "AlgorithmEx",                                 \
		.workspace_size = "cudnnGetConvolution" pass "WorkspaceSize",                      \
		.convolve = "cudnnConvolution" pass,                                               \
		.output_size = "cudnnGet" output "SizeInBytes",                                    \
		.describe_output = "cudnnGet" output "NdDescriptor",                               \
	}

static const struct pass_names {
	const char *guess, *find, *workspace_size, *convolve, *output_size, *describe_output;
} pass_names[] = {
	[PASS_FORWARD] = PASS_NAMES("Forward", "Tensor"),
	[PASS_BACKWARD_DATA] = PASS_NAMES("BackwardData", "Tensor"),
	[PASS_BACKWARD_FILTER] = PASS_NAMES("BackwardFilter", "Filter"),
};

int search_api_open(struct search_api *api, enum pass pass, void *cudnn, void *driver)
{
	const struct pass_names *names = &pass_names[pass];
	int rc = library_open_cudnn(&api->cudnn, cudnn);

	if (rc == 0)
		rc = library_open_driver(&api->driver, driver);
	if (rc < 0)
		return rc;
	api->guess = library_function(&api->cudnn, names->guess);
	api->find = library_function(&api->cudnn, names->find);
	api->workspace_size = library_function(&api->cudnn, names->workspace_size);
	api->convolve = library_function(&api->cudnn, names->convolve);
	api->output_size = library_function(&api->cudnn, names->output_size);
	api->describe_output = library_function(&api->cudnn, names->describe_output);
	api->get_math_type = library_function(&api->cudnn, "cudnnGetConvolutionMathType");
	api->set_math_type = library_function(&api->cudnn, "cudnnSetConvolutionMathType");
	api->get_stream = library_function(&api->cudnn, "cudnnGetStream");
	api->allocate = library_function(&api->driver, "cuMemAlloc_v2");
	api->free = library_function(&api->driver, "cuMemFree_v2");
	api->set_bytes = library_function(&api->driver, "cuMemsetD8Async");
	api->synchronize = library_function(&api->driver, "cuStreamSynchronize");
	api->is_capturing = library_function(&api->driver, "cuStreamIsCapturing");
	api->exchange_capture_mode =
		library_function(&api->driver, "cuThreadExchangeStreamCaptureMode");
	return api->cudnn.incomplete || api->driver.incomplete ? -ENOSYS : 0;
}

void search_api_close(struct search_api *api)
{
	library_close(&api->cudnn);
	library_close(&api->driver);
}
