#include "base/escape.h"
#include "views/arguments.h"
#include "views/names.h"

#define BRIEF_ELEMENTS 16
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

static void print_param(const struct printer *printer, const struct param *param,
			const uint8_t *bytes)
{
	uint64_t bits = api_load(bytes, param->size);

	if (!param_is_scalar(param))
		(param->size % 4 ? print_bytes : print_words)(printer, bytes, param->size);
	else if (param->kind == PARAM_POINTER)
		print_address(printer->out, bits);
	else if (param->kind == PARAM_SIGNED)
		text_signed(printer->out, sign_extend(bits, param->size));
	else if (param->kind == PARAM_REAL)
		text_real(printer->out, real_from_bits(bits, param->size), param->size);
	else if (param->kind == PARAM_BOOL)
		text_add(printer->out, bits ? "true" : "false");
	else if (param->kind == PARAM_UNSIGNED || bits < SMALL_NUMBER)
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
	text_char(printer->out, '[');
	for (uint32_t i = 0; i < value->kernel->param_count; i++) {
		const struct param *param = &value->kernel->params[i];

		text_add(printer->out, i ? ", " : "");
		if (!param_is_recorded(value, param) ||
		    (i == 2 * BRIEF_ELEMENTS && !printer->verbose)) {
			text_add(printer->out, "...");
			break;
		}
		print_param(printer, param, value->bytes + param->offset);
	}
	text_char(printer->out, ']');
}

static const char *constant_of(const struct printer *printer, const struct value *value)
{
	return api_constant_name(printer->api, value->type, value->bits);
}

static void print_handle(const struct printer *printer, const struct value *value)
{
	if (value->kernel)
		print_kernel(printer, value->kernel);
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

	text_char(printer->out, '[');
	for (int count = 0; element && (printer->verbose || count < BRIEF_ELEMENTS); count++) {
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
	       !value_is_output(field) &&
	       (field->kernel || constant_of(printer, field) ||
		(field->number && (top || field->type->count)));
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
