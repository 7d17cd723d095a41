#include "checks/checks.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/order.h"
#include "checks/hang.h"
#include "checks/rules.h"

static const struct {
	rule_check *check;
	rule_describe *describe;
} rules[] = {
	{leak_check, leak_describe},
	{growth_check, growth_describe},
	{bad_free_check, bad_free_describe},
	{search_clobber_check, search_clobber_describe},
	{debug_logging_check, debug_logging_describe},
	{param_overflow_check, param_overflow_describe},
	{earlier_check, NULL},
	{stale_pointer_check, NULL},
	{async_fault_check, NULL},
	{fork_after_init_check, NULL},
	{launch_config_check, NULL},
	{out_of_memory_check, NULL},
	{capture_broken_check, NULL},
	{capture_missed_check, NULL},
	{autotune_check, NULL},
	{failed_call_check, NULL},
};

/* Merging can give a finding another incident, so that decides its words. */
static rule_describe *const describers[] = {
	[INCIDENT_FAILED_CALL] = failed_call_describe,
	[INCIDENT_REFUSED_LAUNCH] = launch_config_describe,
	[INCIDENT_FAULT] = async_fault_describe,
	[INCIDENT_STALE_POINTER] = stale_pointer_describe,
	[INCIDENT_CAPTURE_BROKEN] = capture_broken_describe,
	[INCIDENT_CAPTURE_MISSED] = capture_missed_describe,
	[INCIDENT_FORK] = fork_after_init_describe,
	[INCIDENT_OUT_OF_MEMORY] = out_of_memory_describe,
	[INCIDENT_RETUNED] = autotune_describe,
	[INCIDENT_EARLIER] = earlier_describe,
};

static bool rests_on_other_calls(const struct finding *finding)
{
	return finding->rule != RULE_PARAM_OVERFLOW && finding->rule != RULE_LAUNCH_CONFIG &&
	       finding->rule != RULE_FORK_AFTER_INIT && finding->rule != RULE_FAILED_CALL;
}

/* `found` are those of the survey's process, which are now among `all` unless suppressed. */
static void index_by_site(struct findings *all, const struct findings *found,
			  const struct survey *survey)
{
	for (size_t i = 0; i < survey->sites.count; i++) {
		const struct site *site = survey->sites.items[i].site;
		uint64_t key = finding_of_site(&survey->sites.items[i], RULE_LEAK, site->live).key;
		enum rule rule =
			map_get(&found->by_key, key, RULE_GROWTH) ? RULE_GROWTH : RULE_LEAK;
		struct finding *finding = map_get(&all->by_key, key, rule);

		if (finding && map_get(&found->by_key, key, rule) &&
		    (rule == RULE_GROWTH || site_unreleased(site).count))
			map_put(&all->by_site, (uintptr_t)site, 0, finding);
	}
}

void checks_run_on(struct verdicts *verdicts, const struct model *model,
		   const struct process *process, bool damaged, const struct check_options *options)
{
	struct survey survey = {
		.model = model,
		.process = process,
		.holdings = process->holdings,
		.logs = &process->logs,
		.refusals = &process->refusals,
		.layouts = &model->layouts,
		.exited = process->ended && process->ending == ENDING_EXITED && !model->stop_reason,
		.skips_heap = options->sites != SITES_ALL,
	};
	struct findings found = {0};

	survey.has_torn_down = survey.exited && !process->ended_abruptly;
	survey.is_at_rest = process->ended ? survey.exited : options->is_asked;
	if (options->sites != SITES_NONE)
		survey_sites(&survey);
	for (size_t row = 0, next = 0; row < ARRAY_SIZE(rules); row++) {
		rules[row].check(&survey, &found);
		for (; next < found.list.count; next++)
			found.list.items[next]->describe = rules[row].describe;
	}
	for (size_t i = 0; i < found.list.count; i++) {
		struct finding finding = *found.list.items[i];

		if (finding.latest_ns < options->failed_since_ns)
			continue;
		if (finding.one_off && options->all_leaks)
			finding.severity = SEVERITY_WARNING;
		if (suppressions_match(&options->suppressions, &finding)) {
			verdicts->suppressed += finding.severity != SEVERITY_NOTE;
			continue;
		}
		finding.model = model;
		finding.process = process;
		finding.holdings = process->holdings;
		if (finding.kind == KIND_DESCRIPTOR && !finding.one_off)
			finding.unrecorded = MOST(process->unrecorded_descriptors, 0);
		finding.uncertain = rests_on_other_calls(&finding) && (damaged || process->dropped);
		*list_push(&finding.processes) = process;
		findings_add(&verdicts->findings, &finding, false);
	}
	index_by_site(&verdicts->findings, &found, &survey);
	findings_free(&found);
	free(survey.sites.items);
}

static uint64_t hash_command(const struct process *process)
{
	return hash_bytes(0, process->command.bytes, process->command.size);
}

/*
 * --host also sees the shells and compilers that a program starts, which leak by design. So where
 * any process used CUDA, only those and their forks are judged.
 */
void checks_run(struct verdicts *verdicts, const struct model *model, bool damaged,
		const struct check_options *options)
{
	struct process *const *processes = model->processes.items;
	struct map cuda_commands = {0};

	for (size_t i = 0; i < model->processes.count; i++)
		if (process_used_cuda(processes[i]))
			map_put(&cuda_commands, hash_command(processes[i]), 0, processes[i]);
	for (size_t i = 0; i < model->processes.count; i++)
		if (!cuda_commands.count || map_get(&cuda_commands, hash_command(processes[i]), 0))
			checks_run_on(verdicts, model, processes[i], damaged, options);
	map_free(&cuda_commands, NULL);
}

/* The first failure is the likeliest cause of the others, and of a hang. */
static uint64_t time_of(const struct finding *finding)
{
	if (finding->incident)
		return finding->incident->at.ns;
	if (finding->rule == RULE_HANG)
		return finding->severity == SEVERITY_ERROR ? UINT64_MAX : 0;
	return finding->severity == SEVERITY_ERROR ? 0 : UINT64_MAX;
}

static int worst_first(const void *left, const void *right)
{
	const struct finding *a = *(const struct finding *const *)left;
	const struct finding *b = *(const struct finding *const *)right;
	const int orders[] = {ORDER(a->severity, b->severity),
			      ORDER(a->one_off, b->one_off),
			      ORDER(time_of(a), time_of(b)),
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
		const struct incident *incident = finding->incident;

		if (incident)
			describers[incident->kind](finding);
		else if (finding->describe)
			finding->describe(finding);
		if (incident && incident->injected && incident->kind != INCIDENT_EARLIER)
			text_add(&finding->message, " (injected)");
		if (finding->unrecorded)
			text_format(&finding->message,
				    "; up to %lu more were made while such calls were only counted",
				    finding->unrecorded);
		text_string(&finding->message);
		text_string(&finding->advice);
		for (size_t j = 0; j < finding->mentions.count; j++)
			text_string(&finding->mentions.items[j].detail);
	}
	if (findings->list.count)
		qsort(findings->list.items, findings->list.count, sizeof(struct finding *),
		      worst_first);
}

struct verdicts checks_run_all(const struct recording *recordings, size_t count,
			       const struct check_options *options)
{
	struct verdicts verdicts = {.roll = roll_call(recordings, count)};

	for (size_t i = 0; i < count; i++)
		checks_run(&verdicts, recordings[i].model, recordings[i].has_holes, options);
	hang_check(&verdicts, options);
	checks_finish(&verdicts);
	roll_compare_findings(&verdicts.roll, &verdicts.findings);
	return verdicts;
}

void verdicts_free(struct verdicts *verdicts)
{
	findings_free(&verdicts->findings);
	roll_free(&verdicts->roll);
}
