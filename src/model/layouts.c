#include "model/layouts.h"

#include <stdlib.h>

#include "params/fingerprint.h"
#include "params/layout_json.h"

static void destroy(void *catalog)
{
	catalog_free(catalog);
	free(catalog);
}

/* Returns whether it has kept the catalog. */
static bool keep_launched(struct layouts *layouts, uint64_t code, struct catalog *catalog)
{
	uint64_t fingerprint = signature_fingerprint(catalog->kernels.items);

	if (map_get(&layouts->launched, code, fingerprint))
		return false;
	map_put(&layouts->launched, code, fingerprint, catalog);
	if (map_put(&layouts->sole, fingerprint, 0, catalog))
		map_put(&layouts->sole, fingerprint, 0, &layouts->sole);
	return true;
}

/* A key means the same every time, so the first definition stays, and can be borrowed from. */
void layouts_define(struct layouts *layouts, const struct record *record)
{
	const struct record_piece *piece = (const void *)record->payload;
	struct text *json = &layouts->pieces.whole;
	struct catalog *catalog;
	struct error ignored;

	if (!pieces_add(&layouts->pieces, piece))
		return;
	catalog = memory_zeroed(1, sizeof(*catalog));
	layout_json_read(text_string(json), json->length, NULL, catalog, &ignored);
	if (record->function == LAYOUT_OF_REFUSED && !layouts_of_refused(layouts, piece->key))
		map_put(&layouts->refused, piece->key, 0, catalog);
	else if (record->function != LAYOUT_OF_LAUNCHED || !catalog->kernels.count ||
		 !keep_launched(layouts, piece->key, catalog))
		destroy(catalog);
}

const struct signature *layouts_of_launched(const struct layouts *layouts,
					    const struct kernel *kernel, const uint64_t *code)
{
	const void *found = code ? map_get(&layouts->launched, *code, kernel->fingerprint)
				 : map_get(&layouts->sole, kernel->fingerprint, 0);
	const struct signature *typed = found && found != &layouts->sole
						? ((const struct catalog *)found)->kernels.items
						: NULL;

	/* Values are read by these sizes, so a hash is not taken on trust. */
	if (!typed || typed->param_count != kernel->param_count)
		return NULL;
	for (uint32_t i = 0; i < kernel->param_count; i++)
		if (typed->params[i].type->size != kernel->params[i].size)
			return NULL;
	return typed;
}

void layouts_free(struct layouts *layouts)
{
	text_free(&layouts->pieces.whole);
	map_free(&layouts->refused, destroy);
	map_free(&layouts->sole, NULL);
	map_free(&layouts->launched, destroy);
}
