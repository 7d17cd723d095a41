#include "params/binary/cubin_records.h"

#include <errno.h>
#include <stdlib.h>

#include "params/limit.h"

/* The offset of a texture or surface reference, which takes no room. */
#define NO_OFFSET 0xffff

struct param_record {
	uint32_t index;
	uint16_t ordinal, offset;
	uint32_t size_and_flags;
};

bool span_string(struct span table, size_t start, struct span *out)
{
	size_t room = start < table.size ? table.size - start : 0;

	*out = (struct span){0};
	if (room)
		*out = (struct span){table.bytes + start, strnlen(table.bytes + start, room)};
	return out->size && out->size < room;
}

bool record_next(struct span *rest, struct record *record, struct span *payload)
{
	if (rest->size < sizeof(*record))
		return false;
	memcpy(record, rest->bytes, sizeof(*record));
	payload->bytes = rest->bytes + sizeof(*record);
	payload->size = record->format == FORMAT_SIZED ? record->value : 0;
	if (payload->size > rest->size - sizeof(*record))
		return false;
	rest->bytes = payload->bytes + payload->size;
	rest->size -= sizeof(*record) + payload->size;
	return true;
}

static int read_records(struct record_reader *reader, struct span rest, struct signature *kernel,
			struct error *err)
{
	struct record record;
	struct span payload;

	reader->params.count = 0;
	while (record_next(&rest, &record, &payload)) {
		struct param_record param;

		if (record.attribute == INFO_PARAMS_SIZE)
			kernel->size = record.value;
		if (record.attribute == INFO_TOOLKIT && payload.size >= sizeof(uint16_t))
			memcpy(&kernel->target.toolkit, payload.bytes, sizeof(uint16_t));
		if (record.attribute != INFO_PARAM && record.attribute != INFO_LARGE_PARAM)
			continue;
		if (payload.size < sizeof(param))
			return error_explain(err, EINVAL, "a parameter's record is too short");
		memcpy(&param, payload.bytes, sizeof(param));
		param.size_and_flags = record.attribute == INFO_PARAM
					       ? param.size_and_flags >> 18
					       : param.size_and_flags & 0xffff;
		*list_push(&reader->params) = param;
	}
	return rest.size ? error_explain(err, EINVAL, "its last record is cut short") : 0;
}

static int order_params(struct record_reader *reader, struct layout_field *params,
			struct error *err)
{
	size_t count = reader->params.count;

	for (size_t i = 0; i < count; i++) {
		const struct param_record *param = &reader->params.items[i];
		struct layout_type opaque = {.size = param->size_and_flags};

		if (param->ordinal >= count)
			return error_explain(err, EINVAL,
					     "it has a parameter %u, but records of only %zu",
					     param->ordinal, count);
		if (params[param->ordinal].type)
			return error_explain(err, EINVAL, "parameter %u is described twice",
					     param->ordinal);
		params[param->ordinal].offset = param->offset;
		params[param->ordinal].type =
			pool_type(reader->pool, &reader->catalog->arena, &opaque);
	}
	return 0;
}

static int read_params(struct record_reader *reader, struct signature *kernel, struct error *err)
{
	size_t count = reader->params.count;
	struct layout_field *params = arena_take(&reader->catalog->arena, count, sizeof(*params));
	uint64_t end = 0;
	int rc = order_params(reader, params, err);

	if (rc < 0)
		return rc;
	for (size_t i = 0; i < count; i++) {
		if (params[i].offset == NO_OFFSET && !params[i].type->size)
			params[i].offset = end;
		if (params[i].offset < end)
			return error_explain(err, EINVAL, "parameter %zu overlaps the one before",
					     i);
		end = params[i].offset + params[i].type->size;
	}
	if (end != kernel->size)
		return error_explain(err, EINVAL,
				     "its parameters end at %lu, but it states %lu bytes", end,
				     kernel->size);
	kernel->params = params;
	kernel->param_count = count;
	return 0;
}

int records_add_kernel(struct record_reader *reader, struct span name, struct span records,
		       struct error *err)
{
	struct signature kernel = {
		.origin = reader->image->origin,
		.form = FORM_CUBIN,
		.target = reader->image->target,
	};
	int rc = read_records(reader, records, &kernel, err);

	if (!rc)
		rc = read_params(reader, &kernel, err);
	if (rc < 0)
		return rc;
	kernel.symbol = pool_string(reader->pool, &reader->catalog->arena, name.bytes, name.size);
	/* Then it was not made from the PTX that lies beside it. */
	if (kernel.size > LIMIT_PTXAS && kernel.target.ptx_version < LARGE_SINCE_PTX)
		kernel.target.ptx_version = 0;
	*list_push(&reader->catalog->kernels) = kernel;
	return 0;
}

void record_reader_free(struct record_reader *reader)
{
	free(reader->params.items);
}
