#include "params/debug/heritage.h"

#define MOST_VIRTUAL_BASES 256
#define VPTR_SIZE 8

static void add_virtual_base(struct heritage *heritage, struct virtual_base added)
{
	for (size_t i = 0; i < heritage->virtual_bases.count; i++) {
		struct virtual_base *known = &heritage->virtual_bases.items[i];

		if (known->base == added.base) {
			known->is_primary |= added.is_primary;
			return;
		}
	}
	if (heritage->virtual_bases.count < MOST_VIRTUAL_BASES)
		*list_push(&heritage->virtual_bases) = added;
}

void heritage_inherit(struct heritage *heritage, const struct heritage *base, bool is_virtual)
{
	heritage->is_not_pod = true;
	if (is_virtual)
		add_virtual_base(heritage, (struct virtual_base){.base = base});
	else
		heritage->has_vptr |= base->has_vptr;
	for (size_t i = 0; i < base->virtual_bases.count; i++)
		add_virtual_base(heritage, base->virtual_bases.items[i]);
}

static void add_base(field_list *fields, const struct heritage *base, uint64_t offset)
{
	*list_push(fields) =
		(struct layout_field){.type = base->as_base, .offset = offset, .is_base = true};
}

void heritage_add_primary(struct heritage *heritage, field_list *fields)
{
	struct virtual_base *primary = NULL;

	for (size_t i = 0; !heritage->has_vptr && i < heritage->virtual_bases.count; i++) {
		struct virtual_base *next = &heritage->virtual_bases.items[i];

		if (next->base->has_vptr && next->base->end == VPTR_SIZE &&
		    (!primary || (primary->is_primary && !next->is_primary)))
			primary = next;
	}
	if (!primary)
		return;
	primary->is_primary = heritage->has_vptr = true;
	heritage->end = MOST(heritage->end, VPTR_SIZE);
	add_base(fields, primary->base, 0);
}

uint64_t heritage_add_virtual_bases(const struct heritage *heritage, field_list *fields)
{
	uint64_t end = heritage->end;

	for (size_t i = 0; i < heritage->virtual_bases.count; i++) {
		const struct heritage *base = heritage->virtual_bases.items[i].base;
		uint64_t offset = base->end ? ROUND_UP(end, MOST(base->as_base->align, 1)) : 0;

		if (heritage->virtual_bases.items[i].is_primary)
			continue;
		add_base(fields, base, offset);
		end = MOST(end, offset + base->end);
	}
	return end;
}
