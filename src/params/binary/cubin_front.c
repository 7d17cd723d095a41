#include "params/binary/cubin_front.h"

#include <elf.h>

#include "base/prefix.h"
#include "params/binary/cubin_records.h"

/* zstd unpacks 128 KiB at a time, so a smaller cubin has nothing to gain. */
#define SMALLEST (160 * KIB)

/* Both the sections' names and the symbols' begin with this one. */
#define FIRST_NAME ".shstrtab"
/* Each kernel has a section of this name and its own, and nothing else has. */
#define BANK_PREFIX ".nv.constant0."

struct param_bank {
	uint32_t symbol;
	uint16_t base, size;
};

struct front {
	struct unpacker *unpacker;
	const char *bytes;
	size_t at;
	size_t kernels_left;
	size_t name_bytes_left;	    /* Kernels share no names, so theirs fit in the table. */
	struct span names, symbols; /* Each may run on past its real end. */
	struct record_reader reader;
};

static bool has(struct front *front, size_t size)
{
	return unpack_until(front->unpacker, front->at + size);
}

/* Goes to the next place that has these bytes. */
static bool find(struct front *front, const void *wanted, size_t size)
{
	while (has(front, size)) {
		size_t room = front->unpacker->unpacked.length - front->at;
		const char *from = front->bytes + front->at;
		const char *found = size == 1 ? memchr(from, *(const char *)wanted, room)
					      : memmem(from, room, wanted, size);

		front->at += found ? (size_t)(found - from) : room - size + 1;
		if (found)
			return true;
	}
	return false;
}

/* NULL at the end. */
static const char *take_string(struct front *front)
{
	const char *string = front->bytes + front->at;

	if (!find(front, "", 1))
		return NULL;
	front->at++;
	return string;
}

/* Ends just after the first of the symbols' names. */
static bool count_kernels(struct front *front)
{
	const char *name;

	if (!has(front, sizeof(Elf64_Ehdr)) || !cubin_starts(front->bytes, sizeof(Elf64_Ehdr)))
		return false;
	front->at = sizeof(Elf64_Ehdr) + 1;
	if (!(name = take_string(front)) || strcmp(name, FIRST_NAME) != 0)
		return false;
	while ((name = take_string(front)) && strcmp(name, FIRST_NAME) != 0) {
		if (!strcmp(name, ".debug_info"))
			return false;
		front->kernels_left += starts_with(name, BANK_PREFIX);
	}
	front->names.bytes = name ? name - 1 : NULL;
	return name && front->kernels_left && front->kernels_left <= MAX_KERNELS;
}

/* The first symbol is all zeros, as is the padding before it. The second is not. */
static bool find_symbols(struct front *front)
{
	static const Elf64_Sym first;

	if (!find(front, &first, sizeof(first)))
		return false;
	front->name_bytes_left = front->names.size =
		front->bytes + ++front->at - front->names.bytes;
	while (has(front, 1) && !front->bytes[front->at])
		front->at++;
	front->at -= front->at % _Alignof(Elf64_Sym);
	front->symbols.bytes = front->bytes + front->at - sizeof(first);
	return true;
}

/* Each function's records begin with the toolkit's version. */
static bool find_records(struct front *front)
{
	static const struct record first = {FORMAT_SIZED, INFO_TOOLKIT, sizeof(uint32_t)};

	if (!find(front, &first, sizeof(first)))
		return false;
	front->symbols.size = front->bytes + front->at - front->symbols.bytes;
	return true;
}

/* Passes one function's records. `bank` stays zeroed unless it is a kernel with parameters. */
static bool take_records(struct front *front, struct span *out, struct param_bank *bank)
{
	struct record record;

	*out = (struct span){front->bytes + front->at, 0};
	while (has(front, sizeof(record))) {
		size_t size = sizeof(record);

		memcpy(&record, front->bytes + front->at, sizeof(record));
		if (!record.format || record.format > FORMAT_SIZED ||
		    (out->size && record.attribute == INFO_TOOLKIT))
			return out->size;
		size += record.format == FORMAT_SIZED ? record.value : 0;
		if (!has(front, size))
			return false;
		if (record.attribute == INFO_PARAM_BANK && size == sizeof(record) + sizeof(*bank))
			memcpy(bank, front->bytes + front->at + sizeof(record), sizeof(*bank));
		front->at += size;
		out->size += size;
	}
	return false;
}

static bool kernel_name(struct front *front, uint32_t bank_symbol, struct span *out)
{
	size_t prefix = strlen(BANK_PREFIX);
	Elf64_Sym symbol;

	if (bank_symbol >= front->symbols.size / sizeof(symbol))
		return false;
	memcpy(&symbol, front->symbols.bytes + bank_symbol * sizeof(symbol), sizeof(symbol));
	if (!span_string(front->names, symbol.st_name, out) || out->size <= prefix ||
	    out->size > front->name_bytes_left || !starts_with(out->bytes, BANK_PREFIX))
		return false;
	front->name_bytes_left -= out->size;
	*out = (struct span){out->bytes + prefix, out->size - prefix};
	return true;
}

static bool read_kernels(struct front *front)
{
	const struct catalog *catalog = front->reader.catalog;
	struct error ignored;

	while (front->kernels_left) {
		struct param_bank bank = {0};
		struct span records, name;

		if (!take_records(front, &records, &bank))
			return false;
		if (!bank.symbol)
			continue;
		if (!kernel_name(front, bank.symbol, &name) ||
		    records_add_kernel(&front->reader, name, records, &ignored) < 0 ||
		    catalog->kernels.items[catalog->kernels.count - 1].size != bank.size)
			return false;
		front->kernels_left--;
	}
	return true;
}

bool cubin_read_front(struct unpacker *unpacker, const struct fatbin_entry *entry,
		      const struct image *image, struct pool *pool, struct catalog *catalog)
{
	struct front front = {
		.unpacker = unpacker,
		.reader = {.image = image, .pool = pool, .catalog = catalog},
	};
	size_t first = catalog->kernels.count;
	bool is_read;

	/* After half of it, there is too little left to gain. */
	if (entry->size < SMALLEST || !image->target.sm ||
	    !unpack_begin(unpacker, entry, entry->size / 2))
		return false;
	front.bytes = unpacker->unpacked.bytes;
	is_read = count_kernels(&front) && find_symbols(&front) && find_records(&front) &&
		  read_kernels(&front);
	if (!is_read)
		catalog->kernels.count = first;
	record_reader_free(&front.reader);
	return is_read;
}
