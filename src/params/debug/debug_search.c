#include "params/debug/debug_search.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/prefix.h"
#include "params/debug/debug_names.h"

struct search {
	struct scopes *scopes;
	char *wanted;	  /* Normalised. */
	const char *last; /* Its part after the last "::". */
	struct text name, plain;
	entry_list *found;
	Dwarf_Die declaration; /* Zeroed until one is met. */
};

static size_t word_length(const char *at)
{
	size_t length = 0;

	while (isalnum((unsigned char)at[length]) || at[length] == '_')
		length++;
	return length;
}

/* Compilers and people spell "unsigned long" and "3" in many ways. */
static const char *add_number_type(struct text *out, const char *at)
{
	static const char *const words[] = {"unsigned", "short", "long", "int"};
	unsigned counts[ARRAY_SIZE(words)] = {0};
	const char *start = at;

	for (size_t i = 0; i < ARRAY_SIZE(words);) {
		if (word_length(at) != strlen(words[i]) || !starts_with(at, words[i])) {
			i++;
			continue;
		}
		counts[i]++;
		at += strlen(words[i]);
		at += strspn(at, " ");
		i = 0;
	}
	if (at > start)
		text_format(out, "int%u%u%u", counts[0], counts[1], counts[2]);
	return at;
}

static const char *normalise(struct text *out, const char *at)
{
	out->length = 0;
	while (*at) {
		const char *next = add_number_type(out, at);
		size_t length = MOST(word_length(at), 1);

		if (next > at)
			length = next - at;
		else if (isdigit((unsigned char)*at))
			text_append(out, at, strspn(at, "0123456789"));
		else if (!isspace((unsigned char)*at) && !starts_with(at, "struct ") &&
			 !starts_with(at, "class ") && !starts_with(at, "union ") &&
			 !starts_with(at, "enum "))
			text_append(out, at, length);
		at += length;
	}
	return text_string(out);
}

static const char *last_part(const char *name)
{
	const char *last = name;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		depth += (*at == '<') - (*at == '>');
		if (!depth && starts_with(at, "::"))
			last = at + strlen("::");
	}
	return last;
}

static bool is_wanted(struct search *search, Dwarf_Die *die, bool with_inline)
{
	const char *own = entry_string(die, DW_AT_name), *wanted = search->wanted;
	size_t length = word_length(search->last);
	bool is_rooted = starts_with(wanted, "::");
	char *name, *last;

	if (!own || word_length(own) != length || strncmp(own, search->last, length) != 0)
		return false;
	search->name.length = 0;
	debug_name_entry(&search->name, search->scopes, die, with_inline);
	name = (char *)normalise(&search->plain, text_string(&search->name));
	last = (char *)last_part(name);
	if (!search->last[length])
		last[word_length(last)] = '\0';
	wanted += is_rooted ? strlen("::") : 0;
	if (strlen(name) < strlen(wanted))
		return false;
	last = name + strlen(name) - strlen(wanted);
	return !strcmp(last, wanted) && (last == name || (!is_rooted && last[-1] == ':'));
}

static bool visit(void *context, Dwarf_Die *die, uint64_t scope)
{
	struct search *search = context;
	int tag = dwarf_tag(die);
	Dwarf_Die type = *die;

	(void)scope;
	if (entry_is_record(die) || tag == DW_TAG_typedef || tag == DW_TAG_enumeration_type) {
		entry_follow(&type, DW_AT_signature, &type);
		if (is_wanted(search, &type, false) || is_wanted(search, &type, true))
			*(entry_flag(&type, DW_AT_declaration) ? &search->declaration
							       : list_push(search->found)) = type;
	}
	return entry_is_record(die) || tag == DW_TAG_namespace || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block;
}

bool debug_search_type(struct debug_layouts *layouts, const char *name, entry_list *found)
{
	struct search search = {.scopes = &layouts->scopes, .found = found};
	struct text wanted = {0};
	bool sound;

	search.wanted = (char *)normalise(&wanted, name);
	search.last = last_part(search.wanted);
	sound = dwarf_file_walk(layouts->file, visit, &search);
	if (!found->count && search.declaration.cu)
		*list_push(found) = search.declaration;
	text_free(&wanted);
	text_free(&search.name);
	text_free(&search.plain);
	return sound;
}
