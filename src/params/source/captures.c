/*
 * The file has these, among line markers, even where a kernel is too large to compile:
 *
 *	struct _ZZ2goPfEUliE_ { float *out; struct Table table; };
 *	__global__ extern void _Z4eachIZ2goPfEUliE_EviT_(int, struct _ZZ2goPfEUliE_);
 */
#include "params/source/captures.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/prefix.h"
#include "base/text_file.h"
#include "params/debug/debug_kernel.h"

#define LARGEST_FILE (256 * MIB)

struct word {
	const char *start;
	size_t length;
};

/* A member or a parameter. */
struct item {
	struct word name,
		record; /* The second is empty unless it is a struct or an array of them. */
};

typedef LIST(struct item) item_list;

struct lowered {
	struct map lists;   /* By the name of a struct or a kernel: what follows its bracket. */
	struct map visited; /* By a type's fields. */
	struct arena *arena;
	bool has_gaps;
};

static struct word word_at(const char *at)
{
	struct word word = {at + strspn(at, " \n"), 0};

	while (isalnum((unsigned char)word.start[word.length]) || word.start[word.length] == '_' ||
	       word.start[word.length] & 0x80)
		word.length++;
	return word;
}

static uint64_t key_of(struct word word)
{
	return hash_bytes(0, word.start, word.length);
}

static void note_list(struct lowered *lowered, struct word name, const char *opening)
{
	const char *after = name.start + name.length;

	if (starts_with(after, opening) && !map_get(&lowered->lists, key_of(name), 0))
		map_put(&lowered->lists, key_of(name), 0, (char *)after + strlen(opening));
}

static void index_file(struct lowered *lowered, const char *at)
{
	for (const char *end, *found; *at; at = end + !!*end) {
		end = strchrnul(at, '\n');
		if (starts_with(at, "struct ") || starts_with(at, "union "))
			note_list(lowered, word_at(strchr(at, ' ')), " {");
		else if (memmem(at, end - at, "__global__", strlen("__global__")) &&
			 (found = memmem(at, end - at, " void ", strlen(" void "))))
			note_list(lowered, word_at(found + strlen(" void ")), "(");
	}
}

/* Returns where the item ends. Its name is the last word before any array's or function's part. */
static const char *read_item(const char *at, struct item *item)
{
	bool is_named = false;
	int depth = 0;

	*item = (struct item){0};
	while (*at && (depth || !strchr(",;)}", *at))) {
		struct word word = word_at(at);

		if (*at == '#') {
			at = strchrnul(at, '\n');
		} else if (word.length) {
			at = word.start + word.length;
			is_named |= starts_with(word.start, "__attribute__") && item->name.length;
			if (starts_with(word.start, "struct ") || starts_with(word.start, "union "))
				item->record = word_at(at);
			else if (!is_named)
				item->name = word;
		} else {
			if (*at == '*')
				item->record.length = 0;
			is_named |= strchr("[:)", *at) && item->name.length;
			depth += (*at == '(') - (*at == ')');
			at++;
		}
	}
	return at;
}

static void read_items(const struct lowered *lowered, struct word owner, item_list *items)
{
	const char *at = map_get(&lowered->lists, key_of(owner), 0);

	for (struct item item; at && *at && !strchr(")}", *at); at += *at == ',' || *at == ';') {
		at = read_item(at, &item);
		if (item.name.length && !starts_with(item.name.start, "__nv_no_debug_dummy"))
			*list_push(items) = item;
	}
}

static bool is_capture(const struct layout_field *field, uint32_t index)
{
	char *end;

	return field->name && *field->name == 'f' &&
	       strtoul(field->name + 1, &end, 10) == index + 1 && !*end;
}

static void visit(struct lowered *lowered, const struct layout_type *type, struct word record);

/* Empty bases are not in the C, so fields are paired by their names and bases by their order. */
static void visit_members(struct lowered *lowered, const struct layout_type *type,
			  const item_list *items)
{
	size_t next = 0;

	for (uint32_t i = 0; i < type->field_count; i++) {
		const struct layout_field *field = &type->fields[i];
		const char *start = field->is_base ? "__b_" : field->name;

		for (size_t n = next; start && field->type->size && n < items->count; n++) {
			struct word name = items->items[n].name;

			if (starts_with(name.start, start) &&
			    (field->is_base || name.length == strlen(start))) {
				visit(lowered, field->type, items->items[n].record);
				next = n + 1;
				break;
			}
		}
	}
}

static void name_captures(struct lowered *lowered, const struct layout_type *type,
			  const item_list *items)
{
	struct layout_field *fields = (struct layout_field *)type->fields;
	uint32_t count = 0;

	while (count < type->field_count && is_capture(&fields[count], count))
		count++;
	if (items->count < count || items->count > type->field_count) {
		lowered->has_gaps = true;
		return;
	}
	for (uint32_t i = 0; i < count; i++) {
		struct word name = items->items[i].name;

		if (starts_with(name.start, "__T"))
			fields[i].name = fields[i].type->kind == LAYOUT_POINTER ? "this" : "*this";
		else
			fields[i].name = arena_bytes(lowered->arena, name.start, name.length);
	}
}

static void visit(struct lowered *lowered, const struct layout_type *type, struct word record)
{
	item_list items = {0};

	while (type->element)
		type = type->element;
	if (!record.length || !type->field_count ||
	    map_put(&lowered->visited, (uintptr_t)type->fields, 0, lowered))
		return;
	read_items(lowered, record, &items);
	if (is_capture(type->fields, 0) && memmem(record.start, record.length, "Ul", 2))
		name_captures(lowered, type, &items);
	visit_members(lowered, type, &items);
	free(items.items);
}

static void visit_kernel(struct lowered *lowered, struct signature *kernel)
{
	item_list items = {0};

	read_items(lowered, word_at(kernel->symbol), &items);
	for (uint32_t i = 0; items.count == kernel->param_count && i < items.count; i++)
		visit(lowered, kernel->params[i].type, items.items[i].record);
	if (items.count == kernel->param_count && !lowered->has_gaps)
		kernel->caveat = NULL;
	free(items.items);
}

void captures_name(const char *path, struct catalog *catalog, size_t first)
{
	struct lowered lowered = {.arena = &catalog->arena};
	struct text text = {0};
	struct error ignored;

	for (size_t i = first; i < catalog->kernels.count; i++) {
		if (catalog->kernels.items[i].caveat != debug_captures_caveat)
			continue;
		if (!text.bytes && !text_file_load(path, LARGEST_FILE, &text, &ignored))
			index_file(&lowered, text_string(&text));
		visit_kernel(&lowered, &catalog->kernels.items[i]);
	}
	map_free(&lowered.lists, NULL);
	map_free(&lowered.visited, NULL);
	text_free(&text);
}
