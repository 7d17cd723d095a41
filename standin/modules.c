/* Modules and libraries, from PTX: each .entry with its parameters. */
#include <stdlib.h>
#include <string.h>

#include "standin/state.h"

#define PARAM_LIMIT 32764
#define PARAM_LIMIT_BEFORE_PTX_8_1 4352
#define SHARED_WITHOUT_OPT_IN (48 * KIB)
#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define SPACE " \t\r\n"

static size_t number_after(const char *from, const char *end, const char *marker, size_t otherwise)
{
	const char *found = memmem(from, end - from, marker, strlen(marker));

	return found ? strtoul(found + strlen(marker), NULL, 10) : otherwise;
}

/* As in ".param .align 8 .b8 name[24]" or ".param .u64 name". */
static struct param read_param(const char *from, const char *end, size_t offset)
{
	static const char *const types[] = {" .b", " .u", " .s", " .f"};
	size_t size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(types) && !size; i++)
		size = number_after(from, end, types[i], 0) / 8;
	offset = ROUND_UP(offset, MOST(number_after(from, end, ".align", size), 1));
	return (struct param){offset, size * number_after(from, end, "[", 1)};
}

/* Nothing is compiled, so a kernel has as many registers as it may have. */
static struct traits read_traits(const char *from, const char *end)
{
	const char *array = memmem(from, end - from, ".shared", strlen(".shared"));
	unsigned static_shared = array ? number_after(array, end, "[", 0) : 0;

	return (struct traits){
		.registers = number_after(from, end, ".maxnreg", 16),
		.bound = number_after(from, end, ".maxntid", UINT32_MAX),
		.static_shared = static_shared,
		.dynamic_shared = SHARED_WITHOUT_OPT_IN - static_shared,
		.cluster = number_after(from, end, ".reqnctapercluster", 0),
	};
}

/* Returns the size of the parameters, or SIZE_MAX. */
static size_t read_entry(struct object *code, const char *entry)
{
	const char *list = strchr(entry, '('), *end = list ? strchr(list, ')') : NULL;
	const char *next = strstr(entry, ".entry"), *store = strstr(entry, "st.global");
	struct param *params;
	size_t size = 0;

	if (!end)
		return SIZE_MAX;
	entry += strspn(entry, SPACE);
	code->code.name = code->memory[0] = strndup(entry, strcspn(entry, "(" SPACE));
	code->code.params = code->memory[1] = params =
		calloc((end - list) / strlen(".param") + 1, sizeof(*params));
	code->code.stores = store && (!next || store < next);
	code->code.traits = read_traits(end, next ? next : end + strlen(end));
	if (!code->code.name || !params)
		return SIZE_MAX;
	while ((list = memmem(list, end - list, ".param", strlen(".param")))) {
		const char *stop = list + strcspn(list, ",)");
		struct param param = read_param(list, stop, size);

		params[code->code.param_count++] = param;
		size = param.offset + param.size;
		list = stop;
	}
	return size;
}

/* No GPU is here, so no fatbin has an image for it. */
static CUresult load_fatbin(struct object **out, enum kind kind)
{
	if (kind == MODULE)
		return CUDA_ERROR_NO_BINARY_FOR_GPU;
	RETURN_IF_FAILED(object_make(out, kind, NULL));
	(*out)->library.refusal = CUDA_ERROR_NO_BINARY_FOR_GPU;
	return CUDA_SUCCESS;
}

static CUresult load(struct object **out, const char *image, enum kind kind, enum kind code_kind)
{
	const char *version = image ? strstr(image, ".version") : NULL;
	struct object *container;
	size_t limit;

	if (!out || !image)
		return CUDA_ERROR_INVALID_VALUE;
	if (!strncmp(image, FATBIN_MAGIC, strlen(FATBIN_MAGIC)))
		return load_fatbin(out, kind);
	if (!version)
		return refuse(CUDA_ERROR_INVALID_IMAGE, "The stand-in driver loads only PTX");
	limit = strtod(version + strlen(".version"), NULL) < 8.05 ? PARAM_LIMIT_BEFORE_PTX_8_1
								  : PARAM_LIMIT;
	RETURN_IF_FAILED(object_make(&container, kind, kind == MODULE ? context_current() : NULL));
	while ((image = strstr(image, ".entry"))) {
		struct object *code = object_create(code_kind, container);

		image += strlen(".entry");
		if (code && read_entry(code, image) <= limit)
			continue;
		refuse(CUDA_ERROR_INVALID_PTX, "JIT compilation failed");
		if (kind == MODULE) {
			object_destroy(container, kind);
			return CUDA_ERROR_INVALID_PTX;
		}
		/* As with the driver, a library's load succeeds, and to look into it fails. */
		container->library.refusal = CUDA_ERROR_INVALID_PTX;
	}
	*out = container;
	return CUDA_SUCCESS;
}

static CUresult find(struct object **out, struct object *container, const char *name,
		     enum kind kind, enum kind code_kind)
{
	RETURN_IF_FAILED(check_initialised());
	if (!object_is(container, kind))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!out || !name)
		return CUDA_ERROR_INVALID_VALUE;
	if (container->library.refusal)
		return refuse(container->library.refusal, "Kernel (%s) did not compile", name);
	for (struct object *code = NULL; (code = object_next(code, code_kind, container));) {
		if (!strcmp(code->code.name, name)) {
			*out = code;
			return CUDA_SUCCESS;
		}
	}
	return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
	RETURN_IF_FAILED(check_context());
	return load(module, image, MODULE, FUNCTION);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, int *jit_options,
			   void **jit_values, unsigned jit_count, int *options, void **values,
			   unsigned count)
{
	RETURN_IF_FAILED(check_initialised());
	if ((jit_count && !(jit_options && jit_values)) || (count && !(options && values)))
		return CUDA_ERROR_INVALID_VALUE;
	return load(library, image, LIBRARY, KERNEL);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
	return find(function, module, name, MODULE, FUNCTION);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
	return find(kernel, library, name, LIBRARY, KERNEL);
}

CUresult cuModuleUnload(CUmodule module)
{
	RETURN_IF_FAILED(check_context());
	return object_destroy(module, MODULE);
}

CUresult cuLibraryUnload(CUlibrary library)
{
	RETURN_IF_FAILED(check_initialised());
	return object_destroy(library, LIBRARY);
}

CUresult check_code(const struct object *code, enum kind kind, const void *out)
{
	RETURN_IF_FAILED(check_initialised());
	/* The driver tells a handle's type by what it points to, so a wild one crashes it. */
	if (code)
		(void)*(const volatile char *)code;
	if (!object_is(code, kind))
		return refuse(CUDA_ERROR_INVALID_HANDLE, "The handle is not a %s",
			      kind == KERNEL ? "CUkernel" : "CUfunction");
	return out ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_name(const char **name, const struct object *code, enum kind kind)
{
	RETURN_IF_FAILED(check_code(code, kind, name));
	*name = code->code.name;
	return CUDA_SUCCESS;
}

static CUresult get_param(const struct object *code, enum kind kind, size_t index, size_t *offset,
			  size_t *size)
{
	RETURN_IF_FAILED(check_code(code, kind, offset));
	if (index >= code->code.param_count)
		return refuse(CUDA_ERROR_INVALID_VALUE, "There is no parameter %zu", index);
	*offset = code->code.params[index].offset;
	if (size)
		*size = code->code.params[index].size;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
	return get_name(name, function, FUNCTION);
}

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
	return get_name(name, kernel, KERNEL);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
	return get_param(function, FUNCTION, index, offset, size);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
	return get_param(kernel, KERNEL, index, offset, size);
}
