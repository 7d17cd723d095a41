#include "views/typed_values.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/map.h"
#include "model/contents.h"
#include "views/arguments.h"

/* Without -v: the numbers that are shown of one parameter, and of one array. */
#define BRIEF_VALUES 8
#define BRIEF_ELEMENTS 4
#define BRIEF_PARAMS 32
/* Unions of arrays can hold far more values than bytes. */
#define MOST_VALUES 100000

struct walk {
	struct text *out;
	bool verbose;
	uint64_t left; /* Values that may still be written. */
};

static struct layout_field element_of(const struct layout_type *array, uint64_t index)
{
	return (struct layout_field){.type = array->element,
				     .offset = index * array->element->size};
}

/* The fields of a base or an anonymous member are written as their parent's. */
static bool is_flattened(const struct layout_field *field)
{
	return (field->type->kind == LAYOUT_STRUCT || field->type->kind == LAYOUT_UNION) &&
	       (field->is_base || !field->name);
}

static struct param param_of(const struct layout_field *field)
{
	bool scalar = contents_are_scalar(field);

	return (struct param){0, scalar ? field->type->size : layout_field_size(field),
			      scalar ? field->type->kind : LAYOUT_OPAQUE};
}

static void separate(struct text *out)
{
	char last = out->bytes[out->length - 1];

	text_add(out, last == '{' || last == '[' ? "" : ", ");
}

static void value_text(struct walk *walk, const struct layout_field *field, const uint8_t *at);

/* Returns false once it has written "...". */
static bool fields_text(struct walk *walk, const struct layout_type *type, const uint8_t *at)
{
	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct layout_field *field = &type->fields[i];

		if (is_flattened(field)) {
			if (!fields_text(walk, field->type, at + field->offset))
				return false;
			continue;
		}
		separate(walk->out);
		if (!walk->left) {
			text_add(walk->out, "...");
			return false;
		}
		escape_string(walk->out, field->name ? field->name : "");
		text_add(walk->out, field->name ? "=" : "");
		value_text(walk, field, at + field->offset);
	}
	return true;
}

static void elements_text(struct walk *walk, const struct layout_type *type, const uint8_t *at)
{
	for (uint64_t i = 0; i < type->count; i++) {
		struct layout_field element = element_of(type, i);

		separate(walk->out);
		if (!walk->left || (i == BRIEF_ELEMENTS && !walk->verbose)) {
			text_add(walk->out, "...");
			return;
		}
		value_text(walk, &element, at + element.offset);
	}
}

static void value_text(struct walk *walk, const struct layout_field *field, const uint8_t *at)
{
	const struct layout_type *type = field->type;
	uint64_t before = walk->left, bits;

	if (type->kind == LAYOUT_STRUCT || type->kind == LAYOUT_UNION) {
		text_char(walk->out, '{');
		fields_text(walk, type, at);
		text_char(walk->out, '}');
	} else if (type->kind == LAYOUT_ARRAY && type->element) {
		text_char(walk->out, '[');
		elements_text(walk, type, at);
		text_char(walk->out, ']');
	} else {
		struct param param = param_of(field);

		bits = param.kind ? contents_bits(field, at) : 0;
		param_text(walk->out, &param, param.kind ? (const uint8_t *)&bits : at,
			   walk->verbose);
	}
	walk->left -= walk->left && walk->left == before;
}

void typed_values_text(struct text *out, const struct value *params, bool verbose)
{
	text_char(out, '[');
	for (uint32_t i = 0; i < params->kernel->param_count; i++) {
		const struct layout_field *field = &params->typed->params[i];
		const struct param *param = &params->kernel->params[i];
		struct walk walk = {out, verbose, verbose ? MOST_VALUES : BRIEF_VALUES};

		separate(out);
		if (!param_is_recorded(params, param) || (i == BRIEF_PARAMS && !verbose)) {
			text_add(out, "...");
			break;
		}
		if (verbose && field->type->name) {
			escape_string(out, field->type->name);
			text_char(out, ' ');
		}
		escape_string(out, field->name ? field->name : "");
		text_add(out, field->name ? "=" : "");
		value_text(&walk, field, params->bytes + param->offset);
	}
	text_char(out, ']');
}

static void value_json(struct walk *walk, const struct layout_field *field, const uint8_t *at);

/* A base can have a member of the same name, as in a tuple. The second "x" becomes "x#2". */
static void put_key(struct text *out, const char *name, struct map *used)
{
	uint64_t *count = map_get_or_add(used, hash_string(0, name), 0, sizeof(*count));

	json_string(out, NULL, name);
	if (++*count > 1) {
		out->length--;
		text_format(out, "#%lu\"", *count);
	}
	text_char(out, ':');
}

static void fields_json(struct walk *walk, const struct layout_type *type, const uint8_t *at,
			struct map *used)
{
	for (uint32_t i = 0; i < type->field_count && walk->left; i++) {
		const struct layout_field *field = &type->fields[i];

		if (is_flattened(field)) {
			fields_json(walk, field->type, at + field->offset, used);
		} else if (field->name) {
			put_key(walk->out, field->name, used);
			value_json(walk, field, at + field->offset);
		}
	}
}

static void value_json(struct walk *walk, const struct layout_field *field, const uint8_t *at)
{
	const struct layout_type *type = field->type;

	walk->left -= walk->left != 0;
	if (type->kind == LAYOUT_STRUCT || type->kind == LAYOUT_UNION) {
		struct map used = {0};

		text_char(walk->out, '{');
		fields_json(walk, type, at, &used);
		map_free(&used, free);
		text_char(walk->out, '}');
	} else if (type->kind == LAYOUT_ARRAY && type->element) {
		text_char(walk->out, '[');
		for (uint64_t i = 0; i < type->count && walk->left; i++) {
			struct layout_field element = element_of(type, i);

			json_next(walk->out, NULL);
			value_json(walk, &element, at + element.offset);
		}
		text_char(walk->out, ']');
	} else {
		struct param param = param_of(field);
		uint64_t bits = param.kind ? contents_bits(field, at) : 0;

		param_json(walk->out, &param, param.kind ? (const uint8_t *)&bits : at);
	}
}

void typed_values_json(struct text *out, const struct value *params)
{
	struct walk walk = {out, true, MOST_VALUES};

	json_open(out, "named_params", '[');
	for (uint32_t i = 0; i < params->kernel->param_count; i++) {
		const struct layout_field *field = &params->typed->params[i];
		const struct param *param = &params->kernel->params[i];

		json_open(out, NULL, '{');
		json_string(out, "name", field->name);
		json_string(out, "type", field->type->name);
		json_next(out, "value");
		if (param_is_recorded(params, param))
			value_json(&walk, field, params->bytes + param->offset);
		else
			text_add(out, "null");
		text_char(out, '}');
	}
	text_char(out, ']');
}
