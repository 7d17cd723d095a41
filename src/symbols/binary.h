/* Turns addresses in one executable or shared library into functions and source lines. */
#ifndef CULENS_SYMBOLS_BINARY_H
#define CULENS_SYMBOLS_BINARY_H

#include <stddef.h>
#include <stdint.h>

#define BINARY_MAX_INLINED 32

struct source_place {
	const char *function; /* Demangled, without return type and parameters; or NULL. */
	const char *file;     /* Or NULL. */
	uint32_t line;	      /* Or 0. */
};

struct binary;

/*
 * Takes over the descriptor. `path` is where the file was, for finding its debug file. Returns
 * NULL if it is no ELF file, or if a build id is given and the file has another.
 */
struct binary *binary_open(int fd, const char *path, const uint8_t *build_id, size_t build_id_size);

/*
 * `address` is as the file has it, and lies inside an instruction. Gives the innermost inlined
 * function first, and the one that has the code last. Returns how many; 0 in stripped code.
 * The strings last until the next call.
 */
size_t binary_resolve(struct binary *binary, uint64_t address,
		      struct source_place places[BINARY_MAX_INLINED]);

void binary_close(struct binary *binary);

#endif
