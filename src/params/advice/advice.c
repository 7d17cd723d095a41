#include "params/advice/advice.h"

#include "params/advice/remedies.h"
#include "params/compiler_errors.h"
#include "params/short_name.h"
#include "params/spelling.h"

#define PATH_WIDTH 160
#define TYPE_WIDTH 40
#define MOST_TYPES 3
/* More paths than this are listed below their sentence, in lines of about this width. */
#define MOST_PATHS 3
#define LIST_WIDTH 96
/* Padding is worth a word, in a kernel that fits, from this many bytes or this part of it. */
#define MUCH_PADDING 64
#define MUCH_PADDING_PART 10

static void say_bytes(struct text *out, const char *before, uint64_t bytes)
{
	text_add(out, before);
	text_grouped(out, bytes);
	text_add(out, " B");
}

static const char *separator(size_t index, size_t count)
{
	return !index ? "" : index + 1 < count ? ", " : " and ";
}

/* "40,040 - 40,000 + 8 - 8 of padding = 40 B" */
static void say_sum(struct text *out, const struct plan *plan, const struct limit *limit,
		    bool is_exact)
{
	uint64_t moved = 0, pointers = (uint64_t)plan->count * LAYOUT_POINTER_SIZE, plain;

	for (uint32_t i = 0; i < plan->count; i++)
		moved += plan->moves[i].field->type->size;
	plain = limit->counted - moved + pointers;
	text_grouped(out, limit->counted);
	text_add(out, " - ");
	text_grouped(out, moved);
	text_add(out, " + ");
	if (plan->count > 1)
		text_format(out, "%u x ", plan->count);
	text_unsigned(out, LAYOUT_POINTER_SIZE);
	if (plain != plan->size) {
		text_add(out, plain < plan->size ? " + " : " - ");
		text_grouped(out, MOST(plain, plan->size) - LEAST(plain, plan->size));
		text_add(out, " of padding");
	}
	say_bytes(out, is_exact ? " = " : " = about ", plan->size);
}

static void say_paths(struct text *out, const struct plan *plan)
{
	for (uint32_t i = 0; i < plan->count; i++) {
		text_add(out, separator(i, plan->count));
		short_ends(out, plan->moves[i].path, PATH_WIDTH);
		say_bytes(out, " (", plan->moves[i].field->type->size);
		text_char(out, ')');
	}
}

/* "  64 B: m.u, m.v, m.w", with a new line for each size. */
static void list_paths(struct text *out, const struct plan *plan)
{
	size_t line = 0;

	for (uint32_t i = 0; i < plan->count; i++) {
		const struct move *move = &plan->moves[i];

		if (i && move->field->type->size == move[-1].field->type->size &&
		    out->length - line + strlen(", ") + strlen(move->path) <= LIST_WIDTH) {
			text_add(out, ", ");
		} else {
			line = out->length;
			say_bytes(out, "\n  ", move->field->type->size);
			text_add(out, ": ");
		}
		short_ends(out, move->path, PATH_WIDTH);
	}
}

static void say_plan(struct text *out, const char *opening, const struct plan *plan,
		     const struct remedies *remedies, const struct limit *limit)
{
	if (!plan->count)
		return;
	text_add(out, opening);
	if (plan->count > MOST_PATHS)
		text_format(out, "these %u fields", plan->count);
	else
		say_paths(out, plan);
	text_add(out, plan->count > 1 ? " behind pointers: " : " behind a pointer: ");
	say_sum(out, plan, limit, remedies->is_exact);
	text_char(out, '.');
	if (plan->count > MOST_PATHS)
		list_paths(out, plan);
	text_char(out, '\n');
}

static bool is_mostly_unlisted(const struct signature *kernel)
{
	for (uint32_t i = 0; i < kernel->param_count; i++)
		if (name_is_remark(kernel->params[i].name) &&
		    kernel->params[i].type->size > kernel->size / 2)
			return true;
	return false;
}

static void say_moves(struct text *out, const struct signature *kernel,
		      const struct remedies *remedies, const struct limit *limit)
{
	const struct moves *moves = &remedies->moves;

	if (compiler_errors_gave(kernel)) {
		text_add(
			out,
			"To fit, pass the largest arguments by pointer. The compiler gives only the total: "
			"`culens params` on the source, or the Python module on the arguments, shows what fills it.\n");
		return;
	}
	say_plan(out, "To fit, move ", &moves->fewest, remedies, limit);
	if (moves->members.count) {
		text_add(out, "To keep ");
		short_ends(out, moves->fewest.moves->path, PATH_WIDTH);
		say_plan(out, " by value, move ", &moves->members, remedies, limit);
	}
	say_plan(out, "For more room, move ", &moves->largest, remedies, limit);
	if (moves->fewest.count || limit->bytes < LAYOUT_POINTER_SIZE)
		return;
	text_add(out,
		 is_mostly_unlisted(kernel)
			 ? "To fit, pass the largest arguments by pointer.\n"
			 : "To fit, put the parameters in one struct, and pass a pointer to it.\n");
}

/* "the parameters and the fields of Tracer (152 to 144 B)" */
static void say_what_to_reorder(struct text *out, const struct reordering *reordering)
{
	size_t count = reordering->types.count, shown = LEAST(count, MOST_TYPES);

	if (reordering->changes_params)
		text_add(out, count ? "the parameters and " : "the parameters");
	if (count)
		text_add(out, "the fields of ");
	for (size_t i = 0; i < shown; i++) {
		const struct reordered_type *type = &reordering->types.items[i];

		text_add(out, separator(i, shown + (shown < count)));
		short_name(out, type->name ? type->name : "an unnamed struct", TYPE_WIDTH);
		text_add(out, " (");
		text_grouped(out, type->from);
		say_bytes(out, " to ", type->to);
		text_char(out, ')');
	}
	if (shown < count) {
		text_add(out, " and ");
		text_count(out, count - shown, "more type", "more types");
	}
}

static void say_reordering(struct text *out, const struct reordering *reordering,
			   const struct limit *limit)
{
	text_add(out, "Reordering ");
	say_what_to_reorder(out, reordering);
	say_bytes(out, " by alignment saves ", reordering->saves);
	say_bytes(out, ", leaving ", reordering->size);
	if (limit_is_exceeded(limit))
		text_add(out, reordering->size <= limit->bytes ? ", which fits" : ": not enough");
	text_add(out, ".\n");
}

static void say_upgrade(struct text *out, const struct signature *kernel,
			const struct upgrade *upgrade, const struct limit *limit)
{
	bool is_built = kernel->form != FORM_LAYOUT && kernel->form != FORM_TYPE;

	if (upgrade->sm)
		text_format(out, "Targeting sm_%u or later", LARGE_SINCE_SM);
	if (upgrade->sm && is_built)
		text_format(out, kernel->form == FORM_PTX ? " (.target sm_%u)" : " (-arch=sm_%u)",
			    LARGE_SINCE_SM);
	if (upgrade->ptx || upgrade->toolkit) {
		text_add(out, upgrade->sm ? " with " : "Building with ");
		text_add(out, "CUDA ");
		target_version(out, LARGE_SINCE_TOOLKIT);
		text_add(out,
			 kernel->form == FORM_PTX ? " or later (PTX .version " : " or later (PTX ");
		target_version(out, LARGE_SINCE_PTX);
		text_char(out, ')');
	}
	say_bytes(out, " lifts the limit to ", LIMIT_LARGE);
	text_add(out, limit->counted <= LIMIT_LARGE ? ", which is enough.\n" : ": not enough.\n");
}

static void say_room(struct text *out, const struct reordering *reordering,
		     const struct limit *limit)
{
	say_bytes(out, "It fits, with ", limit->bytes - limit->counted);
	text_add(out, " to spare.");
	if (reordering->saves >= MUCH_PADDING ||
	    (reordering->saves > LAYOUT_POINTER_SIZE &&
	     reordering->saves >= limit->counted / MUCH_PADDING_PART)) {
		text_char(out, ' ');
		say_reordering(out, reordering, limit);
	} else {
		text_char(out, '\n');
	}
}

static void say_remedies(struct text *out, const struct signature *kernel,
			 const struct remedies *remedies, const struct limit *limit)
{
	const struct reordering *reordering = &remedies->reordering;
	bool can_upgrade = upgrade_exists(&remedies->upgrade);
	bool upgrade_fits = limit->counted <= LIMIT_LARGE;
	bool order_fits = reordering->size <= limit->bytes;

	if (can_upgrade && upgrade_fits)
		say_upgrade(out, kernel, &remedies->upgrade, limit);
	if (order_fits)
		say_reordering(out, reordering, limit);
	say_moves(out, kernel, remedies, limit);
	if (!order_fits && reordering->saves)
		say_reordering(out, reordering, limit);
	if (can_upgrade && !upgrade_fits)
		say_upgrade(out, kernel, &remedies->upgrade, limit);
	if (limit->bytes == LIMIT_LARGE)
		text_add(out, "No newer target lifts the limit.\n");
}

void advice_text(struct text *out, const struct signature *kernel, const struct limit *limit)
{
	struct remedies remedies;

	remedies_find(&remedies, kernel, limit);
	if (limit_is_exceeded(limit))
		say_remedies(out, kernel, &remedies, limit);
	else
		say_room(out, &remedies.reordering, limit);
	remedies_free(&remedies);
}
