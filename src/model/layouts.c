#include "model/layouts.h"

#include <stdlib.h>

#include "params/fingerprint.h"
#include "params/layout_json.h"

static void destroy(void *catalog)
{
	if (catalog)
		catalog_free(catalog);
	free(catalog);
}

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
	/* Findings borrow from it, and a key means the same every time. */
	if (record->function == LAYOUT_OF_REFUSED && !layouts_of_refused(layouts, piece->key))
		catalog = map_put(&layouts->refused, piece->key, 0, catalog);
	else if (record->function == LAYOUT_OF_LAUNCHED && catalog->kernels.count)
		catalog = map_put(&layouts->launched, piece->key,
				  signature_fingerprint(catalog->kernels.items), catalog);
	destroy(catalog);
}

const struct signature *layouts_of_launched(const struct layouts *layouts, uint32_t image,
					    const struct kernel *kernel)
{
	const struct catalog *catalog = map_get(&layouts->launched, image, kernel->fingerprint);
	const struct signature *typed = catalog ? catalog->kernels.items : NULL;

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
	map_free(&layouts->launched, destroy);
}
