#include "model/scalars.h"

#include "model/descriptors.h"

/* By size in bytes. */
static const struct api_type reals[] = {
	[2] = {.kind = API_FLOAT, .size = 2},
	[4] = {.kind = API_FLOAT, .size = 4},
	[8] = {.kind = API_FLOAT, .size = 8},
};
static const struct api_type integers[] = {
	[1] = {.kind = API_SIGNED, .size = 1},
	[4] = {.kind = API_SIGNED, .size = 4},
	[8] = {.kind = API_SIGNED, .size = 8},
};

static const struct element *element_in(const struct api_tables *api, const struct value *value)
{
	const struct descriptor *descriptor = value ? value->descriptor : NULL;

	if (descriptor)
		return descriptor->shape.rank
			       ? descriptor->shape.element
			       : settings_element(&descriptor->settings, api, "scale_type");
	return element_named(value_enum_name(api, value));
}

static const struct element *element_of(const struct api_tables *api, const struct value *arguments,
					const struct value *scalar)
{
	const struct value *selector = arguments->children;
	const struct element *element, *product;

	for (uint32_t number = 1; selector && number < scalar->member->selector; number++)
		selector = selector->next;
	element = element_in(api, selector);
	if (!element)
		return NULL;
	/* cuDNN scales by a float whatever the tensors are, unless they are double. */
	if (!strcmp(api_text(api, scalar->type->name), "scale"))
		return strcmp(element->name, "double") != 0 ? element_named("CUDA_R_32F") : element;
	/* A compute type does not say whether it is complex. */
	product = element_in(api, value_find(api, arguments, "Ctype"));
	if (product && product->arithmetic == ARITHMETIC_COMPLEX)
		return element_named(element->bits == 64 ? "CUDA_C_64F" : "CUDA_C_32F");
	return element;
}

static void read_as(struct value *value, const struct api_type *type, const uint8_t *bytes)
{
	value->form = VALUE_SCALAR;
	value->type = type;
	value->bits = api_load(bytes, type->size);
}

static void read_complex(struct values *values, struct value *value, uint32_t part_size)
{
	struct value *parts = &values->nodes[values->count];

	if (values->count + 2 > VALUES_MAX)
		return;
	values->count += 2;
	parts[0] = (struct value){.member = value->member, .next = &parts[1]};
	parts[1] = (struct value){.member = value->member};
	read_as(&parts[0], &reals[part_size], value->bytes);
	read_as(&parts[1], &reals[part_size], value->bytes + part_size);
	value->form = VALUE_LIST;
	value->children = parts;
}

void scalars_read(const struct api_tables *api, struct values *values)
{
	for (struct value *value = values->nodes->children; value; value = value->next) {
		const struct element *element =
			value->type->kind == API_SCALAR && value->form == VALUE_UNFOLLOWED
				? element_of(api, values->nodes, value)
				: NULL;
		uint32_t size = element ? element->bits / 8 : 0;

		if (!size || size > value->size)
			continue;
		if (element->arithmetic == ARITHMETIC_COMPLEX) {
			read_complex(values, value, size / 2);
		} else if (element->arithmetic == ARITHMETIC_REAL) {
			read_as(value, &reals[size], value->bytes);
		} else if (element->arithmetic == ARITHMETIC_SIGNED) {
			read_as(value, &integers[size], value->bytes);
		} else if (element->arithmetic == ARITHMETIC_BRAIN) {
			read_as(value, &reals[size], value->bytes);
			value->bits <<= 16;
			value->type = &reals[sizeof(float)];
		}
	}
}
