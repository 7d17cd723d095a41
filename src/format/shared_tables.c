#include "format/shared_tables.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/map.h"

struct share {
	struct api_tables *tables;
	uint64_t hash;
	size_t size, users;
};

/* Each is there twice: by its hash and size, and by its tables and 0. */
static struct map shares;

struct api_tables *shared_tables_unpack(const void *bytes, size_t size)
{
	uint64_t hash = hash_bytes(0, bytes, size);
	struct share *share = map_get(&shares, hash, size);
	struct api_tables *tables = share ? share->tables : tables_unpack(bytes, size);

	if (!tables)
		return NULL;
	if (!share) {
		share = memory_copy(&(struct share){tables, hash, size, 0}, sizeof(*share));
		map_put(&shares, hash, size, share);
		map_put(&shares, (uintptr_t)tables, 0, share);
	}
	share->users++;
	return tables;
}

void shared_tables_release(struct api_tables *tables)
{
	struct share *share = map_get(&shares, (uintptr_t)tables, 0);

	if (!share || --share->users)
		return;
	map_remove(&shares, share->hash, share->size);
	map_remove(&shares, (uintptr_t)tables, 0);
	free(tables);
	free(share);
}
