#include "views/leftovers.h"

#include "base/json.h"
#include "checks/rules.h"
#include "views/digest.h"
#include "views/notices.h"
#include "views/stack.h"

#define SCHEMA 1
#define MOST_SHOWN 12

typedef struct amount part(const struct leftover *leftover);

static struct amount held(const struct leftover *leftover)
{
	return leftover->held;
}

static struct amount released_later(const struct leftover *leftover)
{
	return leftover->released_later;
}

static void leftover_text(struct text *out, const struct site *site, struct amount amount)
{
	describe_amount(out, site_reported_kind(site), amount);
	if (site_reported_pool(site))
		text_format(out, " in %s's pool", site_reported_pool(site)->name);
	text_char(out, '\n');
	stack_text_folded(out, "at", site->actor.call, site->actor.stack);
}

/* Returns how many there are. */
static size_t list_text(struct text *out, const char *heading, const struct leftovers *leftovers,
			part *part_of, bool all)
{
	size_t count = 0;

	for (size_t i = 0; i < leftovers->list.count; i++) {
		const struct leftover *leftover = &leftovers->list.items[i];

		if (!part_of(leftover).count || (++count > MOST_SHOWN && !all))
			continue;
		text_add(out, count == 1 ? heading : "");
		text_add(out, "  ");
		leftover_text(out, leftover->site, part_of(leftover));
	}
	if (count > MOST_SHOWN && !all)
		text_format(out, "  and %zu more (--all shows them)\n", count - MOST_SHOWN);
	return count;
}

void leftovers_text(struct text *out, const struct leftovers *leftovers, bool all)
{
	if (!list_text(out, "Acquired since the mark, and still live:\n", leftovers, held, all))
		text_add(out, "Nothing that was acquired since the mark is still live.\n");
}

static void list_json(struct text *out, const char *key, const struct leftovers *leftovers,
		      part *part_of)
{
	struct text text = {0};

	json_open(out, key, '[');
	for (size_t i = 0; i < leftovers->list.count; i++) {
		const struct leftover *leftover = &leftovers->list.items[i];
		const struct site *site = leftover->site;
		struct amount amount = part_of(leftover);

		if (!amount.count)
			continue;
		json_open(out, NULL, '{');
		json_open(out, "key", '"');
		text_hex(out, leftover->key);
		text_char(out, '"');
		json_string(out, "kind", api_kinds[site_reported_kind(site)].name);
		json_string(out, "call", site->actor.call);
		json_number(out, "count", amount.count);
		json_number(out, "bytes", amount.bytes);
		json_bool(out, "cache", leftover->is_cache);
		stack_json_led(out, "stack", NULL, site->actor.stack);
		text.length = 0;
		leftover_text(&text, site, amount);
		json_string(out, "text", text_string(&text));
		text_char(out, '}');
	}
	text_char(out, ']');
	text_free(&text);
}

void leftovers_json(struct text *out, const struct leftovers *leftovers)
{
	list_json(out, "held", leftovers, held);
}

static struct leftovers gather(const struct recording *recordings, size_t count)
{
	struct leftovers leftovers = {0};

	for (size_t i = 0; i < count; i++)
		leftovers_add_between(&leftovers, recordings[i].model);
	leftovers_sort(&leftovers);
	return leftovers;
}

void between_text(struct text *out, const struct recording *recordings, size_t count, bool all)
{
	struct leftovers leftovers = gather(recordings, count);
	struct span_names names = recordings->model->scope.between;

	text_add(out, "Acquired between ");
	escape_quoted(out, names.from, strlen(names.from));
	text_add(out, " and ");
	escape_quoted(out, names.to, strlen(names.to));
	text_char(out, '\n');
	if (count > DIGEST_FROM)
		digest_of_notices(out, "  ", recordings, count);
	for (size_t i = 0; count <= DIGEST_FROM && i < count; i++) {
		notices_of_gaps(out, "  ", recordings[i].model);
		notices_of_pools(out, "  ", recordings[i].model);
	}
	if (!list_text(out, "\nStill live at the end:\n", &leftovers, held, all))
		text_add(out, "\nNone of it is still live at the end.\n");
	list_text(out, "\nLive at the second mark, and released later:\n", &leftovers,
		  released_later, all);
	leftovers_free(&leftovers);
}

void between_json(struct text *out, const struct recording *recordings, size_t count)
{
	struct leftovers leftovers = gather(recordings, count);
	bool complete = true;

	for (size_t i = 0; i < count; i++)
		complete &= recording_is_complete(&recordings[i]);
	text_char(out, '{');
	json_number(out, "schema", SCHEMA);
	json_string(out, "from", recordings->model->scope.between.from);
	json_string(out, "to", recordings->model->scope.between.to);
	leftovers_json(out, &leftovers);
	list_json(out, "released_later", &leftovers, released_later);
	json_bool(out, "complete", complete);
	text_add(out, "}\n");
	leftovers_free(&leftovers);
}
