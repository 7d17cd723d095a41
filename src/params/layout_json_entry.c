#include "params/layout_json_entry.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "params/limit.h"

#define ABSENT UINT64_MAX
#define MAX_ALIGN (1U << 30)
#define MAX_BITS 1024

/* An object's members are read one after another, and the first failure is kept. */
struct members {
	struct entry_reader *reader;
	const json_t *object;
	int rc;
};

static void refuse(struct members *in, const char *key, const char *wanted)
{
	if (in->rc == 0)
		in->rc = error_explain(in->reader->err, EINVAL, "\"%s\" must be %s", key, wanted);
}

static struct members members_of(struct entry_reader *reader, const json_t *object)
{
	struct members in = {reader, object, 0};

	if (!json_is_object(object))
		in.rc = error_explain(reader->err, EINVAL, "an object is needed here");
	return in;
}

/* NULL also for null. */
static const json_t *member(const struct members *in, const char *key)
{
	const json_t *value = in->rc == 0 ? json_object_get(in->object, key) : NULL;

	return json_is_null(value) ? NULL : value;
}

static uint64_t number(struct members *in, const char *key, uint64_t most, uint64_t otherwise)
{
	const json_t *value = member(in, key);
	double real = json_is_number(value) ? json_number_value(value) : -1;
	struct text wanted = {0};

	if (!value)
		return otherwise;
	if (real >= 0 && real <= (double)most && real == (double)(uint64_t)real)
		return (uint64_t)real;
	text_add(&wanted, "a whole number from 0 to ");
	text_grouped(&wanted, most);
	refuse(in, key, text_string(&wanted));
	text_free(&wanted);
	return otherwise;
}

static const char *string(struct members *in, const char *key)
{
	const json_t *value = member(in, key);

	if (value && !json_is_string(value))
		refuse(in, key, "a string");
	return json_string_value(value);
}

static const char *kept_string(struct members *in, const char *key)
{
	return arena_string(in->reader->arena, string(in, key));
}

static bool truth(struct members *in, const char *key, bool otherwise)
{
	const json_t *value = member(in, key);

	if (value && !json_is_boolean(value))
		refuse(in, key, "true or false");
	return value ? json_is_true(value) : otherwise;
}

/* From "8.1", "12.4.1" or 8.1. */
static uint16_t version(struct members *in, const char *key)
{
	const json_t *value = member(in, key);
	const char *text = json_string_value(value);
	char *end = NULL;
	double real = text ? strtod(text, &end) : json_number_value(value);

	if (real >= 0.1 && real < 6553.6 && (!end || !*end || *end == '.'))
		return (uint16_t)(real * 10 + 0.01);
	if (value)
		refuse(in, key, "a version such as \"8.1\"");
	return 0;
}

static enum layout_kind read_kind(struct members *in)
{
	const char *name = string(in, "kind");
	bool has_fields = member(in, "fields"), has_element = member(in, "element");
	enum layout_kind kind = has_element  ? LAYOUT_ARRAY
				: has_fields ? LAYOUT_STRUCT
					     : LAYOUT_OPAQUE;

	for (kind = name ? 0 : kind; name && kind < LAYOUT_KINDS; kind++)
		if (!strcasecmp(name, layout_kind_name(kind)))
			break;
	if (kind == LAYOUT_KINDS)
		refuse(in, "kind",
		       "opaque, signed, unsigned, real, bool, pointer, struct, union or array");
	else if (has_fields && kind != LAYOUT_STRUCT && kind != LAYOUT_UNION)
		refuse(in, "fields", "in a struct or a union, which has no \"element\"");
	else if (has_element != (kind == LAYOUT_ARRAY))
		refuse(in, "element", "given for an array, and for nothing else");
	return kind;
}

static int read_field(struct entry_reader *reader, const json_t *object, unsigned depth,
		      uint64_t next_bit, struct layout_field *field);

/* Returns where the last of them ends. */
static uint64_t read_fields(struct members *in, const char *key, unsigned depth, bool is_union,
			    const struct layout_field **out, uint32_t *count)
{
	const json_t *array = member(in, key);
	struct text *path = &in->reader->path;
	size_t length = path->length;
	struct layout_field *fields;
	uint64_t end = 0;

	if (array && !json_is_array(array))
		refuse(in, key, "an array");
	*count = json_array_size(array);
	*out = fields = arena_take(in->reader->arena, *count, sizeof(*fields));
	for (uint32_t i = 0; i < *count; i++, path->length = length) {
		struct layout_field *field = &fields[i];

		text_format(path, ".%s[%u]", key, i);
		in->rc = read_field(in->reader, json_array_get(array, i), depth, is_union ? 0 : end,
				    field);
		if (in->rc < 0)
			return 0;
		end = MOST(end, layout_first_bit(field) + layout_field_bits(field));
	}
	return ROUND_UP(end, 8) / 8;
}

/* Returns the bytes that the elements take. */
static uint64_t read_element(struct members *in, unsigned depth, struct layout_type *type)
{
	size_t length = in->reader->path.length;
	struct layout_field element = {0};
	uint64_t bytes;

	type->count = number(in, "count", LAYOUT_MAX_SIZE, ABSENT);
	if (type->count == ABSENT && type->size == ABSENT)
		refuse(in, "count", "given, or else \"size\"");
	if (in->rc < 0)
		return 0;
	text_add(&in->reader->path, ".element");
	in->rc = read_field(in->reader, member(in, "element"), depth, 0, &element);
	if (in->rc < 0)
		return 0;
	in->reader->path.length = length;
	type->element = element.type;
	if (type->count == ABSENT)
		type->count = type->size / MOST(element.type->size, 1);
	return __builtin_mul_overflow(type->count, element.type->size, &bytes) ? INT64_MAX : bytes;
}

/* `offset` is 0 where it is not known. */
static void read_type(struct members *in, unsigned depth, uint64_t offset, struct layout_type *type)
{
	bool is_sized;
	uint64_t used = 0;

	type->name = kept_string(in, "type");
	type->kind = read_kind(in);
	type->size = number(in, "type_size", LAYOUT_MAX_SIZE,
			    number(in, "size", LAYOUT_MAX_SIZE, ABSENT));
	type->align = number(in, "align", MAX_ALIGN, 0);
	is_sized = type->size != ABSENT;
	if (type->align & (type->align - 1))
		refuse(in, "align", "a power of two");
	if (member(in, "element"))
		used = read_element(in, depth + 1, type);
	else if (member(in, "fields"))
		used = read_fields(in, "fields", depth + 1, type->kind == LAYOUT_UNION,
				   &type->fields, &type->field_count);
	else if (!is_sized)
		refuse(in, "size", "given");
	if (in->rc < 0)
		return;
	if (!is_sized)
		type->size = used;
	if (!type->element && !type->field_count && !json_object_get(in->object, "align"))
		type->align = layout_likely_align(offset, type->size);
	if (type->kind >= LAYOUT_STRUCT)
		in->rc = layout_finish(type, in->reader->err);
	if (!is_sized)
		type->size = ROUND_UP(type->size, MOST(type->align, 1));
	if (in->rc == 0 && type->element && type->size > ROUND_UP(used, MOST(type->align, 1)))
		in->rc = error_explain(in->reader->err, EINVAL,
				       "%lu elements of %lu bytes do not fill a \"size\" of %lu",
				       type->count, type->element->size, type->size);
}

/* As C does: a bitfield moves on only if it would cross a boundary of its type's alignment. */
static uint64_t place(const struct layout_field *field, uint64_t next_bit)
{
	const struct layout_type *type = field->type;
	uint64_t unit = 8ULL * (type->align ? type->align : layout_likely_align(0, type->size));

	if (field->bit_size && next_bit % unit + field->bit_size <= 8 * type->size)
		return next_bit;
	return ROUND_UP(next_bit, unit);
}

static int read_field(struct entry_reader *reader, const json_t *object, unsigned depth,
		      uint64_t next_bit, struct layout_field *field)
{
	struct members in = members_of(reader, object);
	struct layout_type *type = arena_take(reader->arena, 1, sizeof(*type));
	uint64_t offset = number(&in, "offset", LAYOUT_MAX_SIZE, ABSENT);
	uint64_t bit = number(&in, "bit_offset", MAX_BITS, 0);

	if (depth > LAYOUT_MAX_DEPTH)
		return layout_too_deep(string(&in, "type"), reader->err);
	field->name = kept_string(&in, "name");
	field->is_base = truth(&in, "base", false);
	field->bit_size = number(&in, "bit_size", UINT16_MAX, 0);
	field->type = type;
	if (bit && (!field->bit_size || offset == ABSENT))
		refuse(&in, "bit_offset", "given with \"offset\" and \"bit_size\"");
	read_type(&in, depth, offset == ABSENT || field->bit_size ? 0 : offset, type);
	if (in.rc < 0)
		return in.rc;
	bit = offset == ABSENT ? place(field, next_bit) : 8 * offset + bit;
	field->offset = bit / 8;
	field->bit_offset = bit % 8;
	if (field->offset > LAYOUT_MAX_SIZE)
		return error_explain(reader->err, E2BIG, "it lies past the limit of 1 TiB");
	return 0;
}

static void read_target(struct members *in, struct target *target)
{
	const char *arch = string(in, "arch");

	if (arch && !target_parse(arch, strlen(arch), target))
		refuse(in, "arch", "a target such as \"sm_90\"");
	target->ptx_version = version(in, "ptx");
	target->toolkit = version(in, "toolkit");
}

/* What kernels and types have in common. */
static void read_setting(struct members *in, struct signature *kernel)
{
	read_target(in, &kernel->target);
	kernel->stated_limit =
		number(in, "stated_limit", UINT32_MAX, number(in, "limit", UINT32_MAX, 0));
	kernel->budget = number(in, "budget", UINT32_MAX, 0);
	/* What culens wrote had no origin if it names none. */
	if (member(in, "origin") || member(in, "stated_limit"))
		kernel->origin = kept_string(in, "origin");
	kernel->file = kept_string(in, "file");
	kernel->line = number(in, "line", UINT32_MAX, 0);
	kernel->caveat = kept_string(in, "caveat");
}

static enum kernel_form read_form(struct members *in)
{
	const char *name = string(in, "form");

	for (enum kernel_form form = 0; name && form < KERNEL_FORMS; form++)
		if (!strcasecmp(name, kernel_form_name(form)))
			return form;
	if (name)
		refuse(in, "form", "cubin, ptx, source, layout or type");
	return FORM_LAYOUT;
}

/* Returns where the last parameter ends. One without bytes, as a texture, may lie anywhere. */
static uint64_t check_params(struct members *in, const struct signature *kernel)
{
	uint64_t end = 0;

	for (uint32_t i = 0; in->rc == 0 && i < kernel->param_count; i++) {
		const struct layout_field *param = &kernel->params[i];

		if (param->bit_size)
			refuse(in, "params", "without bitfields");
		else if (param->type->size && param->offset < end)
			in->rc = error_explain(in->reader->err, EINVAL,
					       "params[%u] starts at %lu, before the one ahead of "
					       "it ends at %lu",
					       i, param->offset, end);
		if (param->type->size)
			end = param->offset + param->type->size;
	}
	return end;
}

int entry_read_kernel(struct entry_reader *reader, const json_t *object, struct signature *kernel)
{
	struct members in = members_of(reader, object);
	uint64_t end;

	kernel->name = kept_string(&in, "name");
	kernel->symbol = kept_string(&in, "symbol");
	kernel->form = read_form(&in);
	kernel->is_typed = truth(&in, "typed", true);
	read_setting(&in, kernel);
	if (!member(&in, "params"))
		refuse(&in, "params", "given");
	read_fields(&in, "params", 0, false, &kernel->params, &kernel->param_count);
	if (kernel->form == FORM_TYPE && kernel->param_count != 1)
		refuse(&in, "params", "one field where \"form\" is \"type\"");
	end = check_params(&in, kernel);
	kernel->size = number(&in, "size", 2 * LAYOUT_MAX_SIZE, end);
	if (in.rc == 0 && kernel->size < end)
		return error_explain(reader->err, EINVAL,
				     "\"size\" is %lu, but its parameters end at %lu", kernel->size,
				     end);
	return in.rc;
}

int entry_read_type(struct entry_reader *reader, const json_t *object, struct signature *kernel)
{
	struct members in = members_of(reader, object);
	struct layout_field *field = arena_take(reader->arena, 1, sizeof(*field));

	read_setting(&in, kernel);
	if (in.rc == 0)
		in.rc = read_field(reader, object, 0, 0, field);
	if (in.rc < 0)
		return in.rc;
	kernel->name = field->name ? field->name : field->type->name;
	*field = (struct layout_field){.type = field->type};
	kernel->form = FORM_TYPE;
	kernel->is_typed = true;
	kernel->size = field->type->size;
	kernel->param_count = 1;
	kernel->params = field;
	return 0;
}
