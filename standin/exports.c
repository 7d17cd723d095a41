/* Every function of the driver exists. One that no other file defines is not supported. */
#include "standin/exports.h"

#include "api/generated/functions.h"

#define CUDA_ERROR_NOT_SUPPORTED 801

#define FALLBACK(row, name, shape)                                                                 \
	__attribute__((weak, visibility("default"))) int name(void)                                \
	{                                                                                          \
		return CUDA_ERROR_NOT_SUPPORTED;                                                   \
	}
API_DRIVER_FUNCTIONS(FALLBACK)

#define ADDRESS(row, name, shape) name,
int (*const exports[])(void) = {API_DRIVER_FUNCTIONS(ADDRESS)};
