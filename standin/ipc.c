/* Memory of another process. The importer gets addresses of its own, and not the contents. */
#include <string.h>
#include <unistd.h>

#include "standin/memory.h"

struct exported {
	uint64_t exporter, serial, size;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr pointer)
{
	struct block block;

	RETURN_IF_FAILED(check_context());
	block = memory_block_around(pointer);
	if (!handle || block.type != DEVICE_BLOCK)
		return CUDA_ERROR_INVALID_VALUE;
	memset(handle, 0, sizeof(*handle));
	memcpy(handle, &(struct exported){getpid(), block.serial, block.size},
	       sizeof(struct exported));
	return CUDA_SUCCESS;
}

/* As in the driver, a context that opens a handle again gets the same address, and a count. */
static CUresult open_export(CUdeviceptr *out, const struct exported *offer)
{
	struct object *import = NULL, *context = context_current();
	struct block wanted = {.type = IMPORTED_BLOCK, .size = offer->size, .owner = context};

	while ((import = object_next(import, IMPORT, context))) {
		if (import->import.exporter == offer->exporter &&
		    import->import.serial == offer->serial) {
			import->import.opens++;
			*out = import->import.start;
			return CUDA_SUCCESS;
		}
	}
	RETURN_IF_FAILED(object_make(&import, IMPORT, context));
	if (memory_allocate(out, wanted)) {
		object_destroy(import, IMPORT);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	import->import.start = *out;
	import->import.exporter = offer->exporter;
	import->import.serial = offer->serial;
	import->import.opens = 1;
	return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *pointer, CUipcMemHandle handle, unsigned flags)
{
	struct exported offer;

	RETURN_IF_FAILED(check_context());
	memcpy(&offer, &handle, sizeof(offer));
	if (!pointer || !offer.size || flags > CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
		return CUDA_ERROR_INVALID_VALUE;
	if (offer.exporter == (uint64_t)getpid())
		return CUDA_ERROR_INVALID_CONTEXT;
	return WITH_LOCK(&lock, open_export(pointer, &offer));
}

static CUresult close_import(CUdeviceptr start)
{
	for (struct object *import = NULL; (import = object_next(import, IMPORT, NULL));) {
		if (import->import.start != start)
			continue;
		if (--import->import.opens)
			return CUDA_SUCCESS;
		object_destroy(import, IMPORT);
		return memory_release(start, IMPORTED_BLOCK);
	}
	return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr pointer)
{
	RETURN_IF_FAILED(check_context());
	return WITH_LOCK(&lock, close_import(pointer));
}
