#include "params/debug/stubs.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/prefix.h"
#include "base/text.h"
#include "params/debug/debug_names.h"

#define CLANG_MARK STUB_MARK "_"
#define MOST_POINTERS 16

/* Of nvcc's stubs in one unit, which wait for the host's function of their kernel's name. */
struct waiting {
	LIST(size_t) stubs;
	Dwarf_Die kernel;
	bool is_sure;
};

struct search {
	struct stubs *stubs;
	Dwarf_Die unit;	     /* Of the stubs that are waiting. */
	struct map names;    /* Has a key for the scope and identifier of each. */
	struct map waiting;  /* By that, and the hash of their types. */
	struct map declared; /* The same, by the address of the kernel's declaration. */
	struct map unscoped; /* The same, as if they were in no namespace. */
	entry_list parameters;
};

static void add_parameters(Dwarf_Die *parent, entry_list *parameters, bool in_pack)
{
	Dwarf_Die die;

	entry_for_each_child(&die, parent) {
		if (dwarf_tag(&die) == DW_TAG_formal_parameter)
			*list_push(parameters) = die;
		else if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack && !in_pack)
			add_parameters(&die, parameters, true);
	}
}

void stub_parameters(Dwarf_Die *function, entry_list *parameters)
{
	parameters->count = 0;
	add_parameters(function, parameters, false);
}

bool stub_parameter_type(const struct stub *stub, Dwarf_Die *parameter, Dwarf_Die *type)
{
	if (!entry_type(parameter, type))
		return false;
	return !stub->by_reference || dwarf_tag(type) != DW_TAG_reference_type ||
	       entry_type(type, type);
}

static bool is_indirect(Dwarf_Die *type)
{
	int tag = dwarf_tag(type);

	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type;
}

/* Equal for a stub and its kernel, within a unit. It tells overloads and instances apart. */
static uint64_t hash_types(struct search *search, struct stub *stub)
{
	uint64_t hash = 0;

	stub_parameters(&stub->function, &search->parameters);
	for (size_t i = 0; i < search->parameters.count; i++) {
		Dwarf_Die type;
		bool known = stub_parameter_type(stub, &search->parameters.items[i], &type) &&
			     debug_peel(&type);

		for (int n = 0; known && n < MOST_POINTERS && is_indirect(&type); n++) {
			hash = hash_word(hash, 1);
			known = entry_type(&type, &type) && debug_peel(&type);
		}
		hash = hash_word(hash, known ? hash_string(0, entry_string(&type, DW_AT_name)) : 0);
	}
	return hash;
}

/* Reads "_ZN2ns4stepE..." as far as "step". Returns the scope inside that. */
static uint64_t read_identifier(struct stubs *stubs, struct stub *stub)
{
	const char *at = stub->symbol + strlen("_Z"), *last = at;
	bool nested = *at == 'N';
	uint64_t scope = 0;
	size_t length = 0;

	for (at += nested; isdigit((unsigned char)at[*at == 'L']) && (nested || !length);) {
		char *start;
		size_t stated = strtoul(at + (*at == 'L'), &start, 10);

		if (strnlen(start, stated) < stated)
			break;
		scope = entry_scope(scope, start, stated);
		last = start;
		length = stated;
		at = start + length;
	}
	stub->identifier = arena_bytes(&stubs->arena, last, length);
	return scope;
}

/* nvcc mangles the name of every stub, but the host's function shows an extern "C". */
static bool has_c_linkage(Dwarf_Die *kernel)
{
	Dwarf_Die declaration = entry_declaration(*kernel);
	const char *name = entry_string(kernel, DW_AT_name);

	return entry_flag(&declaration, DW_AT_external) && !entry_linkage_name(kernel) && name &&
	       !strchr(name, '<');
}

static void offer_kernel(struct search *search, Dwarf_Die *die, uint64_t scope)
{
	uint64_t types = hash_types(search, &(struct stub){.function = *die});
	struct waiting *waiting = map_get(&search->waiting, scope, types);

	if (waiting && (!waiting->is_sure || entry_flag(&waiting->kernel, DW_AT_declaration))) {
		waiting->kernel = *die;
		waiting->is_sure = true;
		map_put(&search->declared, (uintptr_t)die->addr, 0, waiting);
	}
	/* clang, as nvcc's host compiler, takes an extern "C" out of its namespace. */
	waiting = waiting ? NULL : map_get(&search->unscoped, scope, types);
	if (waiting && !waiting->is_sure && has_c_linkage(die))
		waiting->kernel = *die;
}

static bool visit_kernel(void *context, Dwarf_Die *die, uint64_t scope)
{
	struct search *search = context;
	struct waiting *waiting;
	Dwarf_Die declaration;
	const char *name;

	if (dwarf_tag(die) != DW_TAG_subprogram || dwarf_hasattr(die, DW_AT_abstract_origin))
		return dwarf_tag(die) == DW_TAG_namespace;
	if (entry_follow(die, DW_AT_specification, &declaration)) {
		waiting = map_get(&search->declared, (uintptr_t)declaration.addr, 0);
		if (waiting)
			waiting->kernel = *die;
		return false;
	}
	name = entry_string(die, DW_AT_name);
	scope = name ? entry_scope(scope, name, strcspn(name, "<")) : 0;
	if (map_get(&search->names, scope, 0))
		offer_kernel(search, die, scope);
	return false;
}

static void find_kernels(struct search *search)
{
	if (search->waiting.count)
		entry_walk(&search->unit, visit_kernel, search);
	for (size_t i = 0; i < search->waiting.capacity; i++) {
		struct waiting *waiting = search->waiting.entries[i].value;

		for (size_t n = 0; waiting && waiting->kernel.cu && n < waiting->stubs.count; n++) {
			struct stub *stub = &search->stubs->all.items[waiting->stubs.items[n]];

			stub->kernel = waiting->kernel;
			if (has_c_linkage(&stub->kernel))
				stub->symbol = stub->identifier;
		}
		if (waiting)
			free(waiting->stubs.items);
	}
	map_free(&search->waiting, free);
	map_free(&search->names, NULL);
	map_free(&search->declared, NULL);
	map_free(&search->unscoped, NULL);
}

static void add_nvcc_stub(struct search *search, Dwarf_Die *die, const char *symbol)
{
	struct stub stub = {.symbol = symbol, .function = *die, .by_reference = true};
	uint64_t scope = read_identifier(search->stubs, &stub), types = hash_types(search, &stub);
	uint64_t bare = entry_scope(0, stub.identifier, strlen(stub.identifier));
	struct waiting *waiting;

	if (die->cu != search->unit.cu) {
		find_kernels(search);
		dwarf_diecu(die, &search->unit, NULL, NULL);
	}
	waiting = map_get_or_add(&search->waiting, scope, types, sizeof(*waiting));
	map_put(&search->unscoped, bare, types, waiting);
	map_put(&search->names, scope, 0, waiting);
	map_put(&search->names, bare, 0, waiting);
	*list_push(&waiting->stubs) = search->stubs->all.count;
	*list_push(&search->stubs->all) = stub;
}

/* "_Z20__device_stub__plaini" launches "_Z5plaini", and "__device_stub__plain" "plain". */
static void add_clang_stub(struct search *search, Dwarf_Die *die, const char *linkage_name)
{
	const char *mark = strstr(linkage_name, CLANG_MARK), *digits = mark;
	struct text symbol = {0};

	if (!mark)
		return;
	if (mark > linkage_name) {
		/* A namespace's name may end in digits too, so the names are read from the start.
		 */
		char *name = (char *)linkage_name + strspn(linkage_name, "_ZNL");
		size_t length = 0;

		while (name < mark && length < (size_t)(mark - name)) {
			digits = name + length + (name[length] == 'L');
			length = strtoul(digits, &name, 10);
			if (!length)
				return;
		}
		if (name != mark || length <= strlen(CLANG_MARK))
			return;
		text_append(&symbol, linkage_name, digits - linkage_name);
		text_unsigned(&symbol, length - strlen(CLANG_MARK));
	}
	text_add(&symbol, mark + strlen(CLANG_MARK));
	*list_push(&search->stubs->all) =
		(struct stub){.symbol = arena_string(&search->stubs->arena, text_string(&symbol)),
			      .function = *die,
			      .kernel = *die};
	text_free(&symbol);
}

static bool visit_stub(void *context, Dwarf_Die *die, uint64_t scope)
{
	const char *name, *linkage_name;

	(void)scope;
	if (dwarf_tag(die) != DW_TAG_subprogram)
		return dwarf_tag(die) == DW_TAG_namespace;
	if (dwarf_hasattr(die, DW_AT_abstract_origin) || dwarf_hasattr(die, DW_AT_declaration))
		return false;
	name = entry_string(die, DW_AT_name);
	if (name && starts_with(name, STUB_MARK "_Z"))
		add_nvcc_stub(context, die, name + strlen(STUB_MARK));
	else if ((linkage_name = entry_linkage_name(die)) || name)
		add_clang_stub(context, die, linkage_name ? linkage_name : name);
	return false;
}

bool stubs_find(struct stubs *stubs, struct dwarf_file *file)
{
	struct search search = {.stubs = stubs};
	bool sound = dwarf_file_walk(file, visit_stub, &search);

	find_kernels(&search);
	free(search.parameters.items);
	return sound;
}

void stubs_free(struct stubs *stubs)
{
	free(stubs->all.items);
	arena_free(&stubs->arena);
}
