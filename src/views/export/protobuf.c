#include "views/export/protobuf.h"

#include "base/escape.h"
#include "format/file.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_SIZED = 2,
};

static size_t encode(char *to, uint64_t value)
{
	return (char *)varint_put((uint8_t *)to, value) - to;
}

static void put_varint(struct text *out, uint64_t value)
{
	size_t size = encode(text_room(out, VARINT_MAX_SIZE), value);

	out->length += size;
}

void proto_number(struct text *out, uint32_t field, uint64_t value)
{
	put_varint(out, field << 3 | WIRE_VARINT);
	put_varint(out, value);
}

void proto_fixed64(struct text *out, uint32_t field, uint64_t value)
{
	put_varint(out, field << 3 | WIRE_FIXED64);
	for (int shift = 0; shift < 64; shift += 8)
		text_char(out, (char)(value >> shift));
}

/* One byte is left for the size. The few fields that need more are moved along. */
size_t proto_open(struct text *out, uint32_t field)
{
	put_varint(out, field << 3 | WIRE_SIZED);
	text_char(out, 0);
	return out->length;
}

void proto_close(struct text *out, size_t opened)
{
	char digits[VARINT_MAX_SIZE];
	size_t size = out->length - opened, more = encode(digits, size) - 1;

	if (unlikely(more)) {
		text_room(out, more);
		memmove(out->bytes + opened + more, out->bytes + opened, size);
		memcpy(out->bytes + opened, digits + 1, more);
		out->length += more;
	}
	out->bytes[opened - 1] = digits[0];
}

void proto_bytes(struct text *out, uint32_t field, const void *bytes, size_t size)
{
	put_varint(out, field << 3 | WIRE_SIZED);
	put_varint(out, size);
	text_append(out, bytes, size);
}

void proto_escaped(struct text *out, uint32_t field, const char *string)
{
	size_t opened = proto_open(out, field);

	escape_string(out, string);
	proto_close(out, opened);
}
