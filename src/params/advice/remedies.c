#include "params/advice/remedies.h"

#include <stdlib.h>

#include "params/compiler_errors.h"

static struct upgrade find_upgrade(const struct target *target, const struct limit *limit)
{
	struct upgrade upgrade = {limit->old_sm, limit->old_ptx, limit->old_toolkit};

	if (limit->is_stated && !limit_is_small(limit))
		return (struct upgrade){0};
	/* A small limit that nothing explains comes from what is not known. */
	if (limit_is_small(limit) && !upgrade_exists(&upgrade))
		return (struct upgrade){.sm = !target->sm,
					.ptx = !target->ptx_version && !target->toolkit};
	return upgrade;
}

void remedies_find(struct remedies *remedies, const struct signature *kernel,
		   const struct limit *limit)
{
	*remedies = (struct remedies){
		.reordering = reorder(kernel, limit),
		.upgrade = find_upgrade(&kernel->target, limit),
		.is_exact = true,
	};
	for (uint32_t i = 0; i < kernel->param_count; i++)
		remedies->is_exact &= kernel->params[i].type->align != 0;
	if (limit_is_exceeded(limit) && !compiler_errors_gave(kernel))
		remedies->moves = moves_to_fit(kernel, limit->bytes, &remedies->arena);
}

void remedies_free(struct remedies *remedies)
{
	arena_free(&remedies->arena);
	free(remedies->reordering.types.items);
}
