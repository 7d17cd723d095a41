/* Changes to a script that leave it whole, so that nearly every run gets far into the model. */
#include "fuzz/support/script.h"

#define MOST_REPEATS 40
#define MOST_KINDS 64

/* libFuzzer's own. A build that only replays has none, and mutates nothing. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

struct mutation {
	struct script script;
	unsigned seed;
	size_t index; /* Of the entry to change. */
	struct script_entry *entry;
	struct record *record;
};

static size_t below(struct mutation *of, size_t count)
{
	return count ? rand_r(&of->seed) % count : 0;
}

static struct script_entry *any_entry(struct mutation *of)
{
	return of->script.entries.items[below(of, of->script.entries.count)];
}

/* An extreme, a near miss, or a number that the script has elsewhere: a handle, key or address. */
static uint64_t other_number(struct mutation *of, uint64_t old)
{
	const struct record *other = script_record(any_entry(of));

	switch (below(of, 6)) {
	case 0:
		return (1ULL << below(of, 64)) - below(of, 2);
	case 1:
		return below(of, 2) ? below(of, 4) : ~(uint64_t)below(of, 4);
	case 2:
		return old + below(of, 33) - 16;
	case 3:
		return old ^ 1ULL << below(of, 64);
	default:
		return other->words ? other->payload[below(of, other->words)] : 0;
	}
}

static void change_word(struct mutation *of)
{
	uint64_t *word = &of->record->payload[below(of, of->record->words)];

	if (of->record->words)
		*word = other_number(of, *word);
}

static void change_half_word(struct mutation *of)
{
	uint32_t *half = (uint32_t *)of->record->payload + below(of, 2UL * of->record->words);

	if (of->record->words)
		*half = other_number(of, *half);
}

static void change_bytes(struct mutation *of)
{
	size_t size = of->record->words * 8UL;

	if (size)
		LLVMFuzzerMutate((uint8_t *)of->record->payload, size, size);
}

static void change_length(struct mutation *of)
{
	size_t words =
		below(of, 2) ? below(of, of->record->words) : of->record->words + below(of, 8);
	struct script_entry *entry =
		memory_zeroed(1, sizeof(*entry) + sizeof(*of->record) + words * 8);

	of->record->words = LEAST(of->record->words, words);
	memcpy(entry, of->entry, script_entry_size(of->entry));
	script_record(entry)->words = words;
	free(of->entry);
	of->script.entries.items[of->index] = entry;
}

static void change_header(struct mutation *of)
{
	struct record *record = of->record;

	switch (below(of, 7)) {
	case 0:
		record->kind = below(of, MOST_KINDS);
		break;
	case 1:
		record->depth = other_number(of, record->depth);
		break;
	case 2:
		record->flags ^= 1U << below(of, 12);
		break;
	case 3:
		record->tid = other_number(of, record->tid);
		break;
	case 4:
		of->entry->image = other_number(of, of->entry->image);
		break;
	default:
		record->result = below(of, 2) ? script_record(any_entry(of))->result
					      : (int32_t)other_number(of, record->result);
	}
}

static void change_function(struct mutation *of)
{
	int function = script_function(of->entry->function_name);
	size_t count = api_builtin.function_count;

	if (function < 0) {
		of->record->function = other_number(of, of->record->function);
		return;
	}
	/* Its neighbours are its kin, and often take the same arguments. */
	function = (int)(below(of, 2) ? below(of, count) : function + count + below(of, 17) - 8);
	of->entry->function_name = script_name_of(&api_builtin, function % count);
}

static void change_time(struct mutation *of)
{
	uint64_t *time = below(of, 2) ? &of->entry->start_ns : &of->entry->duration_ns;

	*time = below(of, 3) ? other_number(of, *time) : any_entry(of)->start_ns;
}

static void delay_the_rest(struct mutation *of)
{
	uint64_t delay = 1ULL << below(of, 64);

	for (size_t i = of->index; i < of->script.entries.count; i++)
		of->script.entries.items[i]->start_ns += delay;
}

static void insert(struct script *script, size_t index, struct script_entry *entry)
{
	struct script_entry **end = list_push(&script->entries);

	for (; end > script->entries.items + index; end--)
		end[0] = end[-1];
	*end = entry;
}

static void copy_elsewhere(struct mutation *of)
{
	const struct script_entry *from = any_entry(of);
	struct script_entry *copy = memory_copy(from, script_entry_size(from));

	copy->start_ns = of->entry->start_ns;
	insert(&of->script, of->index, copy);
}

/* With one word that steps on, as the address of a block that leaks does. */
static void repeat(struct mutation *of)
{
	size_t word = below(of, of->record->words + 1UL), count = 1 + below(of, MOST_REPEATS);
	uint64_t pause = 1ULL << below(of, 36), step = 1ULL << below(of, 24);

	for (size_t i = 1; i <= count; i++) {
		struct script_entry *copy = memory_copy(of->entry, script_entry_size(of->entry));

		copy->start_ns += i * pause;
		if (word < of->record->words)
			script_record(copy)->payload[word] += i * step;
		insert(&of->script, of->index + i, copy);
	}
	for (size_t i = of->index + count + 1; i < of->script.entries.count; i++)
		of->script.entries.items[i]->start_ns += count * pause;
}

static void remove_some(struct mutation *of)
{
	for (size_t left = 1UL << below(of, 6); left-- && of->index < of->script.entries.count;) {
		free(of->script.entries.items[of->index]);
		list_remove(&of->script.entries, of->index);
	}
}

static void change_view(struct mutation *of)
{
	of->script.head.view = below(of, UINT16_MAX);
}

static void change_patch(struct mutation *of)
{
	struct script_head *head = &of->script.head;
	uint8_t *bytes = (uint8_t *)&head->patches[below(of, ARRAY_SIZE(head->patches))];

	for (size_t i = 0; i < sizeof(*head->patches); i++)
		bytes[i] = below(of, 256);
}

static void (*const changes[])(struct mutation *) = {
	change_word,  change_word,  change_word,     change_half_word, change_half_word,
	change_bytes, change_bytes, change_length,   change_header,    change_header,
	change_time,  change_view,  change_function, delay_the_rest,   copy_elsewhere,
	repeat,	      remove_some,
};

size_t script_mutate(uint8_t *data, size_t size, size_t room, unsigned seed, bool patches)
{
	struct mutation of = {.script = script_read(data, size), .seed = seed};

	if (!of.script.entries.count) {
		script_free(&of.script);
		return LLVMFuzzerMutate(data, size, room);
	}
	/* A run costs milliseconds, so it had better try several things. */
	for (size_t left = 1UL << below(&of, 5); left-- && of.script.entries.count;) {
		of.index = below(&of, of.script.entries.count);
		of.entry = of.script.entries.items[of.index];
		of.record = script_record(of.entry);
		changes[below(&of, ARRAY_SIZE(changes))](&of);
	}
	for (int i = 0; patches && i < 2; i++)
		change_patch(&of);
	size = script_write(&of.script, data, room);
	script_free(&of.script);
	return size;
}

size_t script_cross(const uint8_t *first, size_t first_size, const uint8_t *second,
		    size_t second_size, uint8_t *out, size_t room, unsigned seed)
{
	struct mutation of = {.script = script_read(first, first_size), .seed = seed};
	struct script other = script_read(second, second_size);
	size_t to = below(&of, of.script.entries.count), from = below(&of, other.entries.count),
	       size;

	for (size_t left = 1UL << below(&of, 7); left-- && from < other.entries.count; from++) {
		insert(&of.script, to++, other.entries.items[from]);
		other.entries.items[from] = NULL;
	}
	size = script_write(&of.script, out, room);
	script_free(&of.script);
	script_free(&other);
	return size;
}
