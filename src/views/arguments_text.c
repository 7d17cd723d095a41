#include <strings.h>

#include "base/escape.h"
#include "views/arguments.h"
#include "views/names.h"
#include "views/typed_values.h"

#define BRIEF_ELEMENTS 16
#define BRIEF_RESULTS 2
#define BRIEF_STRING 120
#define BRIEF_BYTES 16
#define BRIEF_KERNEL_NAME 80
/* Below this, a parameter of unknown type is more likely a count than an address or a float. */
#define SMALL_NUMBER (1 << 24)

struct printer {
	struct text *out;
	const struct api_tables *api;
	bool verbose;
};

static void print_address(struct text *out, uint64_t address)
{
	if (address)
		text_hex(out, address);
	else
		text_add(out, "NULL");
}

static void print_kernel(const struct printer *printer, const struct kernel *kernel)
{
	size_t length = strlen(kernel->name), stem = strcspn(kernel->name, "<");

	if (printer->verbose || length <= BRIEF_KERNEL_NAME || stem == length) {
		escape_terminal(printer->out, kernel->name, length);
		return;
	}
	/* The first template arguments often tell one kernel of a family from another. */
	escape_terminal(printer->out, kernel->name, MOST(stem + 1, BRIEF_KERNEL_NAME));
	text_add(printer->out, "...>");
}

static void print_bytes(const struct printer *printer, const uint8_t *bytes, size_t size)
{
	size_t shown = printer->verbose ? size : LEAST(size, BRIEF_BYTES);

	text_char(printer->out, '{');
	text_unsigned(printer->out, size);
	text_add(printer->out, " bytes: ");
	text_hex_bytes(printer->out, bytes, shown);
	text_add(printer->out, shown < size ? "...}" : "}");
}

/* A struct passed to a kernel is mostly pointers and sizes, which read best as words. */
static void print_words(const struct printer *printer, const uint8_t *bytes, size_t size)
{
	size_t shown = printer->verbose ? size : LEAST(size, 24), step = size % 8 ? 4 : 8;

	text_char(printer->out, '{');
	for (size_t at = 0; at < shown; at += step) {
		if (at)
			text_char(printer->out, ' ');
		text_hex(printer->out, api_load(bytes + at, step));
	}
	if (shown < size)
		text_format(printer->out, " ... %zu bytes", size);
	text_char(printer->out, '}');
}

void param_text(struct text *out, const struct param *param, const uint8_t *bytes, bool verbose)
{
	const struct printer *printer = &(struct printer){out, NULL, verbose};
	uint64_t bits = api_load(bytes, param->size);

	if (!param_is_scalar(param))
		(param->size % 4 ? print_bytes : print_words)(printer, bytes, param->size);
	else if (param->kind == LAYOUT_POINTER)
		print_address(printer->out, bits);
	else if (param->kind == LAYOUT_SIGNED)
		text_signed(printer->out, sign_extend(bits, param->size));
	else if (param->kind == LAYOUT_REAL)
		text_real(printer->out, real_from_bits(bits, param->size), param->size);
	else if (param->kind == LAYOUT_BOOL)
		text_add(printer->out, bits ? "true" : "false");
	else if (param->kind == LAYOUT_UNSIGNED || bits < SMALL_NUMBER)
		text_unsigned(printer->out, bits);
	else
		text_hex(printer->out, bits);
}

static void print_params(const struct printer *printer, const struct value *value)
{
	if (!params_are_known(value)) {
		print_address(printer->out, value->bits);
		return;
	}
	if (value->typed) {
		typed_values_text(printer->out, value, printer->verbose);
		return;
	}
	text_char(printer->out, '[');
	for (uint32_t i = 0; i < value->kernel->param_count; i++) {
		const struct param *param = &value->kernel->params[i];

		text_add(printer->out, i ? ", " : "");
		if (!param_is_recorded(value, param) ||
		    (i == 2 * BRIEF_ELEMENTS && !printer->verbose)) {
			text_add(printer->out, "...");
			break;
		}
		param_text(printer->out, param, value->bytes + param->offset, printer->verbose);
	}
	text_char(printer->out, ']');
}

void launch_params_text(struct text *out, const struct value *params, bool verbose)
{
	print_params(&(struct printer){out, NULL, verbose}, params);
}

static const char *constant_of(const struct printer *printer, const struct value *value)
{
	return api_constant_name(printer->api, value->type, value->bits);
}

static void print_scalar(const struct printer *printer, const struct value *value);

static void print_extents(struct text *out, const int64_t *extents, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		text_char(out, i ? ',' : '[');
		text_signed(out, extents[i]);
	}
	text_char(out, ']');
}

static void print_shape(struct text *out, const struct shape *shape)
{
	enum layout layout = shape_layout(shape);

	text_add(out, shape->element->name);
	print_extents(out, shape->dims, shape->rank);
	if (layout == LAYOUT_CHANNELS_LAST)
		text_add(out, ":NHWC");
	if (layout == LAYOUT_STRIDED) {
		text_char(out, ':');
		print_extents(out, shape->strides, shape->rank);
	}
}

static void print_work(struct text *out, const struct work *work)
{
	const char *separator = "(";

	for (uint32_t i = 0; i < LEAST(work->operation_count, WORK_OPERATIONS); i++) {
		text_add(out, i ? "+" : "");
		text_add(out, work->operations[i].bytes);
	}
	text_add(out, work->operation_count > WORK_OPERATIONS ? "+..." : "");
	for (uint32_t i = 0; i < work->operand_count; i++, separator = ", ") {
		text_format(out, "%s%s=", separator, work->operands[i].name.bytes);
		print_shape(out, &work->operands[i].shape);
	}
	if (work->beta != 0) {
		text_format(out, "%sbeta=", separator);
		text_real(out, work->beta, sizeof(float));
	}
	text_add(out, work->operand_count || work->beta != 0 ? ")" : "");
}

static void print_settings(const struct printer *printer, const struct descriptor *descriptor)
{
	for (size_t i = 0; i < descriptor->settings.count; i++) {
		const struct setting *setting = &descriptor->settings.items[i];

		text_format(printer->out, "%s%s=%s", i ? ", " : "{", setting->name.bytes,
			    setting->is_list ? "[" : "");
		for (uint32_t at = 0; at < setting->count; at++) {
			text_add(printer->out, at ? "," : "");
			print_scalar(printer, &(struct value){.type = setting->type,
							      .bits = setting->bits[at]});
		}
		text_add(printer->out, setting->is_list ? "]" : "");
	}
	text_char(printer->out, '}');
}

static void print_descriptor(const struct printer *printer, const struct descriptor *descriptor)
{
	if (descriptor->shape.rank)
		print_shape(printer->out, &descriptor->shape);
	else if (descriptor->work)
		print_work(printer->out, descriptor->work);
	else
		print_settings(printer, descriptor);
}

static void print_handle(const struct printer *printer, const struct value *value)
{
	if (value->kernel)
		print_kernel(printer, value->kernel);
	else if (value->descriptor)
		print_descriptor(printer, value->descriptor);
	else if (value->number)
		text_format(printer->out, "%s#%lu", api_text(printer->api, value->type->name),
			    value->number);
	else if (constant_of(printer, value))
		text_add(printer->out, constant_of(printer, value));
	else
		print_address(printer->out, value->bits);
}

static void print_scalar(const struct printer *printer, const struct value *value)
{
	struct text *out = printer->out;
	uint32_t size = value->type->size;
	const char *name;

	switch (value->type->kind) {
	case API_ENUM:
		name = constant_of(printer, value);
		if (name)
			text_add(out, name);
		else
			text_signed(out, sign_extend(value->bits, size));
		break;
	case API_FLAGS:
		if (!name_flags(out, printer->api, value->type, value->bits))
			(value->bits ? text_hex : text_unsigned)(out, value->bits);
		break;
	case API_SIGNED:
		text_signed(out, sign_extend(value->bits, size));
		break;
	case API_UNSIGNED:
		text_unsigned(out, value->bits);
		break;
	case API_BYTE_COUNT:
		text_size(out, value->bits);
		break;
	case API_FLOAT:
		text_real(out, real_from_bits(value->bits, size), size);
		break;
	case API_HANDLE:
	case API_KERNEL:
		print_handle(printer, value);
		break;
	default:
		(size == 8 ? print_address : text_hex)(out, value->bits);
	}
}

static void print_value(const struct printer *printer, const struct value *value);

static void print_list(const struct printer *printer, const struct value *list)
{
	const struct value *element = list->children;
	/* A search's results are many, and the best come first. */
	int brief = element && element->form == VALUE_FIELDS && value_is_output(list)
			    ? BRIEF_RESULTS
			    : BRIEF_ELEMENTS;

	text_char(printer->out, '[');
	for (int count = 0; element && (printer->verbose || count < brief); count++) {
		text_add(printer->out, count ? ", " : "");
		print_value(printer, element);
		element = element->next;
	}
	text_add(printer->out, element || list->cut ? ", ...]" : "]");
}

static bool is_quiet(const struct printer *printer, const struct value *field)
{
	uint32_t role = field->member->role;

	return !printer->verbose && !field->bits &&
	       (role == API_ROLE_QUIET_IF_ZERO || role == API_ROLE_KERNEL_EXTRA);
}

/* stream#2 and saxpy say what they are; in a struct, only a stream is always the one meant. */
static bool speaks_for_itself(const struct printer *printer, const struct value *field, bool top)
{
	return field->form == VALUE_SCALAR && api_type_is_handle(field->type) &&
	       !value_is_output(field) && !field->descriptor &&
	       (field->kernel || constant_of(printer, field) ||
		(field->number && (top || field->type->count)));
}

/* Whether `shape` is xDesc, and `address` is x or xData. */
static bool is_shape_of(const struct printer *printer, const struct value *shape,
			const struct value *address)
{
	const char *name, *other;
	size_t stem;

	if (!shape->descriptor || !shape->descriptor->shape.rank ||
	    address->type->kind != API_ADDRESS)
		return false;
	name = api_text(printer->api, shape->member->name);
	other = api_text(printer->api, address->member->name);
	stem = strlen(name) - LEAST(strlen(name), strlen("Desc"));
	return !strncasecmp(name, other, stem) && (!other[stem] || !strcmp(other + stem, "Data"));
}

static void print_tensor(const struct printer *printer, const struct value *shape,
			 const struct value *address)
{
	text_format(printer->out, "%s=", api_text(printer->api, address->member->name));
	print_shape(printer->out, &shape->descriptor->shape);
	text_char(printer->out, '@');
	print_address(printer->out, address->bits);
}

/* Returns the last field that it has printed. */
static const struct value *print_field(const struct printer *printer, const struct value *field,
				       bool top)
{
	uint32_t role = field->member->role;
	const struct value *y = field->next, *z = y ? y->next : NULL;

	if ((role == API_ROLE_GRID || role == API_ROLE_BLOCK) && z) {
		text_format(printer->out, "%s=(%lu,%lu,%lu)",
			    role == API_ROLE_GRID ? "grid" : "block", field->bits, y->bits,
			    z->bits);
		return z;
	}
	if (y && (is_shape_of(printer, field, y) || is_shape_of(printer, y, field))) {
		print_tensor(printer, field->descriptor ? field : y, field->descriptor ? y : field);
		return y;
	}
	if (field->form == VALUE_PARAMS) {
		text_add(printer->out, params_are_known(field) ? "params=" : "kernelParams=");
	} else if (!speaks_for_itself(printer, field, top)) {
		text_add(printer->out, api_text(printer->api, field->member->name));
		text_add(printer->out,
			 value_is_output(field) && field->form != VALUE_UNFOLLOWED ? " -> " : "=");
	}
	print_value(printer, field);
	return field;
}

static void print_fields(const struct printer *printer, const struct value *fields, bool top)
{
	const char *separator = "";

	for (const struct value *field = fields->children; field; field = field->next) {
		if (is_quiet(printer, field))
			continue;
		text_add(printer->out, separator);
		field = print_field(printer, field, top);
		separator = ", ";
	}
}

static void print_value(const struct printer *printer, const struct value *value)
{
	size_t shown = printer->verbose ? value->size : LEAST(value->size, BRIEF_STRING);

	switch (value->form) {
	case VALUE_SCALAR:
		print_scalar(printer, value);
		break;
	case VALUE_UNFOLLOWED:
		print_address(printer->out, value->bits);
		break;
	case VALUE_TEXT:
		escape_quoted(printer->out, (const char *)value->bytes, shown);
		text_add(printer->out, value->cut || shown < value->size ? "..." : "");
		break;
	case VALUE_BYTES:
		print_bytes(printer, value->bytes, value->size);
		break;
	case VALUE_LIST:
		print_list(printer, value);
		break;
	case VALUE_FIELDS:
		text_char(printer->out, '{');
		print_fields(printer, value, false);
		text_char(printer->out, '}');
		break;
	case VALUE_PARAMS:
		print_params(printer, value);
		break;
	}
}

void arguments_text(struct text *out, const struct api_tables *api, const struct value *arguments,
		    bool verbose)
{
	print_fields(&(struct printer){out, api, verbose}, arguments, true);
}
