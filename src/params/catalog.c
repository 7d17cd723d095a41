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

void catalog_adopt(struct catalog *catalog, struct catalog *other)
{
	for (size_t i = 0; i < other->kernels.count; i++)
		*list_push(&catalog->kernels) = other->kernels.items[i];
	for (size_t i = 0; i < other->notes.count; i++)
		catalog_note(catalog, "%s", other->notes.items[i]);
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
