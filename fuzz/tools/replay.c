/* Stands in for libFuzzer's main: gives each file to the target once. */
#include <stdio.h>
#include <sys/stat.h>

#include "fuzz/support/fuzz.h"

__attribute__((weak)) int LLVMFuzzerInitialize(int *count, char ***words);

static bool replay(const char *path)
{
	FILE *file = fopen(path, "re");
	struct stat status;
	uint8_t *data;
	bool is_read;

	if (!file)
		return false;
	data = memory_zeroed(fstat(fileno(file), &status) ? 0 : status.st_size, 1);
	is_read = fread(data, 1, status.st_size, file) == (size_t)status.st_size;
	fclose(file);
	if (is_read)
		LLVMFuzzerTestOneInput(data, status.st_size);
	free(data);
	return is_read;
}

int main(int count, char **words)
{
	if (LLVMFuzzerInitialize)
		LLVMFuzzerInitialize(&count, &words);
	for (int i = 1; i < count; i++) {
		if (!replay(words[i])) {
			perror(words[i]);
			return 1;
		}
	}
	return 0;
}
