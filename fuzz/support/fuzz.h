/* What the fuzz targets share. docs/limits.md says how to run them. */
#ifndef CULENS_FUZZ_FUZZ_H
#define CULENS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert, it also holds in an optimised build. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* The input up to its first NUL, in a block of just that size. The caller frees it. */
static inline char *fuzz_string(const uint8_t *data, size_t size)
{
	return memory_string((const char *)data, size);
}

enum fuzz_slot {
	SLOT_INPUT,
	SLOT_SECOND_INPUT,
	SLOTS,
};

/* Fills a file in memory, and gives its path, which is the same in every run. */
char *fuzz_file(enum fuzz_slot slot, const void *bytes, size_t size);
int fuzz_descriptor(enum fuzz_slot slot);

/* Inputs name other files: sources, debug files, members. Meanwhile only the slots can be read. */
void fuzz_confine(bool is_confined);

/* What a command promises of its standard output. */
enum fuzz_form {
	OUTPUT_TEXT, /* UTF-8 with nothing that a terminal would obey. */
	OUTPUT_JSON,
	OUTPUT_JSON_LINES,
	OUTPUT_BYTES,
};

/* Runs a command, holds its output to its form, and returns its status. `words` ends in NULL. */
int fuzz_command(int (*command)(char **words), char **words, enum fuzz_form form);

/* That of the latest command. */
const struct text *fuzz_output(void);

void fuzz_require_utf8(const char *bytes, size_t size);
void fuzz_require_text(const char *bytes, size_t size);

/* `culens params` on a file, or with `option` as "--layout", in a way that its size picks. */
void fuzz_params(char *option, char *path, size_t size);

#endif
