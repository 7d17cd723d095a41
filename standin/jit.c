/* The other ways to load PTX. A linker only checks what it is given, and links nothing. */
#include <stdio.h>
#include <stdlib.h>

#include "standin/state.h"

/* The caller frees it. */
static char *read_text(const char *path)
{
	FILE *file = path ? fopen(path, "re") : NULL;
	char *text = NULL;
	size_t room = 0;

	if (file && getdelim(&text, &room, '\0', file) < 0 && text)
		*text = '\0';
	if (file)
		fclose(file);
	return text;
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
	char *text = read_text(path);
	CUresult result = text ? cuModuleLoadData(module, text) : CUDA_ERROR_FILE_NOT_FOUND;

	free(text);
	return result;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, int *options,
			    void **values)
{
	return count && !(options && values) ? CUDA_ERROR_INVALID_VALUE
					     : cuModuleLoadData(module, image);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, int *jit_options,
			       void **jit_values, unsigned jit_count, int *options, void **values,
			       unsigned count)
{
	char *text = read_text(path);
	CUresult result = text ? cuLibraryLoadData(library, text, jit_options, jit_values,
						   jit_count, options, values, count)
			       : CUDA_ERROR_FILE_NOT_FOUND;

	free(text);
	return result;
}

CUresult cuLinkCreate_v2(unsigned count, int *options, void **values, CUlinkState *state)
{
	RETURN_IF_FAILED(check_context());
	return count && !(options && values) ? CUDA_ERROR_INVALID_VALUE
					     : object_make(state, LINK, NULL);
}

CUresult cuLinkAddData_v2(CUlinkState state, int type, void *data, size_t size, const char *name,
			  unsigned count, int *options, void **values)
{
	CUmodule module;

	(void)name;
	if (!object_is(state, LINK))
		return CUDA_ERROR_INVALID_HANDLE;
	if (type != CU_JIT_INPUT_PTX || !size)
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(cuModuleLoadDataEx(&module, data, count, options, values));
	return cuModuleUnload(module);
}

CUresult cuLinkDestroy(CUlinkState state)
{
	return object_destroy(state, LINK);
}
