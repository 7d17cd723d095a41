/* Buffered output that remembers its first failure. */
#ifndef CULENS_VIEWS_EXPORT_OUTLET_H
#define CULENS_VIEWS_EXPORT_OUTLET_H

#include "views/export/exporter.h"

struct outlet {
	const struct export_target *target;
	struct text text;
	int failure; /* -errno */
};

static inline void outlet_flush(struct outlet *outlet)
{
	if (!outlet->failure)
		outlet->failure = text_flush(&outlet->text, outlet->target->fd);
	outlet->text.length = 0;
}

static inline void outlet_flush_if_full(struct outlet *outlet)
{
	if (unlikely(outlet->text.length >= 256 * KIB))
		outlet_flush(outlet);
}

static inline int outlet_finish(struct outlet *outlet, struct error *err)
{
	outlet_flush(outlet);
	return outlet->failure
		       ? error_set(err, -outlet->failure, "cannot write '%s'", outlet->target->name)
		       : 0;
}

#endif
