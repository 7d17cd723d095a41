#include "params/spelling.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "symbols/demangle.h"

uint64_t kernel_identity(const struct signature *kernel)
{
	return hash_string(0, kernel->symbol ? kernel->symbol : kernel->name);
}

static void spell_symbol(struct arena *arena, const char *symbol, struct spelling *spelling)
{
	const char *list, *type;
	char *bare = demangle_kernel(symbol, &list);
	struct text name = {0};
	size_t length;

	spelling->name = spelling->bare = arena_string(arena, bare);
	if (list) {
		text_add(&name, bare);
		text_char(&name, '(');
		text_add(&name, list);
		text_char(&name, ')');
		spelling->name = arena_bytes(arena, name.bytes, name.length);
	}
	while (list && (type = demangle_next_parameter(&list, &length)))
		*list_push(&spelling->types) = arena_bytes(arena, type, length);
	text_free(&name);
	free(bare);
}

const struct spelling *speller_name(struct speller *speller, const struct signature *kernel)
{
	uint64_t identity = kernel_identity(kernel);
	struct spelling *spelling = map_get_or_add(&speller->by_symbol, identity,
						   hash_string(0, kernel->name), sizeof(*spelling));

	if (spelling->name)
		return spelling;
	spelling->identity = identity;
	snprintf(spelling->tag, sizeof(spelling->tag), "#%06x", (unsigned)identity & 0xffffff);
	if (kernel->symbol)
		spell_symbol(&speller->arena, kernel->symbol, spelling);
	if (!spelling->name || (kernel->name && strcmp(kernel->name, spelling->name) != 0))
		spelling->name = spelling->bare =
			kernel->name ? arena_string(&speller->arena, kernel->name) : "(unnamed)";
	return spelling;
}

/* PTX gives a struct as an array of bytes, and a pointer as a number. */
static void rename_type(struct layout_type *type, const char *name)
{
	size_t length = strlen(name);

	if (type->element)
		*type = (struct layout_type){.size = type->size, .align = type->align};
	if (length && name[length - 1] == '*' && type->size == LAYOUT_POINTER_SIZE &&
	    !type->field_count)
		type->kind = LAYOUT_POINTER;
	type->name = name;
}

struct signature speller_complete(struct speller *speller, const struct signature *kernel)
{
	const struct spelling *spelling = speller_name(speller, kernel);
	struct signature complete = *kernel;

	complete.name = spelling->name;
	if (kernel->is_typed || spelling->types.count != kernel->param_count)
		return complete;
	speller->params.count = speller->types.count = 0;
	for (uint32_t i = 0; i < kernel->param_count; i++) {
		*list_push(&speller->params) = kernel->params[i];
		*list_push(&speller->types) = *kernel->params[i].type;
	}
	for (uint32_t i = 0; i < kernel->param_count; i++) {
		rename_type(&speller->types.items[i], spelling->types.items[i]);
		speller->params.items[i].type = &speller->types.items[i];
	}
	complete.params = speller->params.items;
	return complete;
}

static void free_spelling(void *spelling)
{
	free(((struct spelling *)spelling)->types.items);
	free(spelling);
}

void speller_free(struct speller *speller)
{
	map_free(&speller->by_symbol, free_spelling);
	arena_free(&speller->arena);
	free(speller->params.items);
	free(speller->types.items);
	*speller = (struct speller){0};
}

bool name_is_reserved(const char *name)
{
	return name && name[0] == '_' && (name[1] == '_' || isupper((unsigned char)name[1]));
}

void spell_field(struct text *out, const struct signature *kernel, const struct layout_field *field)
{
	size_t index = ((uintptr_t)field - (uintptr_t)kernel->params) / sizeof(*field);

	if (index < kernel->param_count && kernel->form == FORM_TYPE)
		text_add(out, kernel->name ? kernel->name : "(unnamed)");
	else if (field->name)
		text_add(out, field->name);
	else if (index < kernel->param_count)
		text_format(out, "arg%zu", index);
	else
		text_add(out, field->is_base ? "(base)" : "(unnamed)");
}
