/* param-overflow: code was refused, and has a kernel whose parameters are over their limit. */
#include <stdlib.h>

#include "base/escape.h"
#include "base/hash.h"
#include "checks/rules.h"
#include "model/path.h"
#include "params/advice/advice.h"
#include "params/compiler_errors.h"
#include "symbols/demangle.h"

#define LONGEST_NAME 120

void param_overflow_check(const struct survey *survey, struct findings *findings)
{
	struct path path = {0};

	for (size_t i = 0; i < survey->refusals->list.count; i++) {
		const struct refusal *refusal = survey->refusals->list.items[i];
		const struct catalog *over = layouts_of_refused(survey->layouts, refusal->code);
		uint64_t site;

		if (!over)
			continue;
		path_expand_stack(&path, refusal->actor.stack);
		site = hash_string(path_hash(&path, DETAIL_SHOWN), refusal->actor.call);
		for (size_t j = 0; j < over->kernels.count; j++) {
			const struct signature *kernel = &over->kernels.items[j];

			findings_add(findings,
				     &(struct finding){
					     RULE_PARAM_OVERFLOW,
					     SEVERITY_ERROR,
					     refusal->actor,
					     KIND_NONE,
					     DEVICE_HOST,
					     {refusal->count, kernel->size},
					     .refusal = refusal,
					     .latest_ns = refusal->latest_ns,
					     .kernel = kernel,
					     .key = hash_word(hash_string(site, kernel->symbol),
							      kernel->size),
				     },
				     true);
		}
	}
	path_free(&path);
}

static void describe_name(struct text *out, const struct signature *kernel)
{
	char *name = demangle_function(kernel->symbol ? kernel->symbol : "a kernel");

	escape_terminal(out, name, strnlen(name, LONGEST_NAME));
	text_add(out, strlen(name) > LONGEST_NAME ? "..." : "");
	free(name);
}

void param_overflow_describe(struct finding *finding)
{
	const struct signature *kernel = finding->kernel;
	struct limit limit = limit_of(kernel);
	struct text *out = &finding->message;

	/* Repeats have added up a size that is the same each time. */
	finding->amount.bytes = kernel->size;
	describe_name(out, kernel);
	text_add(out, " has ");
	text_grouped(out, limit.counted);
	text_add(out, " bytes of parameters, ");
	text_grouped(out, limit.counted - LEAST(limit.bytes, limit.counted));
	text_add(out, " over its limit of ");
	text_grouped(out, limit.bytes);
	text_add(out, " (");
	if (compiler_errors_gave(kernel) && limit.bytes < LIMIT_LARGE)
		text_add(out, "the target or the compiler is an old one");
	else
		limit_reason(out, kernel, &limit);
	text_format(out, "), so %s failed", finding->actor.call);
	if (finding->refusal->result)
		text_format(out, " with %s", finding->refusal->result);
	describe_repeats(finding);
	advice_text(&finding->advice, kernel, &limit);
	/* Its last newline. */
	finding->advice.length -= finding->advice.length != 0;
}
