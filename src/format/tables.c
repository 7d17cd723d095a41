#include "format/tables.h"

#include <stdlib.h>

#define TABLE(rows, count)                                                                         \
	{                                                                                          \
		offsetof(struct api_tables, rows), offsetof(struct api_tables, count),             \
			sizeof(*api_builtin.rows)                                                  \
	}

static const struct table {
	size_t rows, count, row_size;
} tables[] = {
	TABLE(libraries, library_count),  TABLE(functions, function_count),
	TABLE(types, type_count),	  TABLE(members, member_count),
	TABLE(constants, constant_count), TABLE(classes, class_count),
	TABLE(text, text_size),
};

/* Before each table. With its row size stated, columns can be added. */
struct table_header {
	uint32_t count, row_size;
};

#define MAX_TYPE_SIZE (64 * KIB)
#define MAX_CLASSES 32

void tables_pack(const struct api_tables *api, struct text *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		struct table_header header = {.row_size = tables[i].row_size};
		const void *rows;

		memcpy(&header.count, (const char *)api + tables[i].count, sizeof(header.count));
		memcpy(&rows, (const char *)api + tables[i].rows, sizeof(rows));
		text_append(out, &header, sizeof(header));
		text_append(out, rows, (size_t)header.count * header.row_size);
	}
}

static bool run_fits(uint64_t first, uint64_t count, uint64_t total)
{
	return first + count <= total;
}

/* Members refer only to types before `types`, so no walk of a type can loop. */
static bool members_are_valid(const struct api_tables *api, uint32_t first, uint32_t count,
			      uint32_t types, uint64_t size)
{
	if (!run_fits(first, count, api->member_count))
		return false;
	for (const struct api_member *member = api->members + first, *end = member + count;
	     member < end; member++)
		if (member->name >= api->text_size || member->type >= types ||
		    member->length > count || member->selector > count ||
		    !run_fits(member->offset, api->types[member->type].size, size))
			return false;
	return true;
}

static bool type_is_valid(const struct api_tables *api, uint32_t row)
{
	const struct api_type *type = &api->types[row];

	if (type->name >= api->text_size || !type->size || type->size > MAX_TYPE_SIZE)
		return false;
	switch (type->kind) {
	case API_STRUCT:
	case API_UNION:
		return members_are_valid(api, type->first, type->count, row, type->size);
	case API_ARRAY:
		return type->target < row &&
		       (uint64_t)type->count * api->types[type->target].size <= type->size;
	case API_POINTER:
		return type->target < row;
	default:
		return run_fits(type->first, type->count, api->constant_count);
	}
}

static bool function_is_valid(const struct api_tables *api, const struct api_function *function)
{
	uint64_t words =
		(uint64_t)function->integer_words + function->float_words + function->stack_words;

	return function->name < api->text_size && function->base_name < api->text_size &&
	       function->library < api->library_count && words <= UINT16_MAX &&
	       members_are_valid(api, function->first_param, function->param_count, api->type_count,
				 words * 8);
}

static bool tables_are_valid(const struct api_tables *api)
{
	bool valid = api->text_size && !api->text[api->text_size - 1] &&
		     api->class_count <= MAX_CLASSES && api->function_count <= UINT16_MAX;

	/* Names go to a terminal and into JSON as they are. */
	for (uint32_t i = 0; valid && i < api->text_size; i++)
		valid = !api->text[i] || (api->text[i] >= ' ' && api->text[i] <= '~' &&
					  api->text[i] != '"' && api->text[i] != '\\');
	for (uint32_t i = 0; valid && i < api->type_count; i++)
		valid = type_is_valid(api, i);
	for (uint32_t i = 0; valid && i < api->library_count; i++)
		valid = api->libraries[i].name < api->text_size &&
			api->libraries[i].result_type < api->type_count &&
			api->types[api->libraries[i].result_type].kind == API_ENUM;
	for (uint32_t i = 0; valid && i < api->function_count; i++)
		valid = function_is_valid(api, &api->functions[i]);
	for (uint32_t i = 0; valid && i < api->constant_count; i++)
		valid = api->constants[i].name < api->text_size;
	for (uint32_t i = 0; valid && i < api->class_count; i++)
		valid = api->classes[i].name < api->text_size;
	return valid;
}

struct api_tables *tables_unpack(const void *bytes, size_t size)
{
	struct api_tables *api = memory_zeroed(1, sizeof(*api) + size);
	const char *from = bytes, *end = from + size;
	char *to = (char *)(api + 1);
	size_t done = 0;

	for (; done < ARRAY_SIZE(tables) && (size_t)(end - from) >= sizeof(struct table_header);
	     done++) {
		const struct table *table = &tables[done];
		struct table_header header;

		memcpy(&header, from, sizeof(header));
		from += sizeof(header);
		if (header.row_size < table->row_size ||
		    (uint64_t)header.count * header.row_size > (size_t)(end - from))
			break;
		memcpy((char *)api + table->rows, &to, sizeof(to));
		memcpy((char *)api + table->count, &header.count, sizeof(header.count));
		for (; header.count--; from += header.row_size, to += table->row_size)
			memcpy(to, from, table->row_size);
	}
	if (done == ARRAY_SIZE(tables) && tables_are_valid(api))
		return api;
	free(api);
	return NULL;
}
