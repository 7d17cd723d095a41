/* Finds the CUDA compiler, and what of a user's build line it should be given. */
#ifndef CULENS_PARAMS_COMPILER_H
#define CULENS_PARAMS_COMPILER_H

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/memory.h"

typedef LIST(const char *) word_list;

struct compiler {
	const char *program;
	word_list flags; /* Without those that choose the output, or that would lose types. */
	word_list
		host_flags; /* Those of them that still matter for code that nvcc has generated. */
	bool is_clang, host_is_clang, has_arch;
};

/* `flags` ends in NULL, or is NULL. Free it after a failure too. */
int compiler_find(struct compiler *compiler, char *const *flags, struct arena *arena,
		  struct error *err);
void compiler_free(struct compiler *compiler);

#endif
