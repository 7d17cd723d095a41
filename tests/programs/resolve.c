/*
 * Usage: resolve FILE [BUILD-ID]. For each hexadecimal address on stdin, prints a line of
 * "function|file|line" with tabs between them. Exits with 1 if the file is refused.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "symbols/binary.h"

int main(int argc, char **argv)
{
	struct source_place places[BINARY_MAX_INLINED];
	struct binary *binary;
	size_t id_size = 0;
	uint8_t id[64];
	char line[64];

	for (const char *at = argc > 2 ? argv[2] : ""; *at && id_size < sizeof(id); at += 2)
		id[id_size++] = strtoul((char[]){at[0], at[1], '\0'}, NULL, 16);
	binary = binary_open(open(argv[1], O_RDONLY | O_NONBLOCK), argv[1], id, id_size);
	if (!binary)
		return 1;
	setlinebuf(stdout);
	puts("open");
	while (fgets(line, sizeof(line), stdin)) {
		size_t count = binary_resolve(binary, strtoull(line, NULL, 16), places);

		for (const struct source_place *at = places; at < places + count; at++)
			printf("%s%s|%s|%u", at == places ? "" : "\t",
			       at->function ? at->function : "", at->file ? at->file : "",
			       at->line);
		putchar('\n');
	}
	binary_close(binary);
	return 0;
}
