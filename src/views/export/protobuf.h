/* Writes the wire format of Protocol Buffers straight into a text. */
#ifndef CULENS_VIEWS_EXPORT_PROTOBUF_H
#define CULENS_VIEWS_EXPORT_PROTOBUF_H

#include "base/text.h"

void proto_number(struct text *out, uint32_t field, uint64_t value);
void proto_fixed64(struct text *out, uint32_t field, uint64_t value);

/* What is added between these two is the field: a message, or a string. */
size_t proto_open(struct text *out, uint32_t field);
void proto_close(struct text *out, size_t opened);

void proto_bytes(struct text *out, uint32_t field, const void *bytes, size_t size);

/* Any bytes as a string, which must be UTF-8: see escape_terminal. */
void proto_escaped(struct text *out, uint32_t field, const char *string);

#endif
