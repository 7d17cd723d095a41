#include "base/json.h"
#include "params/advice/advice.h"
#include "params/advice/remedies.h"

static void write_plan(struct text *out, const char *key, const struct plan *plan, bool is_exact)
{
	if (!plan->count)
		return;
	json_open(out, key, '{');
	json_open(out, "fields", '[');
	for (uint32_t i = 0; i < plan->count; i++) {
		json_open(out, NULL, '{');
		json_string(out, "path", plan->moves[i].path);
		json_number(out, "size", plan->moves[i].field->type->size);
		text_char(out, '}');
	}
	text_char(out, ']');
	json_number(out, "size", plan->size);
	json_bool(out, "exact", is_exact);
	text_char(out, '}');
}

static void write_reordering(struct text *out, const struct reordering *reordering,
			     const struct limit *limit)
{
	json_open(out, "reorder", '{');
	json_number(out, "saves", reordering->saves);
	json_number(out, "size", reordering->size);
	json_bool(out, "fits", reordering->size <= limit->bytes);
	json_bool(out, "params", reordering->changes_params);
	json_open(out, "types", '[');
	for (size_t i = 0; i < reordering->types.count; i++) {
		json_open(out, NULL, '{');
		json_string(out, "type", reordering->types.items[i].name);
		json_number(out, "from", reordering->types.items[i].from);
		json_number(out, "to", reordering->types.items[i].to);
		text_char(out, '}');
	}
	text_add(out, "]}");
}

static void write_upgrade(struct text *out, const struct upgrade *upgrade,
			  const struct limit *limit)
{
	json_open(out, "target", '{');
	json_number(out, "limit", LIMIT_LARGE);
	json_bool(out, "fits", limit->counted <= LIMIT_LARGE);
	if (upgrade->sm) {
		json_next(out, "arch");
		text_format(out, "\"sm_%u\"", LARGE_SINCE_SM);
	}
	target_version_json(out, "ptx", upgrade->ptx ? LARGE_SINCE_PTX : 0);
	target_version_json(out, "toolkit", upgrade->toolkit ? LARGE_SINCE_TOOLKIT : 0);
	text_char(out, '}');
}

void advice_json(struct text *out, const struct signature *kernel, const struct limit *limit)
{
	struct remedies remedies;

	remedies_find(&remedies, kernel, limit);
	json_open(out, "advice", '{');
	if (limit_is_exceeded(limit))
		json_number(out, "excess", limit->counted - limit->bytes);
	else
		json_number(out, "headroom", limit->bytes - limit->counted);
	write_plan(out, "move", &remedies.moves.fewest, remedies.is_exact);
	write_plan(out, "move_largest", &remedies.moves.largest, remedies.is_exact);
	write_plan(out, "move_members", &remedies.moves.members, remedies.is_exact);
	if (remedies.reordering.saves)
		write_reordering(out, &remedies.reordering, limit);
	if (upgrade_exists(&remedies.upgrade))
		write_upgrade(out, &remedies.upgrade, limit);
	text_char(out, '}');
	remedies_free(&remedies);
}
