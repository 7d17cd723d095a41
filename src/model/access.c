#include "model/access.h"

#include "model/descriptors.h"

static const struct element byte = {"byte", 8, ARITHMETIC_OTHER};

static int64_t number(const struct access *access, enum api_operand operand, uint64_t otherwise)
{
	const char *path = access->effect->operands[operand];

	return (int64_t)(path ? value_number(access->api, access->arguments, path) : otherwise);
}

/* Of the destination in a CUDA_MEMCPY2D or 3D. */
static struct footprint of_copy(const struct api_tables *api, const struct value *copy)
{
	uint64_t address = value_number(api, copy, "dstDevice");
	uint64_t pitch = value_number(api, copy, "dstPitch");
	uint64_t layer = pitch * value_number(api, copy, "dstHeight");
	struct shape shape = {&byte,
			      3,
			      {(int64_t)MOST(value_number(api, copy, "Depth"), 1),
			       (int64_t)value_number(api, copy, "Height"),
			       (int64_t)value_number(api, copy, "WidthInBytes")},
			      {(int64_t)layer, (int64_t)pitch, 1}};

	if (!address)
		return (struct footprint){0};
	return footprint_of_shape(address + value_number(api, copy, "dstZ") * layer +
					  value_number(api, copy, "dstY") * pitch +
					  value_number(api, copy, "dstXInBytes"),
				  &shape);
}

struct footprint access_footprint(const struct access *access)
{
	const struct value *shape = access_operand(access, OPERAND_SHAPE);
	uint64_t address = number(access, OPERAND_VALUE, 0);
	int64_t unit = number(access, OPERAND_UNIT, 1);

	if (!shape)
		return footprint_of_shape(
			address, &(struct shape){&byte,
						 3,
						 {number(access, OPERAND_ROWS, 1),
						  number(access, OPERAND_BYTES, 0), unit},
						 {number(access, OPERAND_PITCH, 0), unit, 1}});
	if (shape->form == VALUE_FIELDS)
		return of_copy(access->api, shape);
	return shape->descriptor && shape->descriptor->shape.rank
		       ? footprint_of_shape(address, &shape->descriptor->shape)
		       : footprint_of_bytes(address, 1);
}
