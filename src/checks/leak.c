/* leak: a site keeps acquiring, and has not released by a normal exit. Other survivors are notes.
 */
#include "checks/rules.h"

void leak_check(const struct survey *survey, struct findings *findings)
{
	for (size_t i = 0; survey->has_torn_down && i < survey->sites.count; i++) {
		const struct judged *judged = &survey->sites.items[i];
		struct finding finding =
			finding_of_site(judged, RULE_LEAK, site_unreleased(judged->site));

		if (!finding.amount.count || judged->verdict == VERDICT_GROWTH ||
		    judged->verdict == VERDICT_CHARGED)
			continue;
		if (judged->verdict != VERDICT_LEAK) {
			finding.one_off = true;
			finding.severity = SEVERITY_NOTE;
			finding.rate = (struct rate){0};
		}
		findings_add(findings, &finding, true);
	}
}

void leak_describe(struct finding *finding)
{
	describe_amount(&finding->message, finding->kind, finding->amount);
	text_add(&finding->message, " never released");
	if (finding->pool)
		text_format(&finding->message, ", in %s's pool", finding->pool->name);
	describe_rate(finding);
	if (finding->made_with) {
		describe_library_leak(finding);
		return;
	}
	if (finding->one_off)
		text_add(&finding->advice, "it does not keep growing; to be tidy, ");
	text_format(&finding->advice, "release %s with %s",
		    finding->amount.count > 1 ? "each" : "it", api_kinds[finding->kind].release);
	if (!finding->one_off)
		text_add(&finding->advice, ", on every path, or acquire one and use it again");
}
