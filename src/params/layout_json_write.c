#include "base/json.h"
#include "params/layout_json.h"
#include "params/limit.h"

static void string_if_any(struct text *out, const char *key, const char *string)
{
	if (string)
		json_string(out, key, string);
}

static void number_if_any(struct text *out, const char *key, uint64_t number)
{
	if (number)
		json_number(out, key, number);
}

static void write_fields(struct text *out, const char *key, const struct layout_field *fields,
			 uint32_t count);

static void write_field(struct text *out, const struct layout_field *field)
{
	const struct layout_type *type = field->type;

	json_string(out, "name", field->name);
	json_string(out, "type", type->name);
	json_number(out, "offset", field->offset);
	json_number(out, "size", layout_field_size(field));
	if (type->align)
		json_number(out, "align", type->align);
	else
		json_string(out, "align", NULL);
	json_string(out, "kind", layout_kind_name(type->kind));
	if (field->is_base)
		json_bool(out, "base", true);
	if (field->bit_size) {
		json_number(out, "bit_offset", field->bit_offset);
		json_number(out, "bit_size", field->bit_size);
		json_number(out, "type_size", type->size);
	}
	if (type->element) {
		json_number(out, "count", type->count);
		json_open(out, "element", '{');
		write_field(out, &(struct layout_field){.type = type->element});
		text_char(out, '}');
	} else if (type->kind == LAYOUT_STRUCT || type->kind == LAYOUT_UNION) {
		write_fields(out, "fields", type->fields, type->field_count);
	}
}

static void write_fields(struct text *out, const char *key, const struct layout_field *fields,
			 uint32_t count)
{
	json_open(out, key, '[');
	for (uint32_t i = 0; i < count; i++) {
		json_open(out, NULL, '{');
		write_field(out, &fields[i]);
		text_char(out, '}');
	}
	text_char(out, ']');
}

/* What kernels and types have in common. */
static void write_setting(struct text *out, const struct signature *kernel)
{
	struct limit limit = limit_of(kernel);

	if (kernel->target.sm) {
		json_open(out, "arch", '"');
		target_name(out, kernel);
		text_char(out, '"');
	} else {
		json_string(out, "arch", NULL);
	}
	target_version_json(out, "ptx", kernel->target.ptx_version);
	target_version_json(out, "toolkit", kernel->target.toolkit);
	json_number(out, "limit", limit.bytes);
	json_number(out, "stated_limit", kernel->stated_limit);
	number_if_any(out, "budget", kernel->budget);
	json_open(out, "limit_reason", '"');
	limit_reason(out, kernel, &limit);
	text_char(out, '"');
	if (limit.counted != kernel->size)
		json_number(out, "counted", limit.counted);
	json_bool(out, "over", limit_is_exceeded(&limit));
	string_if_any(out, "origin", kernel->origin);
	string_if_any(out, "file", kernel->file);
	number_if_any(out, "line", kernel->line);
	string_if_any(out, "caveat", kernel->caveat);
}

void layout_json_write(struct text *out, const struct signature *kernel)
{
	json_string(out, "name", kernel->name);
	json_string(out, "symbol", kernel->symbol);
	json_string(out, "form", kernel_form_name(kernel->form));
	json_number(out, "size", kernel->size);
	write_setting(out, kernel);
	json_bool(out, "typed", kernel->is_typed);
	write_fields(out, "params", kernel->params, kernel->param_count);
}

void layout_json_write_type(struct text *out, const struct signature *type)
{
	write_field(out, &(struct layout_field){.name = type->name, .type = type->params->type});
	write_setting(out, type);
}
