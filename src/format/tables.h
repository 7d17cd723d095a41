/* The API tables as a recording carries them. */
#ifndef CULENS_FORMAT_TABLES_H
#define CULENS_FORMAT_TABLES_H

#include "api/tables.h"
#include "base/text.h"

void tables_pack(const struct api_tables *api, struct text *out);

/* Returns tables that one free() releases, or NULL if any row points outside them. */
struct api_tables *tables_unpack(const void *bytes, size_t size);

#endif
