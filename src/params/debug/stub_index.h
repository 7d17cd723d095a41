/* Which stubs a kernel's symbol may belong to. */
#ifndef CULENS_PARAMS_STUB_INDEX_H
#define CULENS_PARAMS_STUB_INDEX_H

#include "params/debug/stubs.h"

/* Stubs of one symbol, from different units, in order. */
typedef LIST(struct stub *) stub_group;

struct stub_index {
	struct map groups;  /* By symbol. */
	struct map lambdas; /* Lists of groups, by what comes before the lambda and its number. */
};

/* The stubs must stay where they are. */
void stub_index_build(struct stub_index *index, struct stubs *stubs);
void stub_index_free(struct stub_index *index);

/* NULL if there is none, or no telling which. */
stub_group *stub_index_find(const struct stub_index *index, const char *symbol);

/*
 * Gives stubs the symbols under which the program registers their kernels, where those differ.
 * The file must stay open for as long as they are used.
 */
void stub_index_learn_symbols(const struct stub_index *index, struct elf_file *program);

#endif
