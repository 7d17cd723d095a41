/* The functions of cuDNN (8 and 9) and of the driver that a search calls. */
#ifndef CULENS_EMBED_SEARCH_API_H
#define CULENS_EMBED_SEARCH_API_H

#include <stddef.h>
#include <stdint.h>

#include "embed/library.h"

enum pass {
	PASS_FORWARD,
	PASS_BACKWARD_DATA,
	PASS_BACKWARD_FILTER,
};

enum {
	DATA_DOUBLE = 1,
	MATH_ALLOW_CONVERSION = 2,
	MATH_FMA = 3,
	MAX_DIMENSIONS = 8,
	DRIVER_OUT_OF_MEMORY = 2,
	DRIVER_CAPTURE_IMPLICIT = 906,
	CAPTURE_MODE_RELAXED = 2,
};

/* cudnnConvolutionFwdAlgoPerf_t, and its two twins. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the layout is cuDNN's. */
struct performance {
	int algorithm, status;
	float time;
	size_t memory;
	int determinism, math_type, reserved[3];
};
_Static_assert(sizeof(struct performance) == 48, "cuDNN fills an array of these");

/* The three passes have one calling shape: inputs a and b, the convolution, and an output. */
struct search_api {
	struct library cudnn, driver;

	int (*guess)(void *handle, void *a_desc, void *b_desc, void *conv, void *out_desc, int room,
		     int *count, struct performance *ranking);
	int (*find)(void *handle, void *a_desc, const void *a, void *b_desc, const void *b,
		    void *conv, void *out_desc, void *out, int room, int *count,
		    struct performance *ranking, void *workspace, size_t workspace_size);
	int (*workspace_size)(void *handle, void *a_desc, void *b_desc, void *conv, void *out_desc,
			      int algorithm, size_t *size);
	int (*convolve)(void *handle, const void *alpha, void *a_desc, const void *a, void *b_desc,
			const void *b, void *conv, int algorithm, void *workspace,
			size_t workspace_size, const void *beta, void *out_desc, void *out);
	int (*output_size)(void *out_desc, size_t *size);
	/* cudnnGetFilterNdDescriptor has a format and a rank where this has a rank and sizes. */
	int (*describe_output)(void *out_desc, int room, int *type, int *, int *, int *);
	int (*get_math_type)(void *conv, int *math_type);
	int (*set_math_type)(void *conv, int math_type);
	int (*get_stream)(void *handle, void **stream);

	int (*allocate)(uint64_t *address, size_t size);
	int (*free)(uint64_t address);
	int (*set_bytes)(uint64_t address, unsigned char value, size_t size, void *stream);
	int (*synchronize)(void *stream);
	int (*is_capturing)(void *stream, int *status);
	int (*exchange_capture_mode)(int *mode);
};

/* `api` starts zeroed, and is to be closed whether or not this succeeds. */
int search_api_open(struct search_api *api, enum pass pass, void *cudnn, void *driver);
void search_api_close(struct search_api *api);

/* cuDNN 9 renumbered its statuses. The two sets do not overlap. */
static inline bool status_is_no_memory(int status)
{
	return status == 2 || status == 4003 || status == 4004;
}

static inline bool status_is_bad_parameter(int status)
{
	return status == 3 || status / 1000 == 2;
}

#endif
