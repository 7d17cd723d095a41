/*
 * nvcc mangles a lambda as "Ul<parameters>E<number>_" in a kernel's symbol, but as "Unv..." in
 * its stub's, which also renumbers the substitutions ("S2_") after it. What comes before is equal,
 * and the stub takes the lambda through a typedef that is named in the kernel's way.
 */
#include "params/debug/stub_index.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/prefix.h"
#include "base/text.h"
#include "params/debug/debug_names.h"
#include "symbols/demangle.h"

#define ANY_NUMBER UINT64_MAX
#define MOST_RIVALS 1024
#define MOST_LAMBDAS 64

struct group {
	stub_group stubs;
	const char *symbol;
	LIST(const char *) lambda_types; /* Mangled. */
	size_t learnt; /* How many of the stubs have been given their registered symbol. */
};

typedef LIST(struct group *) group_list;

/* Past the lambda that starts here; or NULL. */
static const char *lambda_end(const char *at, uint64_t *number)
{
	while ((at = strchr(at, 'E'))) {
		size_t digits = strspn(++at, "0123456789");

		if (at[digits] == '_') {
			*number = hash_bytes(0, at, digits);
			return at + digits + 1;
		}
	}
	return NULL;
}

static const char *first_wrapper(const char *symbol)
{
	const char *at = strstr(symbol, "Unv");

	while (at && !starts_with(at, "Unvdl") && !starts_with(at, "Unvhdl") &&
	       !starts_with(at, "Unvdtl"))
		at = strstr(at + 1, "Unv");
	return at;
}

static void find_lambda_types(struct group *group, struct stub *stub)
{
	entry_list parameters = {0};

	stub_parameters(&stub->function, &parameters);
	for (size_t i = 0; i < parameters.count; i++) {
		Dwarf_Die type = parameters.items[i];

		for (int hops = 0; hops < 8 && entry_type(&type, &type); hops++) {
			const char *name = entry_string(&type, DW_AT_name);

			if (name && demangle_applies(name) && strstr(name, "Ul"))
				*list_push(&group->lambda_types) = name;
		}
	}
	free(parameters.items);
}

static void add_rival(struct stub_index *index, uint64_t start, uint64_t number,
		      struct group *group)
{
	group_list *rivals = map_get_or_add(&index->lambdas, start, number, sizeof(*rivals));

	if (!rivals->count || rivals->items[rivals->count - 1] != group)
		*list_push(rivals) = group;
}

static void index_lambda(struct stub_index *index, struct group *group, const char *wrapper)
{
	uint64_t start = hash_bytes(0, group->symbol, wrapper - group->symbol), number;

	find_lambda_types(group, group->stubs.items[0]);
	add_rival(index, start, ANY_NUMBER, group);
	for (size_t i = 0; i < group->lambda_types.count; i++)
		for (const char *at = group->lambda_types.items[i]; (at = strstr(at, "Ul")); at++)
			if (lambda_end(at, &number))
				add_rival(index, start, number, group);
}

void stub_index_build(struct stub_index *index, struct stubs *stubs)
{
	*index = (struct stub_index){0};
	for (size_t i = 0; i < stubs->all.count; i++) {
		struct stub *stub = &stubs->all.items[i];
		const char *wrapper = first_wrapper(stub->symbol);
		struct group *group = map_get_or_add(&index->groups, hash_string(0, stub->symbol),
						     0, sizeof(*group));

		*list_push(&group->stubs) = stub;
		group->symbol = stub->symbol;
		if (wrapper && group->stubs.count == 1)
			index_lambda(index, group, wrapper);
	}
}

/* The caller frees it. */
static char *without_substitutions(const char *at, const char *end)
{
	struct text plain = {0};

	while (at < end) {
		size_t digits =
			*at == 'S' ? strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") : 0;

		text_char(&plain, *at);
		at += *at == 'S' && at[1 + digits] == '_' ? digits + 2 : 1;
	}
	return text_string(&plain);
}

struct wanted {
	char *plain; /* Its symbol from the first lambda on, without substitutions. */
	char *demangled;
	const char *parameters; /* Or NULL. */
};

/* The demangler is the surer judge, but refuses the longest names. */
static int evidence_in_type(const struct wanted *wanted, const char *type)
{
	const char *unused, *at = type, *end;
	char *name = demangle_kernel(type, &unused);
	int evidence = wanted->parameters && strstr(wanted->parameters, name) ? MOST_LAMBDAS : 0;
	uint64_t number;

	for (int i = 0;
	     i < MOST_LAMBDAS && (at = strstr(at, "Ul")) && (end = lambda_end(at, &number)); i++) {
		char *lambda = without_substitutions(at++, end);

		evidence += !!strstr(wanted->plain, lambda);
		free(lambda);
	}
	free(name);
	return evidence;
}

/* Instances for the same lambdas differ in what follows those. */
static uint64_t likeness(const struct wanted *wanted, const struct group *group)
{
	char *plain = without_substitutions(group->symbol, strchr(group->symbol, '\0'));
	size_t ours = strlen(plain), theirs = strlen(wanted->plain), common = 0;
	uint64_t evidence = 0;

	while (common < LEAST(ours, theirs) &&
	       plain[ours - common - 1] == wanted->plain[theirs - common - 1])
		common++;
	for (size_t i = 0; i < group->lambda_types.count; i++)
		evidence += evidence_in_type(wanted, group->lambda_types.items[i]);
	free(plain);
	return (evidence << 32) + common;
}

static struct group *best_rival(const group_list *rivals, const char *symbol, const char *lambda)
{
	struct wanted wanted = {.plain = without_substitutions(lambda, strchr(lambda, '\0'))};
	struct group *best = NULL;
	uint64_t most = 0;

	wanted.demangled = demangle_kernel(symbol, &wanted.parameters);
	for (size_t i = 0; i < rivals->count; i++) {
		struct group *group = rivals->items[i];
		uint64_t score = likeness(&wanted, group);

		/* A stub that takes only other lambdas is not this kernel's, however it ends. */
		if (group->lambda_types.count && !(score >> 32))
			continue;
		if (score >= most)
			best = score > most ? group : NULL;
		most = MOST(most, score);
	}
	free(wanted.plain);
	free(wanted.demangled);
	return best;
}

stub_group *stub_index_find(const struct stub_index *index, const char *symbol)
{
	const char *at = symbol = demangle_without_unit(symbol);
	struct group *group = map_get(&index->groups, hash_string(0, symbol), 0);

	for (int i = 0;
	     !group && index->lambdas.count && i < MOST_LAMBDAS && (at = strstr(at, "Ul"));
	     i++, at++) {
		uint64_t start = hash_bytes(0, symbol, at - symbol), number = ANY_NUMBER;
		const group_list *rivals;

		lambda_end(at, &number);
		rivals = map_get(&index->lambdas, start, number);
		rivals = rivals ? rivals : map_get(&index->lambdas, start, ANY_NUMBER);
		if (rivals && rivals->count <= MOST_RIVALS)
			group = best_rival(rivals, symbol, at);
	}
	return group ? &group->stubs : NULL;
}

/* Each unit's strings come in the order of the units, as its stubs do. */
static void learn_symbol(const struct stub_index *index, const char *symbol)
{
	struct group *group = (struct group *)stub_index_find(index, symbol);

	if (!group || !strcmp(symbol, group->symbol))
		return;
	if (!starts_with(symbol, DEMANGLE_UNIT_PREFIX))
		for (size_t i = group->learnt; i < group->stubs.count; i++)
			group->stubs.items[group->learnt++]->symbol = symbol;
	else if (group->learnt < group->stubs.count)
		group->stubs.items[group->learnt++]->symbol = symbol;
}

/* Without optimisation a string may follow other constants, with no NUL between. */
static const char *symbol_start(const char *at)
{
	while (*at && !starts_with(at, DEMANGLE_UNIT_PREFIX) && !starts_with(at, "_Z"))
		at++;
	return at;
}

static void learn_from(const struct stub_index *index, const char *at, const char *end)
{
	for (const char *next; (next = memchr(at, '\0', end - at)); at = next + 1) {
		at = symbol_start(at);
		if (starts_with(at, DEMANGLE_UNIT_PREFIX) || strstr(at, "Ul"))
			learn_symbol(index, at);
	}
}

void stub_index_learn_symbols(const struct stub_index *index, struct elf_file *program)
{
	if (!index->lambdas.count && !elf_file_section(program, "__nv_module_id"))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(program->elf, section));) {
		Elf_Data *data = starts_with(elf_file_section_name(program, section), ".rodata")
					 ? elf_file_contents(program, section)
					 : NULL;

		if (data)
			learn_from(index, data->d_buf, (char *)data->d_buf + data->d_size);
	}
}

static void free_group(void *pointer)
{
	struct group *group = pointer;

	free(group->stubs.items);
	free(group->lambda_types.items);
	free(group);
}

static void free_rivals(void *rivals)
{
	free(((group_list *)rivals)->items);
	free(rivals);
}

void stub_index_free(struct stub_index *index)
{
	map_free(&index->groups, free_group);
	map_free(&index->lambdas, free_rivals);
}
