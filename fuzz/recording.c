/* The container of a recording: its header, its chunks, and the shape of its tables. */
#include "fuzz/support/script.h"

/* No mutation would get past a checksum by itself. */
static void mend_checks(char *file, size_t size)
{
	struct file_header header;
	struct chunk_header chunk;

	if (size >= sizeof(header)) {
		memcpy(&header, file, sizeof(header));
		header.check = file_checksum(&header, offsetof(struct file_header, check));
		memcpy(file, &header, sizeof(header));
	}
	for (size_t at = sizeof(header); at + sizeof(chunk) <= size; at++) {
		if (file[at] != *CHUNK_MAGIC)
			continue;
		memcpy(&chunk, file + at, sizeof(chunk));
		chunk.check = file_checksum(&chunk, offsetof(struct chunk_header, check));
		if (!memcmp(chunk.magic, CHUNK_MAGIC, sizeof(chunk.magic)))
			memcpy(file + at, &chunk, sizeof(chunk));
	}
}

/* The first byte picks the view, and whether the checks are mended. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *file;

	if (!size--)
		return 0;
	file = memory_copy(data + 1, size);
	if (*data < 0xc0)
		mend_checks(file, size);
	fuzz_view(fuzz_file(SLOT_INPUT, file, size), *data, false);
	free(file);
	return 0;
}
