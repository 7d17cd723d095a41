/* The recordings of a job all carry the same tables, which are larger than a small model. */
#ifndef CULENS_FORMAT_SHARED_TABLES_H
#define CULENS_FORMAT_SHARED_TABLES_H

#include "format/tables.h"

/* As tables_unpack, but equal bytes give the same tables while those are in use. For one thread. */
struct api_tables *shared_tables_unpack(const void *bytes, size_t size);

/* Accepts NULL. */
void shared_tables_release(struct api_tables *tables);

#endif
