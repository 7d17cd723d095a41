#include "params/debug/debug_names.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/prefix.h"
#include "symbols/demangle.h"

/* A damaged type may point to itself, and function types multiply. */
#define MOST_PARTS 256
#define MOST_QUALIFIERS 32
#define LONGEST_NAME (64 * KIB)

struct naming {
	struct scopes *scopes;
	unsigned parts;
};

bool debug_is_alias(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

bool debug_peel(Dwarf_Die *type)
{
	for (int i = 0; debug_is_alias(type); i++)
		if (i == MOST_ALIASES || !entry_type(type, type))
			return false;
	return true;
}

bool debug_is_lambda_wrapper(const char *name)
{
	return name && (starts_with(name, "__nv_dl_wrapper_t<") ||
			starts_with(name, "__nv_hdl_wrapper_t<"));
}

/* The comma or bracket after a template's argument, or the end of the string. */
static const char *argument_end(const char *at)
{
	for (int depth = 0; *at && (depth || (*at != ',' && *at != '>')); at++)
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
	return at;
}

/* Among a wrapper's arguments is a tag<function's type, function, ..., number>. */
static const char *add_wrapper(struct text *out, const char *wrapper)
{
	const char *tag = strstr(wrapper, "_tag<"), *end = strchr(wrapper, '<');
	const char *function = tag ? argument_end(tag + strlen("_tag<")) : "", *number;

	while (*end && *end != '>')
		end = argument_end(end + 1);
	if (*function != ',' || function > end) {
		text_add(out, "{lambda}");
		return end + !!*end;
	}
	number = argument_end(function + 1);
	function += strspn(function, ", (&");
	text_append(out, function, number - function - (number > function && number[-1] == ')'));
	while (*number == ',' && *argument_end(number + 1) == ',')
		number = argument_end(number + 1);
	text_format(out, "::{lambda#%lu}", strtoul(number + !!*number, NULL, 10));
	return end + !!*end;
}

static const char *skip_word(const char *at)
{
	while (isalnum((unsigned char)*at) || *at == '_')
		at++;
	return at;
}

/* nvcc's inventions may stand anywhere among a template's arguments. */
static void add_tidied(struct text *out, const char *at)
{
	while (*at && out->length < LONGEST_NAME) {
		if (debug_is_lambda_wrapper(at)) {
			at = add_wrapper(out, at);
		} else if (starts_with(at, "_GLOBAL__N_")) {
			text_add(out, "(anonymous namespace)");
			at = skip_word(at);
		} else if (starts_with(at, "struct lambda [] type at line ")) {
			text_add(out, "{lambda}");
			at = argument_end(at);
			at = argument_end(at + !!*at);
		} else {
			text_char(out, *at++);
		}
	}
}

/* In a cubin, "__C10" stands for no name, and "__SO__1V" for V without its virtual bases. */
static const char *own_name(Dwarf_Die *die)
{
	const char *name = entry_string(die, DW_AT_name);

	if (name && starts_with(name, "__C") && isdigit((unsigned char)name[3]))
		return NULL;
	return name;
}

/* gcc says "long unsigned int". */
static const char *usual_spelling(const char *name)
{
	static const char *const spellings[][2] = {
		{"short int", "short"},
		{"short unsigned int", "unsigned short"},
		{"long int", "long"},
		{"long unsigned int", "unsigned long"},
		{"long long int", "long long"},
		{"long long unsigned int", "unsigned long long"},
		{"__int128 unsigned", "unsigned __int128"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (!strcmp(name, spellings[i][0]))
			return spellings[i][1];
	return name;
}

static void add_plain(struct text *out, const char *name)
{
	struct text symbol = {0};
	const char *parameters;
	char *demangled;

	if (starts_with(name, "__SO__"))
		text_format(&symbol, "_Z%s", name + strlen("__SO__"));
	else if (demangle_applies(name))
		text_add(&symbol, name);
	demangled = symbol.length ? demangle_kernel(text_string(&symbol), &parameters) : NULL;
	add_tidied(out, demangled ? demangled : usual_spelling(name));
	free(demangled);
	text_free(&symbol);
}

static void add_scopes(struct text *out, struct scopes *scopes, Dwarf_Die *die, bool with_inline,
		       int depth)
{
	Dwarf_Die declaration = entry_declaration(*die),
		  *around = scopes_around(scopes, &declaration), outer;
	const char *name;

	if (!around || depth == MOST_QUALIFIERS)
		return;
	outer = *around;
	entry_follow(&outer, DW_AT_signature, &outer);
	name = own_name(&outer);
	add_scopes(out, scopes, &outer, with_inline, depth + 1);
	/* nvcc gives the unnamed namespace a name. */
	if (name && !starts_with(name, "_GLOBAL__N_") &&
	    (with_inline || !entry_flag(&outer, DW_AT_export_symbols))) {
		add_plain(out, name);
		text_add(out, "::");
	}
}

void debug_name_entry(struct text *out, struct scopes *scopes, Dwarf_Die *die, bool with_inline)
{
	const char *name = own_name(die);

	if (name && !demangle_applies(name))
		add_scopes(out, scopes, die, with_inline, 0);
	if (name)
		add_plain(out, name);
}

static bool ends_with(const char *string, const char *ending)
{
	size_t length = strlen(string);

	return length >= strlen(ending) && !strcmp(string + length - strlen(ending), ending);
}

/* "size_t" says more than what it means. "_Type" and "Traits<T>::pointer" say less. */
static bool typedef_helps(struct scopes *scopes, Dwarf_Die *die)
{
	const char *name = entry_string(die, DW_AT_name), *meant_name;
	Dwarf_Die meant = *die, *outer;

	if (!name || !debug_peel(&meant))
		return name;
	meant_name = own_name(&meant);
	/* nvcc's stubs name types by their mangling on the device, where a lambda is still one. */
	if (demangle_applies(name))
		return meant_name && strstr(meant_name, "dl_wrapper_t<") && strlen(name) < 1000;
	if (dwarf_tag(&meant) == DW_TAG_array_type)
		return dwarf_hasattr(&meant, DW_AT_GNU_vector);
	if (!meant_name &&
	    (entry_is_record(&meant) || dwarf_tag(&meant) == DW_TAG_enumeration_type))
		return true;
	outer = scopes_around(scopes, die);
	return *name != '_' && strcmp(name, "type") != 0 && !ends_with(name, "_type") &&
	       !(outer && entry_is_record(outer));
}

static void add_type(struct text *out, struct naming *naming, Dwarf_Die *type,
		     struct text *declarator);

/* The type of an entry, around what is declared with it. */
static void add_type_of(struct text *out, struct naming *naming, Dwarf_Die *die,
			struct text *declarator)
{
	Dwarf_Die type;

	add_type(out, naming, entry_type(die, &type) ? &type : NULL, declarator);
}

static void prepend(struct text *text, const char *start)
{
	size_t length = strlen(start);

	text_room(text, length);
	memmove(text->bytes + length, text->bytes, text->length);
	memcpy(text->bytes, start, length);
	text->length += length;
}

static void bind_tightly(struct text *declarator)
{
	if (declarator->length && *declarator->bytes != '[') {
		prepend(declarator, "(");
		text_char(declarator, ')');
	}
}

static void add_dimensions(struct text *declarator, Dwarf_Die *array)
{
	Dwarf_Die range;

	bind_tightly(declarator);
	entry_for_each_child(&range, array)
		if (declarator->length < LONGEST_NAME)
			text_format(declarator, "[%lu]", debug_range_count(&range));
}

static void add_parameters(struct text *declarator, struct naming *naming, Dwarf_Die *function)
{
	const char *separator = "";
	Dwarf_Die parameter;

	bind_tightly(declarator);
	text_char(declarator, '(');
	entry_for_each_child(&parameter, function) {
		struct text inner = {0};

		if (entry_flag(&parameter, DW_AT_artificial) || naming->parts > MOST_PARTS)
			continue;
		text_add(declarator, separator);
		separator = ", ";
		if (dwarf_tag(&parameter) == DW_TAG_formal_parameter)
			add_type_of(declarator, naming, &parameter, &inner);
		else
			text_add(declarator, "...");
		text_free(&inner);
	}
	text_char(declarator, ')');
}

static void add_member_pointer(struct text *declarator, struct naming *naming, Dwarf_Die *pointer)
{
	struct text start = {0};
	Dwarf_Die record;

	if (entry_follow(pointer, DW_AT_containing_type, &record))
		debug_name_entry(&start, naming->scopes, &record, false);
	text_add(&start, "::*");
	prepend(declarator, text_string(&start));
	text_free(&start);
}

/* It matters only behind a pointer. gcc repeats it for an array and for its elements. */
static void add_const(struct text *out, struct text *declarator, Dwarf_Die *type)
{
	Dwarf_Die inner;

	if (!declarator->length || *declarator->bytes == '[')
		return;
	if (entry_type(type, &inner) && dwarf_tag(&inner) == DW_TAG_pointer_type)
		prepend(declarator, "const ");
	else if (!ends_with(text_string(out), "const "))
		text_add(out, "const ");
}

/* Adds what a type does to the one that it is made from. False if it has a name instead. */
static bool add_derivation(struct text *out, struct naming *naming, Dwarf_Die *type,
			   struct text *declarator)
{
	switch (dwarf_tag(type)) {
	case DW_TAG_pointer_type:
		prepend(declarator, "*");
		return true;
	case DW_TAG_reference_type:
		prepend(declarator, "&");
		return true;
	case DW_TAG_rvalue_reference_type:
		prepend(declarator, "&&");
		return true;
	case DW_TAG_ptr_to_member_type:
		add_member_pointer(declarator, naming, type);
		return true;
	case DW_TAG_array_type:
		add_dimensions(declarator, type);
		return true;
	case DW_TAG_subroutine_type:
		add_parameters(declarator, naming, type);
		return true;
	case DW_TAG_const_type:
		add_const(out, declarator, type);
		return true;
	case DW_TAG_typedef:
		return !typedef_helps(naming->scopes, type);
	default:
		return debug_is_alias(type);
	}
}

static void add_type(struct text *out, struct naming *naming, Dwarf_Die *type,
		     struct text *declarator)
{
	size_t before = out->length;

	if (++naming->parts > MOST_PARTS || declarator->length > LONGEST_NAME) {
		text_add(out, "...");
		return;
	}
	if (type && add_derivation(out, naming, type, declarator)) {
		add_type_of(out, naming, type, declarator);
		return;
	}
	if (type)
		debug_name_entry(out, naming->scopes, type, false);
	else
		text_add(out, "void");
	/* clang gives a closure no name, and hardly anything else is an unnamed class. */
	if (type && out->length == before && dwarf_tag(type) == DW_TAG_class_type) {
		add_scopes(out, naming->scopes, type, false, 0);
		text_add(out, "{lambda}");
	}
	if (!declarator->length)
		return;
	if (out->length == before)
		text_add(out, "(unnamed)");
	if (*declarator->bytes != '[')
		text_char(out, ' ');
	text_append(out, declarator->bytes, declarator->length);
}

void debug_name_type(struct text *out, struct scopes *scopes, Dwarf_Die *type)
{
	struct naming naming = {.scopes = scopes};
	struct text declarator = {0};

	add_type(out, &naming, type, &declarator);
	text_free(&declarator);
}

uint64_t debug_range_count(Dwarf_Die *range)
{
	uint64_t lower = entry_number(range, DW_AT_lower_bound, 0);

	return entry_number(range, DW_AT_count,
			    entry_number(range, DW_AT_upper_bound, lower - 1) + 1 - lower);
}
