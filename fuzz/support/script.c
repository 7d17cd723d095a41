#include "fuzz/support/script.h"

#include "base/map.h"

uint32_t script_name_of(const struct api_tables *api, uint32_t function)
{
	const char *name = api_function_name(api, function);

	return file_checksum(name, strlen(name));
}

int script_function(uint32_t name)
{
	const struct api_tables *api = &api_builtin;
	const struct api_function *function;
	static struct map by_name;

	for (uint32_t row = by_name.count ? api->function_count : 0; row < api->function_count;
	     row++)
		map_put(&by_name, script_name_of(api, row), 0, (void *)&api->functions[row]);
	function = map_get(&by_name, name, 0);
	return function ? (int)(function - api->functions) : -1;
}

struct capture *script_next_capture(const struct api_tables *api, struct record *call,
				    struct capture *previous)
{
	char *at = previous ? (char *)previous + capture_span(previous->size)
			    : (char *)(call->payload +
				       api_function_words(&api->functions[call->function]));
	const char *end = record_end(call) - (call->flags & RECORD_STACKED ? 8 : 0);

	return at < end ? (struct capture *)at : NULL;
}

struct script script_read(const uint8_t *data, size_t size)
{
	const size_t least = sizeof(struct script_entry) + sizeof(struct record);
	struct script script = {0};

	if (size)
		memcpy(&script.head, data, LEAST(size, sizeof(script.head)));
	for (size_t at = sizeof(script.head); at + least <= size;) {
		struct record record;
		struct script_entry *entry;

		memcpy(&record, data + at + sizeof(*entry), sizeof(record));
		record.words = LEAST(record.words, (size - at - least) / 8);
		entry = memory_copy(data + at, sizeof(*entry) + record_size(&record));
		script_record(entry)->words = record.words;
		*list_push(&script.entries) = entry;
		at += script_entry_size(entry);
	}
	return script;
}

size_t script_write(const struct script *script, uint8_t *data, size_t room)
{
	size_t size = LEAST(room, sizeof(script->head));

	memcpy(data, &script->head, size);
	for (size_t i = 0; i < script->entries.count; i++) {
		const struct script_entry *entry = script->entries.items[i];

		if (script_entry_size(entry) > room - size)
			continue;
		memcpy(data + size, entry, script_entry_size(entry));
		size += script_entry_size(entry);
	}
	return size;
}

void script_free(struct script *script)
{
	for (size_t i = 0; i < script->entries.count; i++)
		free(script->entries.items[i]);
	free(script->entries.items);
}
