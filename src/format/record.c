#include "format/record.h"

static bool ends_in_string(const struct record *record, size_t before)
{
	return (size_t)record->words * 8 > before && !record_end(record)[-1];
}

static bool counts_are_valid(const struct api_tables *api, const struct record *record)
{
	for (size_t word = 0; word < record->words; word += 2)
		if (record->payload[word] >= api->function_count)
			return false;
	return record->words % 2 == 0;
}

static bool piece_is_valid(const struct record *record, size_t limit)
{
	const struct record_piece *piece = (const void *)record->payload;
	size_t size = (size_t)record->words * 8;

	return size >= sizeof(*piece) && piece->size <= limit && piece->offset <= piece->size &&
	       piece_length(piece) <= size - sizeof(*piece);
}

bool record_other_is_valid(const struct api_tables *api, const struct record *record)
{
	const struct record_kernel *kernel = (const void *)record->payload;

	switch (record->kind) {
	case RECORD_KERNEL:
		return record->words >= 2 &&
		       ends_in_string(record, record_kernel_head(record_kernel_params(kernel)));
	case RECORD_LOG:
		return ends_in_string(record, 0) && record->function < api->library_count;
	case RECORD_LOG_SWITCH:
		return ends_in_string(record, sizeof(struct record_switch)) &&
		       record->function < api->library_count;
	case RECORD_LOGGED:
		return record->words * 8UL >= sizeof(struct record_logged) &&
		       record->function < api->library_count;
	case RECORD_COMMAND:
	case RECORD_PROCESS:
	case RECORD_NOTE:
	case RECORD_TITLE:
	case RECORD_LAUNCH:
		return ends_in_string(record, 0);
	case RECORD_STOPPED:
	case RECORD_NAME:
	case RECORD_RANGE:
	case RECORD_LABEL:
		return ends_in_string(record, 8);
	case RECORD_COUNTS:
		return counts_are_valid(api, record);
	case RECORD_DROPS:
	case RECORD_HORIZON:
		return record->words >= 1;
	case RECORD_CARRIED:
		return (uint32_t)record->result <= record->words * 8U;
	case RECORD_LINK:
		return record->function < api->function_count;
	case RECORD_WORK:
		return record->words * 8UL >= record_work_size(record->function);
	case RECORD_STACK:
	case RECORD_TIMING:
		return record->words >= 2;
	case RECORD_OBJECT:
		return ends_in_string(record, sizeof(struct record_object)) &&
		       record->function <= sizeof(((struct record_object *)0)->build_id);
	case RECORD_PLACE:
		return ends_in_string(record, sizeof(struct record_place));
	case RECORD_FRAME:
		return record->words * 8UL >= sizeof(struct record_frame);
	case RECORD_ACQUIRE:
	case RECORD_RELEASE:
		return record->words * 8UL >= sizeof(struct record_block);
	case RECORD_SAMPLE:
		return record->words * 8UL >= sizeof(struct record_sample);
	case RECORD_CODE:
		return piece_is_valid(record, CODE_MAX_SIZE) && record->function < CODE_KINDS;
	case RECORD_LAYOUT:
		return piece_is_valid(record, LAYOUT_MAX_TEXT);
	case RECORD_LOADED:
		return record->words * 8UL >= sizeof(struct record_loaded);
	case RECORD_FORK:
		return record->words * 8UL >= sizeof(struct record_fork);
	case RECORD_REFUSAL:
		return record->words * 8UL >= sizeof(struct record_refusal) &&
		       record->function < api->function_count;
	default:
		return true;
	}
}

const struct capture *record_capture(const struct api_tables *api, const struct record *call,
				     uint32_t member, uint32_t element)
{
	const char *at =
		(const char *)(call->payload + api_function_words(&api->functions[call->function]));
	const char *end = record_end(call) - (call->flags & RECORD_STACKED ? 8 : 0);

	while (at < end) {
		const struct capture *capture = (const void *)at;

		if (capture_span(capture->size) > (size_t)(end - at))
			break;
		if (capture->member == member && capture->element == element)
			return capture;
		at += capture_span(capture->size);
	}
	return NULL;
}

const char *record_log_line(const struct api_tables *api, const struct record *call,
			    const char *previous)
{
	const struct capture *log = record_capture(api, call, CAPTURE_LOG, 0);
	const char *line;

	if (!log || !log->size || log->bytes[log->size - 1])
		return NULL;
	line = previous ? previous + strlen(previous) + 1 : (const char *)log->bytes;
	return line < (const char *)log->bytes + log->size ? line : NULL;
}

bool record_fact(const struct api_tables *api, const struct record *call, enum fact_key key,
		 uint64_t *value)
{
	const struct capture *capture = record_capture(api, call, CAPTURE_FACTS, 0);

	for (size_t i = 0; capture && i < capture->size / sizeof(struct fact); i++) {
		const struct fact *fact = (const struct fact *)capture->bytes + i;

		if (fact->key == key) {
			*value = fact->value;
			return true;
		}
	}
	return false;
}

const char *record_second_string(const struct record *record)
{
	const char *first = (const char *)(record->payload + 1);
	const char *second = first + strlen(first) + 1;

	return second < record_end(record) ? second : "";
}

size_t record_line_length(const struct record *record)
{
	const char *line = (const char *)record->payload;
	size_t length = strlen(line);

	while (length && line[length - 1] == '\n')
		length--;
	return length;
}

uint64_t record_call_count(const struct record *record)
{
	uint64_t count = record->kind == RECORD_CALL && !(record->flags & RECORD_OWN);

	for (size_t word = 1; record->kind == RECORD_COUNTS && word < record->words; word += 2)
		count += record->payload[word];
	return record->kind == RECORD_DROPS ? record->payload[0] : count;
}

void record_set_text(union record_buffer *buffer, const void *bytes, size_t size)
{
	size = LEAST(size, sizeof(*buffer) - sizeof(buffer->record) - 1);
	buffer->record.words = size / 8 + 1;
	buffer->record.payload[size / 8] = 0;
	if (size)
		memcpy(buffer->record.payload, bytes, size);
}
