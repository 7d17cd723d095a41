#include <math.h>

#include "base/json.h"
#include "views/arguments.h"
#include "views/names.h"
#include "views/typed_values.h"

static void put_hex(struct text *out, uint64_t bits)
{
	text_char(out, '"');
	text_hex(out, bits);
	text_char(out, '"');
}

static void put_bytes(struct text *out, const uint8_t *bytes, size_t size)
{
	text_char(out, '"');
	text_hex_bytes(out, bytes, size);
	text_char(out, '"');
}

static void put_real(struct text *out, uint64_t bits, uint32_t size)
{
	double real = real_from_bits(bits, size);

	if (isfinite(real))
		text_real(out, real, size);
	else
		text_add(out, isnan(real) ? "\"NaN\""
			      : real > 0  ? "\"Infinity\""
					  : "\"-Infinity\"");
}

static void put_scalar(struct text *out, const struct api_tables *api, const struct value *value)
{
	const struct api_type *type = value->type;
	const char *name = value_enum_name(api, value);

	if (name) {
		escape_json(out, name, strlen(name));
	} else if (type->kind == API_SIGNED || type->kind == API_ENUM) {
		text_signed(out, sign_extend(value->bits, type->size));
	} else if (type->kind == API_UNSIGNED || type->kind == API_BYTE_COUNT) {
		text_unsigned(out, value->bits);
	} else if (type->kind == API_FLOAT) {
		put_real(out, value->bits, type->size);
	} else if (type->kind == API_FLAGS) {
		text_char(out, '"');
		if (name_flags(out, api, type, value->bits)) {
			text_char(out, '"');
			return;
		}
		out->length--;
		text_unsigned(out, value->bits);
	} else {
		put_hex(out, value->bits);
	}
}

static void put_value(struct text *out, const struct api_tables *api, const struct value *value)
{
	bool list = value->form == VALUE_LIST;

	switch (value->form) {
	case VALUE_SCALAR:
		put_scalar(out, api, value);
		break;
	case VALUE_UNFOLLOWED:
	case VALUE_PARAMS:
		if (value_is_output(value))
			text_add(out, "null");
		else
			put_hex(out, value->bits);
		break;
	case VALUE_TEXT:
		escape_json(out, (const char *)value->bytes, value->size);
		break;
	case VALUE_BYTES:
		put_bytes(out, value->bytes, value->size);
		break;
	case VALUE_LIST:
	case VALUE_FIELDS:
		text_char(out, list ? '[' : '{');
		for (const struct value *child = value->children; child; child = child->next) {
			json_next(out, list ? NULL : api_text(api, child->member->name));
			put_value(out, api, child);
		}
		text_char(out, list ? ']' : '}');
		break;
	}
}

void param_json(struct text *out, const struct param *param, const uint8_t *bytes)
{
	uint64_t bits = api_load(bytes, param->size);

	if (!param_is_scalar(param))
		put_bytes(out, bytes, param->size);
	else if (param->kind == LAYOUT_POINTER ||
		 (param->kind == LAYOUT_OPAQUE && param->size == 8))
		put_hex(out, bits);
	else if (param->kind == LAYOUT_SIGNED)
		text_signed(out, sign_extend(bits, param->size));
	else if (param->kind == LAYOUT_REAL)
		put_real(out, bits, param->size);
	else if (param->kind == LAYOUT_BOOL)
		text_add(out, bits ? "true" : "false");
	else
		text_unsigned(out, bits);
}

static void put_params(struct text *out, const struct value *value)
{
	if (!params_are_known(value)) {
		json_string(out, "params", NULL);
		return;
	}
	json_open(out, "params", '[');
	for (uint32_t i = 0; i < value->kernel->param_count; i++) {
		const struct param *param = &value->kernel->params[i];

		json_next(out, NULL);
		if (param_is_recorded(value, param))
			param_json(out, param, value->bytes + param->offset);
		else
			text_add(out, "null");
	}
	text_char(out, ']');
}

static void put_extents(struct text *out, const char *key, const int64_t *extents, uint32_t count)
{
	json_open(out, key, '[');
	for (uint32_t i = 0; i < count; i++) {
		json_next(out, NULL);
		text_signed(out, extents[i]);
	}
	text_char(out, ']');
}

static void put_shape(struct text *out, const struct shape *shape)
{
	json_string(out, "type", shape->element->name);
	put_extents(out, "dims", shape->dims, shape->rank);
	put_extents(out, "strides", shape->strides, shape->rank);
}

static void put_work(struct text *out, const struct work *work)
{
	json_open(out, "operations", '[');
	for (uint32_t i = 0; i < LEAST(work->operation_count, WORK_OPERATIONS); i++)
		json_string(out, NULL, work->operations[i].bytes);
	text_char(out, ']');
	json_open(out, "tensors", '[');
	for (uint32_t i = 0; i < work->operand_count; i++) {
		json_open(out, NULL, '{');
		json_string(out, "name", work->operands[i].name.bytes);
		json_next(out, "uid");
		text_signed(out, work->operands[i].uid);
		put_shape(out, &work->operands[i].shape);
		text_char(out, '}');
	}
	text_char(out, ']');
	json_next(out, "beta");
	put_real(out, api_load(&work->beta, sizeof(work->beta)), sizeof(work->beta));
}

static void put_settings(struct text *out, const struct api_tables *api,
			 const struct descriptor *descriptor)
{
	for (size_t i = 0; i < descriptor->settings.count; i++) {
		const struct setting *setting = &descriptor->settings.items[i];

		json_next(out, setting->name.bytes);
		text_add(out, setting->is_list ? "[" : "");
		for (uint32_t at = 0; at < setting->count; at++) {
			text_add(out, at ? "," : "");
			put_scalar(
				out, api,
				&(struct value){.type = setting->type, .bits = setting->bits[at]});
		}
		text_add(out, setting->is_list ? "]" : "");
	}
}

static void put_descriptors(struct text *out, const struct api_tables *api,
			    const struct value *arguments)
{
	bool any = false;

	for (const struct value *value = arguments->children; value; value = value->next) {
		const struct descriptor *descriptor = value->descriptor;

		if (!descriptor)
			continue;
		if (!any)
			json_open(out, "descriptors", '{');
		any = true;
		json_open(out, api_text(api, value->member->name), '{');
		if (descriptor->shape.rank)
			put_shape(out, &descriptor->shape);
		else if (descriptor->work)
			put_work(out, descriptor->work);
		else
			put_settings(out, api, descriptor);
		text_char(out, '}');
	}
	text_add(out, any ? "}" : "");
}

void launch_params_json(struct text *out, const struct value *params)
{
	json_string(out, "kernel", params->kernel ? params->kernel->name : NULL);
	json_string(out, "symbol", params->kernel ? params->kernel->symbol : NULL);
	put_params(out, params);
	if (params->typed && params_are_known(params))
		typed_values_json(out, params);
}

void arguments_object_json(struct text *out, const struct api_tables *api,
			   const struct value *arguments)
{
	put_value(out, api, arguments);
}

void arguments_json(struct text *out, const struct api_tables *api, const struct value *arguments)
{
	const struct value *params = value_find_params(arguments);
	const char *cut = NULL;

	json_next(out, "args");
	put_value(out, api, arguments);
	for (const struct value *value = arguments->children; value; value = value->next) {
		if (value->cut && !cut)
			json_open(out, "cut", '[');
		if (value->cut)
			json_string(out, NULL, cut = api_text(api, value->member->name));
	}
	if (cut)
		text_char(out, ']');
	put_descriptors(out, api, arguments);
	if (params)
		launch_params_json(out, params);
}
