/* Arrays, which take up exactly their elements' bytes and have no contents; and views of them. */
#include "standin/state.h"

#define MAX_EXTENT (128 * KIB)
#define MAX_LEVELS 18

/* 0 for a format that the stand-in does not know. */
static size_t element_size(const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
	static const unsigned char sizes[] = {
		[CU_AD_FORMAT_UNSIGNED_INT8] = 1,  [CU_AD_FORMAT_SIGNED_INT8] = 1,
		[CU_AD_FORMAT_UNSIGNED_INT16] = 2, [CU_AD_FORMAT_SIGNED_INT16] = 2,
		[CU_AD_FORMAT_UNSIGNED_INT32] = 4, [CU_AD_FORMAT_SIGNED_INT32] = 4,
		[CU_AD_FORMAT_HALF] = 2,	   [CU_AD_FORMAT_FLOAT] = 4,
	};

	if ((size_t)shape->Format >= ARRAY_SIZE(sizes) || shape->NumChannels == 3 ||
	    shape->NumChannels > 4)
		return 0;
	return sizes[shape->Format] * shape->NumChannels;
}

static size_t count_elements(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
	bool has_layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
	size_t count = 0;

	for (unsigned level = 0; level < LEAST(MOST(levels, 1), MAX_LEVELS); level++) {
		size_t width = shape->Width >> level, height = shape->Height >> level;
		size_t depth = has_layers ? shape->Depth : shape->Depth >> level;

		if (!width && !height && (has_layers || !depth))
			break;
		count += MOST(width, 1) * MOST(height, 1) * MOST(depth, 1);
	}
	return count;
}

static CUresult create_array(struct object **out, enum kind kind,
			     const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
	struct object *context = context_current();

	RETURN_IF_FAILED(check_context());
	if (!shape || !shape->Width || !element_size(shape) || shape->Width > MAX_EXTENT ||
	    MOST(shape->Height, shape->Depth) > MAX_EXTENT)
		return CUDA_ERROR_INVALID_VALUE;
	RETURN_IF_FAILED(check_no_capture());
	return object_make_sized(out, kind, context, context->device,
				 count_elements(shape, levels) * element_size(shape));
}

static CUresult destroy_array(struct object *array, enum kind kind)
{
	RETURN_IF_FAILED(check_context());
	return object_destroy(array, kind);
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
	if (!shape)
		return CUDA_ERROR_INVALID_VALUE;
	return cuArray3DCreate_v2(array,
				  &(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0,
							     shape->Format, shape->NumChannels, 0});
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
	return create_array(array, ARRAY, shape, 1);
}

CUresult cuArrayDestroy(CUarray array)
{
	return destroy_array(array, ARRAY);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape,
				unsigned levels)
{
	return create_array(array, MIPMAPPED_ARRAY, shape, levels);
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray array)
{
	return destroy_array(array, MIPMAPPED_ARRAY);
}

static CUresult create_view(unsigned long long *out, enum kind kind,
			    const CUDA_RESOURCE_DESC *resource)
{
	struct object *view;

	RETURN_IF_FAILED(check_context());
	if (!out || !resource || (kind == SURFACE && resource->resType != CU_RESOURCE_TYPE_ARRAY))
		return CUDA_ERROR_INVALID_VALUE;
	if (resource->resType == CU_RESOURCE_TYPE_ARRAY &&
	    !object_is(resource->res.array.hArray, ARRAY))
		return CUDA_ERROR_INVALID_HANDLE;
	RETURN_IF_FAILED(object_make(&view, kind, context_current()));
	*out = (uintptr_t)view;
	return CUDA_SUCCESS;
}

static CUresult destroy_view(unsigned long long view, enum kind kind)
{
	RETURN_IF_FAILED(check_context());
	return object_destroy((struct object *)view, kind) ? CUDA_ERROR_INVALID_VALUE
							   : CUDA_SUCCESS;
}

CUresult cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
			   const CUDA_TEXTURE_DESC *sampling, const void *view)
{
	(void)view;
	return sampling ? create_view(texture, TEXTURE, resource) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuTexObjectDestroy(CUtexObject texture)
{
	return destroy_view(texture, TEXTURE);
}

CUresult cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource)
{
	return create_view(surface, SURFACE, resource);
}

CUresult cuSurfObjectDestroy(CUsurfObject surface)
{
	return destroy_view(surface, SURFACE);
}
