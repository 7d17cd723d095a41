#include "model/deed.h"

#include <fnmatch.h>

#include "model/meaning.h"

/* From cuda.h. */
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

static uint64_t array_bytes(const struct api_tables *api, const struct value *shape,
			    uint64_t levels)
{
	const char *name = value_enum_name(api, value_find(api, shape, "Format"));
	uint64_t flags = value_number(api, shape, "Flags"), elements = 0;
	size_t row = 0;

	if (!name || flags & ARRAY_WITHOUT_MEMORY)
		return 0;
	while (fnmatch(formats[row].format, name, 0))
		row++;
	for (uint64_t level = 0; level < LEAST(MOST(levels, 1), MAX_LEVELS); level++)
		elements += MOST(value_number(api, shape, "Width") >> level, 1) *
			    MOST(value_number(api, shape, "Height") >> level, 1) *
			    MOST(value_number(api, shape, "Depth") >>
					 (flags & ARRAY_LAYERED_OR_CUBE ? 0 : level),
				 1);
	return elements * value_number(api, shape, "NumChannels") * formats[row].bits_per_channel /
	       8;
}

/* The backend API makes descriptors of all sorts with one function. */
static bool is_plan(const struct api_tables *api, const struct value *sort)
{
	const char *name = value_enum_name(api, sort);

	return name && strstr(name, "_PLAN_");
}

void deed_read(struct deed *deed, const struct api_effect *effect, const struct api_tables *api,
	       const struct value *arguments, const struct event *event)
{
	const char *const *operands = effect->operands;
	const struct value *location = value_find(api, arguments, operands[OPERAND_LOCATION]);
	const struct record *record = event->record;

	*deed = (struct deed){
		.action = effect->action,
		.kinds = effect->kinds,
		.kind = effect->kinds ? __builtin_ctzll(effect->kinds) : KIND_DEVICE,
		.tid = record->tid,
		.nested = record->depth,
		.start_ns = event->start_ns,
		.end_ns = event->start_ns + event->duration_ns,
		.value = value_number(api, arguments, operands[OPERAND_VALUE]),
		.bytes = value_number(api, arguments, operands[OPERAND_BYTES]),
		.owner = value_number(api, arguments, operands[OPERAND_OWNER]),
		.stream = value_number(api, arguments, operands[OPERAND_STREAM]),
		.device = DEVICE_UNSAID,
	};
	if (is_plan(api, value_find(api, arguments, operands[OPERAND_SORT])))
		deed->kind = KIND_PLAN;
	if (operands[OPERAND_ROWS])
		deed->bytes *= value_number(api, arguments, operands[OPERAND_ROWS]);
	if (operands[OPERAND_SHAPE])
		deed->bytes = array_bytes(api, value_find(api, arguments, operands[OPERAND_SHAPE]),
					  value_number(api, arguments, operands[OPERAND_LEVELS]));
	deed->stream = stream_identity(api, record, deed->stream);
	if (operands[OPERAND_DEVICE])
		deed->device = (uint16_t)value_number(api, arguments, operands[OPERAND_DEVICE]);
	if (location)
		deed->device = value_number(api, location, "type") == LOCATION_DEVICE
				       ? (uint16_t)value_number(api, location, "id")
				       : DEVICE_HOST;
}
