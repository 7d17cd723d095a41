#include "checks/checks.h"

#include <stdlib.h>

#include "base/order.h"
#include "checks/rules.h"

static const struct {
	rule_check *check;
	rule_describe *describe;
} rules[RULES] = {
	[RULE_LEAK] = {leak_check, leak_describe},
	[RULE_GROWTH] = {growth_check, growth_describe},
	[RULE_BAD_FREE] = {bad_free_check, bad_free_describe},
	[RULE_SEARCH_CLOBBER] = {search_clobber_check, search_clobber_describe},
	[RULE_DEBUG_LOGGING] = {debug_logging_check, debug_logging_describe},
	[RULE_PARAM_OVERFLOW] = {param_overflow_check, param_overflow_describe},
};

static bool same_command(struct words a, struct words b)
{
	return a.size == b.size && (!a.size || !memcmp(a.bytes, b.bytes, a.size));
}

/*
 * --host also sees the shells and compilers that a program starts, which leak by design. So where
 * any process used CUDA, only those and their forks are judged.
 */
static bool is_judged(const struct model *model, const struct process *process)
{
	bool any_used_cuda = false;

	for (size_t i = 0; !process_used_cuda(process) && i < model->processes.count; i++) {
		const struct process *other = model->processes.items[i];

		if (process_used_cuda(other) && same_command(other->command, process->command))
			return true;
		any_used_cuda |= process_used_cuda(other);
	}
	return !any_used_cuda;
}

static void check_process(struct verdicts *verdicts, const struct model *model,
			  const struct process *process, bool damaged,
			  const struct check_options *options)
{
	struct survey survey = {
		.holdings = process->holdings,
		.logs = &process->logs,
		.refusals = &process->refusals,
		.layouts = &model->layouts,
		.exited = process->ended && process->ending == ENDING_EXITED && !model->stop_reason,
	};
	struct findings found = {0};

	survey_sites(&survey);
	for (enum rule rule = 0; rule < RULES; rule++)
		rules[rule].check(&survey, &found);
	for (size_t i = 0; i < found.list.count; i++) {
		struct finding finding = *found.list.items[i];

		if (finding.one_off && options->all_leaks)
			finding.severity = SEVERITY_WARNING;
		if (suppressions_match(&options->suppressions, &finding)) {
			verdicts->suppressed += finding.severity != SEVERITY_NOTE;
			continue;
		}
		finding.holdings = process->holdings;
		if (finding.kind == KIND_DESCRIPTOR && !finding.one_off)
			finding.unrecorded = MOST(process->unrecorded_descriptors, 0);
		/* A kernel is too large whatever else happened. */
		finding.uncertain = !finding.kernel && (damaged || process->dropped);
		*list_push(&finding.pids) = process->pid;
		findings_add(&verdicts->findings, &finding, false);
	}
	findings_free(&found);
	free(survey.sites.items);
}

void checks_run(struct verdicts *verdicts, const struct model *model, bool damaged,
		const struct check_options *options)
{
	for (size_t i = 0; i < model->processes.count; i++)
		if (is_judged(model, model->processes.items[i]))
			check_process(verdicts, model, model->processes.items[i], damaged, options);
}

static int worst_first(const void *left, const void *right)
{
	const struct finding *a = *(const struct finding *const *)left;
	const struct finding *b = *(const struct finding *const *)right;
	const int orders[] = {ORDER(a->severity, b->severity),
			      ORDER(a->one_off, b->one_off),
			      ORDER(b->amount.bytes, a->amount.bytes),
			      ORDER(b->amount.count, a->amount.count),
			      ORDER(a->kind, b->kind),
			      ORDER(a->key, b->key)};

	return order_first_of(orders, ARRAY_SIZE(orders));
}

void checks_finish(struct verdicts *verdicts)
{
	struct findings *findings = &verdicts->findings;

	for (size_t i = 0; i < findings->list.count; i++) {
		struct finding *finding = findings->list.items[i];

		rules[finding->rule].describe(finding);
		if (finding->unrecorded)
			text_format(&finding->message,
				    "; up to %lu more were made while such calls were only counted",
				    finding->unrecorded);
		text_string(&finding->message);
		text_string(&finding->advice);
	}
	if (findings->list.count)
		qsort(findings->list.items, findings->list.count, sizeof(struct finding *),
		      worst_first);
}
