#include "model/deed.h"

#include <fnmatch.h>

/* From cuda.h. */
#define STREAM_PER_THREAD 2
#define LOCATION_DEVICE 1
#define ARRAY_LAYERED_OR_CUBE 0x05
#define ARRAY_WITHOUT_MEMORY 0xc0

#define MAX_LEVELS 64

/* The first that matches. The driver pads an array, so its size is only ever a lower bound. */
static const struct {
	const char *format;
	uint32_t bits_per_channel;
} formats[] = {
	{"*_BC1_*", 1}, {"*_BC[2-4]_*", 2}, {"*_BC*", 4},  {"*INT32", 32},
	{"*FLOAT", 32}, {"*16*", 16},	    {"*HALF", 16}, {"*", 8},
};

/* NULL where it is not there, as in a union that holds something else. */
static const struct value *find(const struct api_tables *api, const struct value *value,
				const char *path)
{
	while (value && path && *path) {
		size_t length = strcspn(path, ".");

		for (value = value->children; value; value = value->next) {
			const char *name = api_text(api, value->member->name);

			if (!strncmp(name, path, length) && !name[length])
				break;
		}
		path += length + (path[length] == '.');
	}
	return path ? value : NULL;
}

static uint64_t number(const struct api_tables *api, const struct value *value, const char *path)
{
	value = find(api, value, path);
	return value && value->form == VALUE_SCALAR ? value->bits : 0;
}

static uint64_t array_bytes(const struct api_tables *api, const struct value *shape,
			    uint64_t levels)
{
	const struct value *format = find(api, shape, "Format");
	const char *name = format ? api_constant_name(api, format->type, format->bits) : NULL;
	uint64_t flags = number(api, shape, "Flags"), elements = 0;
	size_t row = 0;

	if (!name || flags & ARRAY_WITHOUT_MEMORY)
		return 0;
	while (fnmatch(formats[row].format, name, 0))
		row++;
	for (uint64_t level = 0; level < LEAST(MOST(levels, 1), MAX_LEVELS); level++)
		elements += MOST(number(api, shape, "Width") >> level, 1) *
			    MOST(number(api, shape, "Height") >> level, 1) *
			    MOST(number(api, shape, "Depth") >>
					 (flags & ARRAY_LAYERED_OR_CUBE ? 0 : level),
				 1);
	return elements * number(api, shape, "NumChannels") * formats[row].bits_per_channel / 8;
}

void deed_read(struct deed *deed, const struct api_effect *effect, const struct api_tables *api,
	       const struct value *arguments, const struct event *event)
{
	const char *const *operands = effect->operands;
	const struct value *location = find(api, arguments, operands[OPERAND_LOCATION]);
	const struct record *record = event->record;

	*deed = (struct deed){
		.action = effect->action,
		.kinds = effect->kinds,
		.kind = effect->kinds ? __builtin_ctz(effect->kinds) : KIND_DEVICE,
		.tid = record->tid,
		.start_ns = event->start_ns,
		.end_ns = event->start_ns + event->duration_ns,
		.value = number(api, arguments, operands[OPERAND_VALUE]),
		.bytes = number(api, arguments, operands[OPERAND_BYTES]),
		.owner = number(api, arguments, operands[OPERAND_OWNER]),
		.stream = number(api, arguments, operands[OPERAND_STREAM]),
		.device = DEVICE_UNSAID,
	};
	if (operands[OPERAND_ROWS])
		deed->bytes *= number(api, arguments, operands[OPERAND_ROWS]);
	if (operands[OPERAND_SHAPE])
		deed->bytes = array_bytes(api, find(api, arguments, operands[OPERAND_SHAPE]),
					  number(api, arguments, operands[OPERAND_LEVELS]));
	if (deed->stream == STREAM_PER_THREAD ||
	    (!deed->stream && api->functions[record->function].flags & API_PER_THREAD))
		deed->stream = ~(uint64_t)record->tid;
	if (operands[OPERAND_DEVICE])
		deed->device = (uint16_t)number(api, arguments, operands[OPERAND_DEVICE]);
	if (location)
		deed->device = number(api, location, "type") == LOCATION_DEVICE
				       ? (uint16_t)number(api, location, "id")
				       : DEVICE_HOST;
}
