#include "fuzz/support/excerpt.h"

static const struct api_tables *const api = &api_builtin;

/* The row here plus one, or 0. */
static uint32_t place_of(const struct excerpt *excerpt, enum excerpt_table table, uint32_t row)
{
	return (uintptr_t)map_get(&excerpt->places, table, row);
}

static uint32_t add(struct excerpt *excerpt, enum excerpt_table table, uint32_t row,
		    const void *bytes, size_t size)
{
	uintptr_t place = excerpt->rows[table].length / (table == EXCERPT_TEXT ? 1 : size);

	text_append(&excerpt->rows[table], bytes, size);
	if (table != EXCERPT_CONSTANTS)
		map_put(&excerpt->places, table, row, (void *)(place + 1));
	return place;
}

static uint32_t add_name(struct excerpt *excerpt, uint32_t name)
{
	uint32_t place = place_of(excerpt, EXCERPT_TEXT, name);
	const char *text = api_text(api, name);

	return place ? place - 1 : add(excerpt, EXCERPT_TEXT, name, text, strlen(text) + 1);
}

static uint32_t add_type(struct excerpt *excerpt, uint32_t row);

static uint32_t add_members(struct excerpt *excerpt, uint32_t first, uint32_t count)
{
	uint32_t start;

	/* Their types' own members must not come between them. */
	for (uint32_t row = first; row < first + count; row++)
		add_type(excerpt, api->members[row].type);
	start = excerpt_tables(excerpt).member_count;
	for (uint32_t row = first; row < first + count; row++) {
		struct api_member member = api->members[row];

		member.name = add_name(excerpt, member.name);
		member.type = add_type(excerpt, member.type);
		add(excerpt, EXCERPT_MEMBERS, row, &member, sizeof(member));
	}
	return start;
}

static uint32_t add_constants(struct excerpt *excerpt, uint32_t first, uint32_t count)
{
	uint32_t start = excerpt_tables(excerpt).constant_count;

	for (uint32_t row = first; row < first + count; row++) {
		struct api_constant constant = api->constants[row];

		constant.name = add_name(excerpt, constant.name);
		add(excerpt, EXCERPT_CONSTANTS, row, &constant, sizeof(constant));
	}
	return start;
}

static uint32_t add_type(struct excerpt *excerpt, uint32_t row)
{
	uint32_t place = place_of(excerpt, EXCERPT_TYPES, row);
	struct api_type type = api->types[row];

	if (place)
		return place - 1;
	type.name = add_name(excerpt, type.name);
	if (type.kind == API_POINTER || type.kind == API_ARRAY)
		type.target = add_type(excerpt, type.target);
	else if (type.kind == API_STRUCT || type.kind == API_UNION)
		type.first = add_members(excerpt, type.first, type.count);
	else
		type.first = add_constants(excerpt, type.first, type.count);
	return add(excerpt, EXCERPT_TYPES, row, &type, sizeof(type));
}

uint32_t excerpt_add_function(struct excerpt *excerpt, uint32_t function)
{
	uint32_t place = place_of(excerpt, EXCERPT_FUNCTIONS, function);
	struct api_function row = api->functions[function];

	if (place)
		return place - 1;
	row.name = add_name(excerpt, row.name);
	row.base_name = add_name(excerpt, row.base_name);
	row.first_param = add_members(excerpt, row.first_param, row.param_count);
	return add(excerpt, EXCERPT_FUNCTIONS, function, &row, sizeof(row));
}

uint32_t excerpt_member(const struct excerpt *excerpt, uint32_t member)
{
	uint32_t place = place_of(excerpt, EXCERPT_MEMBERS, member);

	return place ? place - 1 : member % (excerpt_tables(excerpt).member_count + 1);
}

struct excerpt excerpt_start(void)
{
	struct excerpt excerpt = {0};

	for (uint32_t row = 0; row < api->library_count; row++) {
		struct api_library library = api->libraries[row];

		library.name = add_name(&excerpt, library.name);
		library.soname = add_name(&excerpt, library.soname);
		library.prefix = add_name(&excerpt, library.prefix);
		library.result_type = add_type(&excerpt, library.result_type);
		add(&excerpt, EXCERPT_LIBRARIES, row, &library, sizeof(library));
	}
	for (uint32_t row = 0; row < api->class_count; row++)
		add(&excerpt, EXCERPT_CLASSES, row,
		    &(struct api_class){add_name(&excerpt, api->classes[row].name)},
		    sizeof(struct api_class));
	return excerpt;
}

#define TABLE(field, count, table)                                                                 \
	.field = (const void *)excerpt->rows[table].bytes,                                         \
	.count = excerpt->rows[table].length / sizeof(*api->field)

struct api_tables excerpt_tables(const struct excerpt *excerpt)
{
	return (struct api_tables){
		TABLE(libraries, library_count, EXCERPT_LIBRARIES),
		TABLE(functions, function_count, EXCERPT_FUNCTIONS),
		TABLE(types, type_count, EXCERPT_TYPES),
		TABLE(members, member_count, EXCERPT_MEMBERS),
		TABLE(constants, constant_count, EXCERPT_CONSTANTS),
		TABLE(classes, class_count, EXCERPT_CLASSES),
		TABLE(text, text_size, EXCERPT_TEXT),
	};
}

void excerpt_free(struct excerpt *excerpt)
{
	for (int table = 0; table < EXCERPT_TABLES; table++)
		text_free(&excerpt->rows[table]);
	map_free(&excerpt->places, NULL);
}
