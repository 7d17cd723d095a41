/* bad-free: freed twice, by the wrong function, or not at a block's start. */
#include "base/hash.h"
#include "checks/rules.h"
#include "model/path.h"

void bad_free_check(const struct survey *survey, struct findings *findings)
{
	struct path path = {0};
	const struct bad_free *bad;

	for (size_t i = 0; (bad = holdings_bad_free(survey->holdings, i)); i++) {
		if (!bad->count)
			continue;
		path_expand_stack(&path, bad->actor.stack);
		findings_add(findings,
			     &(struct finding){
				     RULE_BAD_FREE,
				     SEVERITY_ERROR,
				     bad->actor,
				     bad->site ? bad->site->kind : KIND_DEVICE,
				     bad->site ? bad->site->account->device : DEVICE_HOST,
				     {bad->count, bad->bytes * bad->count},
				     .bad_free = bad,
				     .latest_ns = bad->latest_ns,
				     .key = hash_string(
					     hash_word(path_hash(&path, DETAIL_SHOWN), bad->cause),
					     bad->actor.call),
			     },
			     true);
	}
	path_free(&path);
}

static void describe_block(struct text *out, const struct bad_free *bad)
{
	text_format(out, "the %s at ", api_kinds[bad->site->kind].one);
	text_hex(out, bad->value - bad->offset);
	if (bad->bytes) {
		text_add(out, " (");
		text_rough_size(out, (double)bad->bytes);
		text_char(out, ')');
	}
}

void bad_free_describe(struct finding *finding)
{
	const struct bad_free *bad = finding->bad_free;
	struct text *out = &finding->message;

	switch (bad->cause) {
	case FREED_TWICE:
		describe_block(out, bad);
		text_format(out, " is freed twice: by %s, and again by %s", bad->first_free.call,
			    bad->actor.call);
		text_add(&finding->advice, "free it in one place, and clear the pointer there");
		break;
	case FREED_BY_WRONG_FUNCTION:
		describe_block(out, bad);
		text_format(out, " is freed by the wrong function: %s, though %s made it",
			    bad->actor.call, bad->site->actor.call);
		text_format(&finding->advice, "release it with %s",
			    api_kinds[finding->kind].release);
		break;
	case FREED_INSIDE:
		text_format(out, "%s is given an address that is not a block's start: ",
			    bad->actor.call);
		text_count(out, bad->offset, "byte", "bytes");
		text_add(out, " inside ");
		describe_block(out, bad);
		text_add(&finding->advice,
			 "keep the address that the allocation gave, and free that");
		break;
	default:
		text_format(out, "%s is given ", bad->actor.call);
		text_hex(out, bad->value);
		text_add(out, ", which is in no live block");
		text_add(&finding->advice,
			 "it may be host memory, not yet set, or freed long before");
	}
	describe_repeats(finding);
}
