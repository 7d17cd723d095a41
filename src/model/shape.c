#include "model/shape.h"

#include <string.h>

#include "base/macros.h"
#include "base/prefix.h"

/* By what follows CUDNN_DATA_, CUDA_ or CUBLAS_COMPUTE_. */
static const struct {
	const char *constants[3];
	struct element element;
} elements[] = {
	{{"FLOAT", "R_32F", "32F"}, {"float", 32, ARITHMETIC_REAL}},
	{{"HALF", "R_16F", "16F"}, {"half", 16, ARITHMETIC_REAL}},
	{{"BFLOAT16", "R_16BF"}, {"bfloat16", 16, ARITHMETIC_BRAIN}},
	{{"DOUBLE", "R_64F", "64F"}, {"double", 64, ARITHMETIC_REAL}},
	{{"COMPLEX_FP32", "C_32F"}, {"complex64", 64, ARITHMETIC_COMPLEX}},
	{{"COMPLEX_FP64", "C_64F"}, {"complex128", 128, ARITHMETIC_COMPLEX}},
	{{"C_16F"}, {"complex32", 32, ARITHMETIC_COMPLEX}},
	{{"INT8", "R_8I"}, {"int8", 8, ARITHMETIC_SIGNED}},
	{{"INT32", "R_32I", "32I"}, {"int32", 32, ARITHMETIC_SIGNED}},
	{{"INT64", "R_64I"}, {"int64", 64, ARITHMETIC_SIGNED}},
	{{"UINT8", "R_8U"}, {"uint8", 8, ARITHMETIC_OTHER}},
	{{"UINT32", "R_32U"}, {"uint32", 32, ARITHMETIC_OTHER}},
	{{"INT8x4"}, {"int8x4", 8, ARITHMETIC_OTHER}},
	{{"UINT8x4"}, {"uint8x4", 8, ARITHMETIC_OTHER}},
	{{"INT8x32"}, {"int8x32", 8, ARITHMETIC_OTHER}},
	{{"BOOLEAN"}, {"bool", 1, ARITHMETIC_OTHER}},
	{{"FP8_E4M3", "R_8F_E4M3"}, {"fp8_e4m3", 8, ARITHMETIC_OTHER}},
	{{"FP8_E5M2", "R_8F_E5M2"}, {"fp8_e5m2", 8, ARITHMETIC_OTHER}},
	{{"FP8_E8M0", "R_8F_UE8M0"}, {"fp8_e8m0", 8, ARITHMETIC_OTHER}},
	{{"FP4_E2M1", "R_4F_E2M1"}, {"fp4_e2m1", 4, ARITHMETIC_OTHER}},
};

const struct element *element_named(const char *constant)
{
	static const char *const prefixes[] = {"CUDNN_DATA_", "CUDA_", "CUBLAS_COMPUTE_"};

	for (size_t family = 0; constant && family < ARRAY_SIZE(prefixes); family++) {
		size_t length = strlen(prefixes[family]);

		if (!starts_with(constant, prefixes[family]))
			continue;
		for (size_t row = 0; row < ARRAY_SIZE(elements); row++) {
			const char *name = elements[row].constants[family];

			/* A compute type may go on: 32F_FAST_TF32. */
			if (name && starts_with(constant + length, name) &&
			    (!constant[length + strlen(name)] || family == 2))
				return &elements[row].element;
		}
	}
	return NULL;
}

void shape_pack(struct shape *shape, enum layout layout)
{
	bool channels_last = layout == LAYOUT_CHANNELS_LAST && shape->rank > 2;
	uint64_t stride = channels_last ? shape->dims[1] : 1;

	for (uint32_t i = shape->rank; i--;) {
		shape->strides[i] = channels_last && i == 1 ? 1 : (int64_t)stride;
		stride *= channels_last && i == 1 ? 1 : shape->dims[i];
	}
}

enum layout shape_layout(const struct shape *shape)
{
	enum layout layout = LAYOUT_PACKED;

	for (; layout < LAYOUT_STRIDED; layout++) {
		struct shape packed = *shape;
		uint32_t i = 0;

		shape_pack(&packed, layout);
		while (i < shape->rank &&
		       (shape->dims[i] == 1 || shape->strides[i] == packed.strides[i]))
			i++;
		if (i == shape->rank)
			break;
	}
	return layout;
}
