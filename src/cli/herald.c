#include "cli/herald.h"

#include "views/findings.h"
#include "views/stack.h"

void herald_tend(struct herald *herald, struct text *out, const char *prefix,
		 const struct model *model, const struct check_options *options, bool colour)
{
	struct verdicts verdicts = {0};

	if (herald->printed == FINDINGS_MOST_SHOWN || !pace_begin(&herald->pace))
		return;
	certainty_look(&herald->certainty, &verdicts, model, options, herald->pace.began_ns,
		       FINDINGS_MOST_SHOWN - herald->printed);
	for (size_t i = 0; i < verdicts.findings.list.count; i++, herald->printed++) {
		text_add(out, prefix);
		finding_text(out, verdicts.findings.list.items[i], colour);
	}
	findings_free(&verdicts.findings);
	pace_end(&herald->pace);
}

struct lines {
	struct text *out;
	const char *prefix;
};

static void retract(void *context, enum rule rule, const struct stack *stack)
{
	const struct lines *lines = context;
	struct text *out = lines->out;

	text_format(out, "%sthe %s above", lines->prefix, rule_name(rule));
	if (stack) {
		text_add(out, ", at ");
		stack_lead_text(out, stack);
		text_char(out, ',');
	}
	text_add(out, rule == RULE_GROWTH ? " came to an end, and is no finding after all\n"
					  : " was made good, and is no finding after all\n");
}

void herald_conclude(const struct herald *herald, struct text *out, const char *prefix,
		     struct verdicts *final)
{
	for (size_t i = 0; i < final->findings.list.count; i++)
		final->findings.list.items[i]->was_told =
			certainty_has_told(&herald->certainty, final->findings.list.items[i]);
	certainty_review(&herald->certainty, final, retract, &(struct lines){out, prefix});
}

void herald_free(struct herald *herald)
{
	certainty_free(&herald->certainty);
}
