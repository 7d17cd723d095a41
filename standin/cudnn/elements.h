/* Elements of each data type as doubles, for the stand-in and for the programs that check it. */
#ifndef CULENS_STANDIN_CUDNN_ELEMENTS_H
#define CULENS_STANDIN_CUDNN_ELEMENTS_H

#include "standin/cudnn/cudnn_api.h"

#define HALF_SIGN 0x8000
#define HALF_INFINITY 0x7c00
#define HALF_NAN 0x7e00
/* A float has 13 more bits of fraction than a half, and its exponent's bias is 112 more. */
#define HALF_SHIFT 13
#define HALF_SCALE 0x1p112F

union float_bits {
	float value;
	uint32_t bits;
};

static inline float half_to_float(uint16_t half)
{
	union float_bits wide = {.bits = (uint32_t)(half & ~HALF_SIGN) << HALF_SHIFT};

	if ((half & HALF_INFINITY) == HALF_INFINITY)
		wide.bits |= 0x7f800000;
	else
		wide.value *= HALF_SCALE;
	return half & HALF_SIGN ? -wide.value : wide.value;
}

/* Rounds to the nearest, and a tie to the even one. */
static inline uint16_t half_from_float(float value)
{
	union float_bits wide = {__builtin_fabsf(value) / HALF_SCALE};
	uint32_t half = (wide.bits + 0xfff + (wide.bits >> HALF_SHIFT & 1)) >> HALF_SHIFT;

	if (__builtin_isnan(value))
		return HALF_NAN;
	return (half < HALF_INFINITY ? half : HALF_INFINITY) | (value < 0 ? HALF_SIGN : 0);
}

static inline size_t element_size(cudnnDataType_t type)
{
	return type == CUDNN_DATA_DOUBLE ? 8 : type == CUDNN_DATA_HALF ? 2 : 4;
}

static inline double element_get(cudnnDataType_t type, const void *array, size_t index)
{
	if (type == CUDNN_DATA_DOUBLE)
		return ((const double *)array)[index];
	if (type == CUDNN_DATA_HALF)
		return half_to_float(((const uint16_t *)array)[index]);
	return ((const float *)array)[index];
}

static inline void element_set(cudnnDataType_t type, void *array, size_t index, double value)
{
	if (type == CUDNN_DATA_DOUBLE)
		((double *)array)[index] = value;
	else if (type == CUDNN_DATA_HALF)
		((uint16_t *)array)[index] = half_from_float((float)value);
	else
		((float *)array)[index] = (float)value;
}

/* The type of alpha and beta for tensors of that type. */
static inline cudnnDataType_t scalar_type(cudnnDataType_t type)
{
	return type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT;
}

#endif
