#include "model/incidents/transfers.h"

/* From cuda.h. */
#define MEMORY_HOST 1
#define MEMORY_ARRAY 3

static const struct side {
	const char *type, *host, *device, *x, *y, *z, *pitch, *height;
} sides[] = {
	{"srcMemoryType", "srcHost", "srcDevice", "srcXInBytes", "srcY", "srcZ", "srcPitch",
	 "srcHeight"},
	{"dstMemoryType", "dstHost", "dstDevice", "dstXInBytes", "dstY", "dstZ", "dstPitch",
	 "dstHeight"},
};

/* a x b + c, or the most that there is. A size that went negative must not wrap to a small one. */
static uint64_t scaled(uint64_t a, uint64_t b, uint64_t c)
{
	return __builtin_mul_overflow(a, b, &a) || __builtin_add_overflow(a, c, &a) ? UINT64_MAX
										    : a;
}

static uint64_t span_of(uint64_t count, uint64_t pitch, uint64_t each)
{
	return count && each ? scaled(count - 1, pitch, each) : 0;
}

static void add(struct extents *extents, struct extent extent)
{
	if (extent.address && extent.bytes && extents->count < ARRAY_SIZE(extents->items))
		extents->items[extents->count++] = extent;
}

static struct extent of_side(const struct api_tables *api, const struct value *copy,
			     const struct side *side)
{
	uint64_t type = value_number(api, copy, side->type);
	const struct value *start =
		value_find(api, copy, type == MEMORY_HOST ? side->host : side->device);
	uint64_t pitch = value_number(api, copy, side->pitch);
	uint64_t layer = pitch * value_number(api, copy, side->height);
	uint64_t rows = span_of(value_number(api, copy, "Height"), pitch,
				value_number(api, copy, "WidthInBytes"));

	if (!type || type == MEMORY_ARRAY || !start || !start->bits)
		return (struct extent){0};
	return (struct extent){
		start->bits + value_number(api, copy, side->z) * layer +
			value_number(api, copy, side->y) * pitch + value_number(api, copy, side->x),
		span_of(value_find(api, copy, "Depth") ? value_number(api, copy, "Depth") : 1,
			layer, rows),
		side != sides, type == MEMORY_HOST};
}

struct extents transfer_extents_of(const struct api_tables *api, const struct value *fields)
{
	struct extents extents = {0};

	if (!fields || fields->form != VALUE_FIELDS)
		return extents;
	for (size_t i = 0; i < ARRAY_SIZE(sides); i++)
		add(&extents, of_side(api, fields, &sides[i]));
	add(&extents, (struct extent){value_number(api, fields, "dst"),
				      span_of(value_number(api, fields, "height"),
					      value_number(api, fields, "pitch"),
					      scaled(value_number(api, fields, "width"),
						     value_number(api, fields, "elementSize"), 0)),
				      .is_written = true});
	return extents;
}

static struct extent of_effect(const struct api_tables *api, const struct value *arguments,
			       const struct api_effect *effect)
{
	const char *const *operands = effect->operands;
	const struct value *start = value_find(api, arguments, operands[OPERAND_VALUE]);
	uint64_t bytes = value_number(api, arguments, operands[OPERAND_BYTES]);

	if (operands[OPERAND_UNIT])
		bytes = scaled(bytes, value_number(api, arguments, operands[OPERAND_UNIT]), 0);
	if (operands[OPERAND_ROWS])
		bytes = span_of(value_number(api, arguments, operands[OPERAND_ROWS]),
				value_number(api, arguments, operands[OPERAND_PITCH]), bytes);
	return (struct extent){start ? start->bits : 0, bytes, effect->action == ACTION_WRITE,
			       start && strstr(operands[OPERAND_VALUE], "Host")};
}

struct extents transfer_extents(const struct seen_call *call)
{
	const struct value *arguments = seen_arguments(call);
	struct extents extents = {0};

	for (size_t i = 0; i < call->meaning->effect_count; i++) {
		const struct api_effect *effect = &call->meaning->effects[i];
		const char *shape = effect->operands[OPERAND_SHAPE];

		if (shape)
			return transfer_extents_of(call->api,
						   value_find(call->api, arguments, shape));
		add(&extents, of_effect(call->api, arguments, effect));
	}
	return extents;
}
