/* Functions and errors by name. */
#include "api/tables.h"
#include "standin/exports.h"
#include "standin/state.h"

enum lookup_status {
	FOUND,
	SYMBOL_NOT_FOUND,
	VERSION_NOT_SUFFICIENT,
};

/* A per-thread variant is as old as the plain one, whatever version its type is named after. */
static int per_thread_twin(int row)
{
	const char *name = api_function_name(&api_builtin, row);

	for (uint32_t other = row; other < api_builtin.function_count; other++) {
		const char *candidate = api_function_name(&api_builtin, other);

		if (strncmp(candidate, name, strlen(name)) != 0)
			break;
		if (!strncmp(candidate + strlen(name), "_pt", 3))
			return (int)other;
	}
	return row;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pointer, int version, uint64_t flags,
			     int *status)
{
	enum lookup_status found = SYMBOL_NOT_FOUND;
	int best = -1;

	if (!symbol || !pointer)
		return CUDA_ERROR_INVALID_VALUE;
	for (uint32_t row = 0; row < api_builtin.function_count; row++) {
		const struct api_function *function = &api_builtin.functions[row];

		if (function->library || function->flags & API_PER_THREAD ||
		    strcmp(api_text(&api_builtin, function->base_name), symbol) != 0)
			continue;
		found = VERSION_NOT_SUFFICIENT;
		if ((int)function->since <= version &&
		    (best < 0 || function->since > api_builtin.functions[best].since))
			best = (int)row;
	}
	if (best >= 0 && flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
		best = per_thread_twin(best);
	*pointer = best < 0 ? NULL : (void *)exports[best];
	if (status)
		*status = (int)(best < 0 ? found : FOUND);
	return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **pointer, int version, uint64_t flags)
{
	RETURN_IF_FAILED(cuGetProcAddress_v2(symbol, pointer, version, flags, NULL));
	return *pointer ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetExportTable(const void **table, const void *id)
{
	static const size_t empty_table[] = {sizeof(size_t)};

	if (!table || !id)
		return CUDA_ERROR_INVALID_VALUE;
	*table = empty_table;
	return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
	const struct api_type *results = &api_builtin.types[api_builtin.libraries[0].result_type];

	if (!name)
		return CUDA_ERROR_INVALID_VALUE;
	*name = NULL;
	for (uint32_t row = results->first; row < results->first + results->count; row++)
		if (api_builtin.constants[row].value == error)
			*name = api_text(&api_builtin, api_builtin.constants[row].name);
	return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
