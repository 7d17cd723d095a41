#include "model/value.h"

#include <ctype.h>
#include <stdlib.h>

/* Real tables stay far below this. */
#define MAX_DEPTH 32
#define ENUM_SIZE 4

struct decoding {
	struct values *values;
	const struct api_tables *api;
	const struct record *call;
	int depth;
};

/* Recorded memory, and what is needed to interpret it. */
struct region {
	const uint8_t *bytes;
	size_t size;
	uint64_t selected;
	uint32_t element;
	const struct capture *selectors; /* For an array whose elements each have one. */
};

const char *api_constant_name(const struct api_tables *api, const struct api_type *type,
			      uint64_t value)
{
	for (uint32_t row = type->first; row < type->first + type->count; row++)
		if (api->constants[row].value == value)
			return api_text(api, api->constants[row].name);
	return NULL;
}

const char *value_enum_name(const struct api_tables *api, const struct value *value)
{
	return value && value->type->kind == API_ENUM
		       ? api_constant_name(api, value->type, value->bits)
		       : NULL;
}

/* Adds a child after *last, and moves that on. NULL, with the parent cut, if there is no room. */
static struct value *add_child(struct decoding *decoding, struct value *parent,
			       struct value ***last, const struct api_member *member)
{
	struct value *child;

	if (decoding->values->count == VALUES_MAX || decoding->depth > MAX_DEPTH) {
		parent->cut = true;
		return NULL;
	}
	child = &decoding->values->nodes[decoding->values->count++];
	*child = (struct value){.member = member, .type = &decoding->api->types[member->type]};
	**last = child;
	*last = &child->next;
	return child;
}

static struct region part_of(struct region region, size_t offset)
{
	offset = LEAST(offset, region.size);
	region.bytes += offset;
	region.size -= offset;
	return region;
}

static void decode(struct decoding *decoding, struct value *value, const struct api_type *type,
		   struct region region);

static void decode_list(struct decoding *decoding, struct value *list, const struct api_type *type,
			struct region region, bool numbers_elements)
{
	/* Where one selector decides a whole array, its elements are as large as what it selects.
	 */
	uint32_t step = list->member->selector && numbers_elements && !region.selectors
				? api_size_in_use(decoding->api, type, region.selected)
				: type->size;
	struct value **last = &list->children, *child;

	list->form = VALUE_LIST;
	for (uint32_t i = 0; step && region.size >= step; i++, region = part_of(region, step)) {
		child = add_child(decoding, list, &last, list->member);
		if (!child)
			break;
		if (numbers_elements)
			region.element = i;
		if (numbers_elements && region.selectors)
			region.selected =
				(i + 1) * ENUM_SIZE <= region.selectors->size
					? api_load(region.selectors->bytes + i * ENUM_SIZE,
						   ENUM_SIZE)
					: API_NO_CASE;
		decode(decoding, child, type, region);
	}
}

static uint64_t read_selector(const struct decoding *decoding, uint32_t row, struct region region)
{
	const struct api_member *member = &decoding->api->members[row];
	const struct api_type *type = &decoding->api->types[member->type];
	const struct capture *capture;

	if (type->kind != API_POINTER)
		return member->offset + type->size <= region.size
			       ? api_load(region.bytes + member->offset, type->size)
			       : API_NO_CASE;
	capture = record_capture(decoding->api, decoding->call, row, region.element);
	return capture ? api_load(capture->bytes, capture->size) : API_NO_CASE;
}

static void decode_pointer(struct decoding *decoding, struct value *value, struct region region)
{
	const struct api_member *member = value->member;
	const struct api_type *type = value->type;
	const struct capture *capture = record_capture(
		decoding->api, decoding->call, member - decoding->api->members, region.element);

	value->form = member->role == API_ROLE_KERNEL_PARAMS ? VALUE_PARAMS : VALUE_UNFOLLOWED;
	value->bits = api_load(region.bytes, type->size);
	if (!capture)
		return;
	value->cut = capture->flags & CAPTURE_CUT;
	value->bytes = region.bytes = capture->bytes;
	value->size = region.size = capture->size;
	if (value->form == VALUE_PARAMS)
		return;
	if (type->kind == API_POINTER)
		type = &decoding->api->types[type->target];
	if (type->kind == API_SCALAR)
		value->type = type;
	else if (type->kind == API_STRING)
		value->form = VALUE_TEXT;
	else if (member->length)
		decode_list(decoding, value, type, region, true);
	else if (region.size >= type->size || (type->kind == API_UNION && region.size))
		decode(decoding, value, type, region);
}

static void decode_members(struct decoding *decoding, struct value *parent, uint32_t first,
			   uint32_t count, struct region region)
{
	struct value **last = &parent->children, *child;

	parent->form = VALUE_FIELDS;
	for (uint32_t row = first; row < first + count; row++) {
		const struct api_member *member = &decoding->api->members[row];
		const struct api_type *type = &decoding->api->types[member->type];
		struct region inner = part_of(region, member->offset);

		inner.selectors =
			api_selects_each(decoding->api, first, member)
				? record_capture(decoding->api, decoding->call,
						 first + member->selector - 1, region.element)
				: NULL;
		if (member->selector)
			inner.selected =
				read_selector(decoding, first + member->selector - 1, region);
		/* A parameter is shown whether or not it is in use. */
		if (inner.size < type->size ||
		    (parent->member && !api_member_in_use(member, inner.selected)))
			continue;
		child = add_child(decoding, parent, &last, member);
		if (!child)
			break;
		if (type->kind == API_POINTER || type->kind == API_STRING)
			decode_pointer(decoding, child, inner);
		else
			decode(decoding, child, type, inner);
	}
}

/* A nameless member only says which type a void pointer leads to. */
static void unwrap_variant(struct decoding *decoding, struct value *value)
{
	struct value *only = value->children;

	if (!only || *api_text(decoding->api, only->member->name) || only->children || only->next)
		return;
	only->member = value->member;
	*value = *only;
	decoding->values->count--;
}

static void decode(struct decoding *decoding, struct value *value, const struct api_type *type,
		   struct region region)
{
	value->type = type;
	decoding->depth++;
	region.size = LEAST(region.size, type->size);
	if (type->kind == API_STRUCT || type->kind == API_UNION) {
		decode_members(decoding, value, type->first, type->count, region);
		unwrap_variant(decoding, value);
	} else if (type->kind == API_ARRAY) {
		decode_list(decoding, value, &decoding->api->types[type->target], region, false);
	} else if (type->kind == API_OPAQUE || type->size > 8) {
		value->form = VALUE_BYTES;
		value->bytes = region.bytes;
		value->size = region.size;
	} else {
		value->form = VALUE_SCALAR;
		value->bits = api_load(region.bytes, type->size);
	}
	decoding->depth--;
}

void values_decode(struct values *values, const struct api_tables *api, const struct record *call)
{
	const struct api_function *function = &api->functions[call->function];
	struct decoding decoding = {values, api, call, 0};
	struct region words = {(const uint8_t *)call->payload, api_function_words(function) * 8UL,
			       API_NO_CASE, 0, NULL};

	values->count = 1;
	values->nodes[0] = (struct value){0};
	decode_members(&decoding, &values->nodes[0], function->first_param, function->param_count,
		       words);
}

const struct value *value_find(const struct api_tables *api, const struct value *value,
			       const char *path)
{
	while (value && path && *path) {
		size_t length = strcspn(path, ".");

		for (value = value->children; value; value = value->next) {
			const char *name = api_text(api, value->member->name);

			if (!strncmp(name, path, length) && !name[length])
				break;
		}
		path += length + (path[length] == '.');
	}
	return path ? value : NULL;
}

const struct value *value_find_params(const struct value *value)
{
	const struct value *found = value->form == VALUE_PARAMS ? value : NULL;

	for (value = value->children; value && !found; value = value->next)
		found = value_find_params(value);
	return found;
}

uint64_t value_number(const struct api_tables *api, const struct value *value, const char *path)
{
	if (path && isdigit((uint8_t)*path))
		return strtoull(path, NULL, 10);
	value = value_find(api, value, path);
	return value && value->form == VALUE_SCALAR ? value->bits : 0;
}

int64_t sign_extend(uint64_t bits, uint32_t size)
{
	uint64_t sign = 1ULL << (size * 8 - 1);

	return (int64_t)((bits ^ sign) - sign);
}

static uint32_t float_from_half(uint16_t half)
{
	uint32_t exponent = half >> 10 & 31, fraction = half & 1023, bits;
	float tiny = (float)fraction / (1 << 24);

	memcpy(&bits, &tiny, sizeof(bits));
	if (exponent)
		bits = (exponent == 31 ? 255 : exponent + 127 - 15) << 23 | fraction << 13;
	return (uint32_t)(half >> 15) << 31 | bits;
}

double real_from_bits(uint64_t bits, uint32_t size)
{
	uint32_t low = size == 2 ? float_from_half(bits) : bits;
	double wide;
	float narrow;

	memcpy(&wide, &bits, sizeof(wide));
	memcpy(&narrow, &low, sizeof(narrow));
	return size <= sizeof(narrow) ? narrow : wide;
}
