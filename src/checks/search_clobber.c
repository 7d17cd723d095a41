/* search-clobber: a call adds to an output that an algorithm search has overwritten. */
#include "base/hash.h"
#include "checks/rules.h"
#include "model/path.h"

static uint64_t hash_actor(uint64_t hash, struct path *path, struct actor actor)
{
	path_expand_stack(path, actor.stack);
	return hash_string(hash_word(hash, path_hash(path, DETAIL_SHOWN)), actor.call);
}

void search_clobber_check(const struct survey *survey, struct findings *findings)
{
	struct path path = {0};
	const struct clobber *clobber;

	for (size_t i = 0; (clobber = holdings_clobber(survey->holdings, i)); i++) {
		/* That plans were a tuning is inferred, and no call says so. */
		enum severity severity = clobber->doubt	  ? SEVERITY_NOTE
					 : clobber->plans ? SEVERITY_WARNING
							  : SEVERITY_ERROR;

		if (!clobber->count)
			continue;
		findings_add(findings,
			     &(struct finding){
				     RULE_SEARCH_CLOBBER,
				     severity,
				     clobber->reader,
				     KIND_NONE,
				     clobber->device,
				     {clobber->count, clobber->all_overlaps},
				     .clobber = clobber,
				     .latest_ns = clobber->latest_ns,
				     .key = hash_actor(hash_actor(severity * 2 + clobber->guarded,
								  &path, clobber->search),
						       &path, clobber->reader),
			     },
			     true);
	}
	path_free(&path);
}

static void describe_output(struct text *out, const struct clobber *clobber)
{
	if (clobber->overlap < clobber->bytes) {
		text_rough_size(out, (double)clobber->overlap);
		text_add(out, " of ");
	}
	text_add(out, "the ");
	text_rough_size(out, (double)clobber->bytes);
	text_add(out, " at ");
	text_hex(out, clobber->address);
}

static void describe_factor(struct text *out, const struct clobber *clobber)
{
	text_format(out, "%s = ", clobber->factor_name);
	text_real(out, clobber->factor, clobber->factor == (float)clobber->factor ? 4 : 8);
}

static void describe_tuning(struct finding *finding)
{
	const struct clobber *clobber = finding->clobber;
	struct text *out = &finding->message;

	text_format(out, "%u plans of one graph ran in turn on ", clobber->plans);
	describe_output(out, clobber);
	text_add(out, ", as in a tuning, and each read what the last had left: ");
	if (clobber->factor_name)
		describe_factor(out, clobber);
	else
		text_add(out, "that output is also an input");
	text_add(&finding->advice,
		 "time the plans on a scratch output, or restore this one after the tuning");
}

static void describe_search(struct finding *finding)
{
	const struct clobber *clobber = finding->clobber;
	struct text *out = &finding->message;

	text_format(out, "%s, with ", clobber->reader.call);
	describe_factor(out, clobber);
	text_add(out, ", adds to ");
	describe_output(out, clobber);
	text_format(out, " that %s %s", clobber->search.call,
		    clobber->guarded ? "would have overwritten, but for --guard" : "overwrote");
	if (!clobber->guarded && !clobber->doubt)
		text_add(out, ", so the first result after each search is wrong");
	text_add(&finding->advice,
		 "give the search a scratch output, as culens_search_forward(3) does");
	if (!clobber->guarded)
		text_add(&finding->advice,
			 "; until then, `culens run --guard` makes the program right");
}

void search_clobber_describe(struct finding *finding)
{
	(finding->clobber->plans ? describe_tuning : describe_search)(finding);
	if (finding->clobber->doubt)
		text_format(&finding->message, "; but %s", finding->clobber->doubt);
	describe_repeats(finding);
}
