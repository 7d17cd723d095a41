/* A Python code object's line table, in each version's form, and its names in each width. */
#include "agent/python.h"
#include "agent/python_layout.h"
#include "fuzz/support/fuzz.h"

#define LARGEST_CHARACTER 0x10ffff
#define COMPACT 8

struct python_interpreter python;

/* These stand for CPython's objects. The layout below says where their fields are. */
struct code {
	const void *file, *name, *lines;
	int first_line;
};

struct sequence {
	size_t length;
	uint64_t hash;
	uint32_t state; /* Of a string, whose characters follow. Bytes begin here. */
};

struct choices {
	uint8_t version, width;
	uint16_t offset;
	int32_t first_line;
};

/* In a block that ends with the data. */
static struct sequence *sequence_of(const uint8_t *data, size_t length, size_t width, size_t start)
{
	char *block = memory_zeroed(start + length * width, 1);

	memcpy(block, &length, sizeof(length));
	memcpy(block + start, data, length * width);
	return (struct sequence *)block;
}

static struct sequence *string_of(const uint8_t *data, size_t size, unsigned width)
{
	struct sequence *string = sequence_of(data, size / width, width, sizeof(*string));
	uint32_t *wide = (uint32_t *)(string + 1);

	string->state = COMPACT | width;
	for (size_t i = 0; width == sizeof(*wide) && i < string->length; i++)
		wide[i] %= LARGEST_CHARACTER + 1;
	return string;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct python_source source;
	struct choices choices;
	struct code code;

	if (size < sizeof(choices))
		return 0;
	memcpy(&choices, data, sizeof(choices));
	data += sizeof(choices);
	size -= sizeof(choices);
	python.layout = (struct python_layout){
		.minor = 9 + choices.version % 3,
		.code = {offsetof(struct code, file), offsetof(struct code, name),
			 offsetof(struct code, first_line), .lines = offsetof(struct code, lines)},
		.string = {.compact_size = sizeof(struct sequence)},
	};
	code.file = code.name = string_of(data, size, 1U << choices.width % 3);
	code.lines = sequence_of(data, size, 1, PYTHON_BYTES_DATA);
	code.first_line = choices.first_line;
	python_describe(&(struct python_frame){&code, .offset = choices.offset}, &source);
	python_hash_source((const char *)&code);
	REQUIRE(source.line <= INT32_MAX);
	fuzz_require_utf8(source.file, strlen(source.file));
	free((void *)code.file);
	free((void *)code.lines);
	return 0;
}
