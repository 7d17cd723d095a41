#include "params/catalog.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_NOTES 100

const char *kernel_form_name(enum kernel_form form)
{
	static const char *const names[KERNEL_FORMS] = {"cubin", "ptx", "source", "layout", "type"};

	return names[form];
}

void catalog_note(struct catalog *catalog, const char *pattern, ...)
{
	char note[2 * sizeof(struct error)];
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(note, sizeof(note), pattern, arguments);
	va_end(arguments);
	for (size_t i = 0; i < catalog->notes.count; i++)
		if (!strcmp(catalog->notes.items[i], note))
			return;
	if (catalog->notes.count <= MAX_NOTES) {
		const char *kept = catalog->notes.count < MAX_NOTES
					   ? arena_string(&catalog->arena, note)
					   : "there were more notes than these";

		*list_push(&catalog->notes) = kept;
	}
}

static const struct layout_type *find_type(const struct layout_type *type, const char *name)
{
	const struct layout_type *found = NULL;

	if (type->name && !strcmp(type->name, name))
		return type;
	for (uint32_t i = 0; !found && i < type->field_count; i++)
		found = find_type(type->fields[i].type, name);
	return type->element ? find_type(type->element, name) : found;
}

static const struct layout_type *find_type_of(const struct signature *kernel, const char *name)
{
	if (kernel->form == FORM_TYPE && kernel->name && !strcmp(kernel->name, name))
		return kernel->params->type;
	return find_type(
		&(struct layout_type){.fields = kernel->params, .field_count = kernel->param_count},
		name);
}

void catalog_keep_type(struct catalog *catalog, size_t first, const char *name)
{
	size_t count = catalog->kernels.count;

	catalog->kernels.count = first;
	for (size_t i = first; i < count; i++) {
		struct signature kernel = catalog->kernels.items[i];
		const struct layout_type *type = find_type_of(&kernel, name);
		struct layout_field *field;

		if (!type)
			continue;
		field = arena_take(&catalog->arena, 1, sizeof(*field));
		field->type = type;
		*list_push(&catalog->kernels) = (struct signature){
			.name = arena_string(&catalog->arena, name),
			.origin = kernel.origin,
			.form = FORM_TYPE,
			.target = kernel.target,
			.stated_limit = kernel.stated_limit,
			.size = type->size,
			.param_count = 1,
			.params = field,
			.is_typed = true,
		};
	}
}

void catalog_adopt(struct catalog *catalog, struct catalog *other)
{
	for (size_t i = 0; i < other->kernels.count; i++)
		*list_push(&catalog->kernels) = other->kernels.items[i];
	for (size_t i = 0; i < other->notes.count; i++)
		catalog_note(catalog, "%s", other->notes.items[i]);
	catalog->is_of_failure |= other->is_of_failure;
	arena_adopt(&catalog->arena, &other->arena);
	catalog_free(other);
}

void catalog_free(struct catalog *catalog)
{
	arena_free(&catalog->arena);
	free(catalog->kernels.items);
	free(catalog->notes.items);
	*catalog = (struct catalog){0};
}
