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
	/* Without those that choose the output, or that would lose types. */
	word_list flags;
	/* Those that still matter for code that nvcc has generated, and for any C++ at all. */
	word_list host_flags, driver_flags;
	word_list sources; /* What the line compiles as CUDA. */
	bool is_clang, host_is_clang, has_arch;
};

/* Whether it is the name of a compiler, or of what runs one. */
bool compiler_starts_line(const char *word);

/* `words` ends in NULL, or is NULL. Free the compiler after a failure too. */
int compiler_read_line(struct compiler *compiler, char *const *words, struct error *err);

/* Gives it a program, unless the line has. */
int compiler_find(struct compiler *compiler, struct arena *arena, struct error *err);
void compiler_free(struct compiler *compiler);

#endif
