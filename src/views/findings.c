#include "views/findings.h"

#include "base/json.h"
#include "base/real.h"
#include "checks/rules.h"
#include "params/compiler_errors.h"
#include "views/colour.h"
#include "views/incidents.h"
#include "views/names.h"
#include "views/params.h"
#include "views/ranks.h"
#include "views/stack.h"

#define MOST_PIDS 8
#define TITLE_LENGTH 40
#define MOST_TREE_LINES 12

static bool is_shown(const struct finding *finding, bool all)
{
	return all || finding->severity != SEVERITY_NOTE;
}

struct survivors {
	uint64_t sites;
	struct amount amount;
};

/* A tensor's bytes are already those of its pool. */
static struct survivors count_survivors(const struct findings *findings)
{
	struct survivors survivors = {0};

	for (size_t i = 0; i < findings->list.count; i++) {
		const struct finding *finding = findings->list.items[i];

		if (!finding->one_off || finding->severity != SEVERITY_NOTE)
			continue;
		survivors.sites++;
		survivors.amount.count += finding->amount.count;
		survivors.amount.bytes += finding->kind == KIND_TENSOR ? 0 : finding->amount.bytes;
	}
	return survivors;
}

static void advice_lines(struct text *out, const char *advice)
{
	const char *label = "fix:";

	for (int length; *advice; advice += length + !!advice[length], label = "") {
		length = (int)strcspn(advice, "\n");
		text_format(out, "    %4s %.*s\n", label, length, advice);
	}
}

/* Returns whether that accounts for all its processes. */
static bool put_ranks(struct text *out, const struct finding *finding, const char *before,
		      const char *after)
{
	struct ranks_by_job ranks = finding_ranks(finding);
	bool is_all = ranks.count && !ranks.unranked;

	if (ranks.count) {
		text_add(out, before);
		ranks_text(out, &ranks);
		text_add(out, after);
	}
	ranks_by_job_free(&ranks);
	return is_all;
}

static void processes_text(struct text *out, const struct finding *finding)
{
	size_t count = finding->processes.count;

	if (put_ranks(out, finding, "    in ", "\n"))
		return;
	if (count > 1)
		text_format(out, "    in %zu processes:", count);
	else if (count && finding->processes.items[0]->title.size)
		text_add(out, "    in process");
	else
		return;
	for (size_t i = 0; i < LEAST(count, MOST_PIDS); i++) {
		const struct process *process = finding->processes.items[i];

		text_format(out, " %d", process->pid);
		if (!process->title.size)
			continue;
		text_add(out, " (");
		name_title(out, process, TITLE_LENGTH);
		text_char(out, ')');
	}
	text_add(out, count > MOST_PIDS ? " ...\n" : "\n");
}

void finding_evidence_text(struct text *out, const struct finding *finding, bool colour)
{
	const struct bad_free *bad = finding->bad_free;

	if (!finding->log || finding->actor.stack)
		stack_text_folded(out, finding->label ? finding->label : "at", finding->actor.call,
				  finding->actor.stack);
	if (finding->incident)
		incident_text(out, finding);
	else
		mentions_text(out, finding);
	if (finding->clobber)
		stack_text_folded(out, "searched at", finding->clobber->search.call,
				  finding->clobber->search.stack);
	if (bad && bad->cause == FREED_TWICE)
		stack_text_folded(out, "first freed at", bad->first_free.call,
				  bad->first_free.stack);
	if (bad && bad->site)
		stack_text_folded(out, "allocated at", bad->site->actor.call,
				  bad->site->actor.stack);
	processes_text(out, finding);
	if (finding->kernel && !compiler_errors_gave(finding->kernel))
		params_tree_text(out, finding->kernel,
				 &(struct tree_style){.indent = "    ",
						      .max_lines = MOST_TREE_LINES,
						      .colour = colour});
}

void finding_headline(struct text *out, const struct finding *finding, bool colour)
{
	static const char *const colours[] = {RED, YELLOW, BOLD};

	text_format(out, "%s%s: %s%s: %s", colour ? colours[finding->severity] : "",
		    severity_name(finding->severity), rule_name(finding->rule), colour ? PLAIN : "",
		    finding->message.bytes);
	text_add(out, finding->uncertain ? " (uncertain: the recording has gaps)\n" : "\n");
}

void finding_text(struct text *out, const struct finding *finding, bool colour)
{
	finding_headline(out, finding, colour);
	finding_evidence_text(out, finding, colour);
	advice_lines(out, finding->advice.bytes);
}

static void reminder_text(struct text *out, const char *prefix, const struct finding *finding)
{
	text_format(out, "%sprinted above: %s, ", prefix, rule_name(finding->rule));
	if (finding->rule != RULE_LEAK && finding->rule != RULE_GROWTH)
		text_count(out, finding->amount.count, finding->log ? "message" : "time",
			   finding->log ? "messages" : "times");
	else if (finding->kind == KIND_RESIDENT)
		text_rough_size(out, (double)finding->amount.bytes);
	else
		describe_amount(out, finding->kind, finding->amount);
	text_add(out, " in all");
	if (finding->actor.stack) {
		text_add(out, ", at ");
		stack_lead_text(out, finding->actor.stack);
	}
	put_ranks(out, finding, ", in ", "");
	text_char(out, '\n');
}

/* `rules` has a bit for each. */
static void point_to_explain(struct text *out, const char *prefix, uint32_t rules)
{
	text_format(out, "%sfor an example and its fix: culens explain", prefix);
	for (enum rule rule = 0; rule < RULES; rule++)
		if (rules >> rule & 1)
			text_format(out, " %s", rule_name(rule));
	text_char(out, '\n');
}

void findings_text(struct text *out, const char *prefix, const struct verdicts *verdicts, bool all,
		   bool colour)
{
	uint32_t rules_shown = 0;
	size_t count = 0;

	for (size_t i = 0; i < verdicts->findings.list.count; i++) {
		const struct finding *finding = verdicts->findings.list.items[i];

		if (finding->was_told) {
			reminder_text(out, prefix, finding);
			rules_shown |= 1U << finding->rule;
		} else if (is_shown(finding, all) && (++count <= FINDINGS_MOST_SHOWN || all)) {
			text_add(out, prefix);
			finding_text(out, finding, colour);
			rules_shown |= (uint32_t)!finding->one_off << finding->rule;
		}
	}
	if (count > FINDINGS_MOST_SHOWN && !all)
		text_format(out, "%sand %zu more findings (--all shows them)\n", prefix,
			    count - FINDINGS_MOST_SHOWN);
	if (rules_shown)
		point_to_explain(out, prefix, rules_shown);
	findings_footnotes(out, prefix, verdicts, all);
}

void findings_footnotes(struct text *out, const char *prefix, const struct verdicts *verdicts,
			bool all)
{
	struct survivors survivors = count_survivors(&verdicts->findings);

	if (survivors.sites) {
		text_format(out, "%snote: ", prefix);
		text_count(out, survivors.amount.count, "one-off survivor", "one-off survivors");
		text_add(out, " from ");
		text_count(out, survivors.sites, "site", "sites");
		text_add(out, " held ");
		text_rough_size(out, (double)survivors.amount.bytes);
		text_add(out, all ? " at exit\n" : " at exit (--all lists them)\n");
	}
	if (verdicts->suppressed) {
		text_add(out, prefix);
		text_count(out, verdicts->suppressed, "finding was", "findings were");
		text_add(out, " suppressed\n");
	}
}

static void rate_json(struct text *out, const struct finding *finding)
{
	const struct rate *rate = &finding->rate;
	bool bytes = finding->amount.bytes;

	if (rate->per_second <= 0)
		return;
	json_real(out, bytes ? "bytes_per_second" : "count_per_second", rate->per_second);
	if (rate->iterations) {
		json_real(out, bytes ? "bytes_per_iteration" : "count_per_iteration",
			  rate->per_iteration);
		json_number(out, "iterations", rate->iterations);
	}
	if (rate->has_room)
		json_real(out, "seconds_left", (double)rate->room / rate->per_second);
	if (rate->has_room && rate->cgroup_limit)
		json_number(out, "cgroup_limit", rate->cgroup_limit);
}

static void clobber_json(struct text *out, const struct clobber *clobber)
{
	json_string(out, "search_call", clobber->search.call);
	stack_json_led(out, "search_stack", NULL, clobber->search.stack);
	json_bool(out, "guarded", clobber->guarded);
}

static void log_json(struct text *out, const struct finding *finding)
{
	const struct log_cost *cost = &finding->log_cost;

	json_string(out, "api", finding->log->library);
	json_string(out, "enabled_by", finding->log->how);
	json_number(out, "time_ns", real_to_whole(cost->ns));
	if (cost->memory == MEMORY_UNKNOWN)
		json_string(out, "memory_rose", NULL);
	else
		json_bool(out, "memory_rose", cost->memory == MEMORY_ROSE);
}

static void finding_json(struct text *out, const struct finding *finding)
{
	const struct bad_free *bad = finding->bad_free;
	struct ranks_by_job ranks = finding_ranks(finding);
	struct text text = {0};

	json_open(out, NULL, '{');
	json_string(out, "rule", rule_name(finding->rule));
	json_string(out, "severity", severity_name(finding->severity));
	json_string(out, "message", finding->message.bytes);
	json_number(out, "count", finding->amount.count);
	json_number(out, "bytes", finding->amount.bytes);
	stack_json_led(out, "stack", "library_stack", finding->actor.stack);
	json_string(out, "advice", finding->advice.bytes);
	json_string(out, "kind",
		    finding->kind == KIND_RESIDENT ? "resident"
		    : finding->kind == KIND_NONE || (bad && !bad->site)
			    ? NULL
			    : api_kinds[finding->kind].name);
	json_string(out, "call",
		    finding->kind == KIND_RESIDENT || (finding->log && !finding->actor.stack)
			    ? NULL
			    : finding->actor.call);
	json_device(out, finding->device);
	json_open(out, "pids", '[');
	for (size_t i = 0; i < finding->processes.count; i++)
		json_number(out, NULL, finding->processes.items[i]->pid);
	text_char(out, ']');
	ranks_json(out, &ranks);
	ranks_by_job_free(&ranks);
	json_bool(out, "uncertain", finding->uncertain);
	rate_json(out, finding);
	if (bad && bad->site)
		stack_json_led(out, "allocation_stack", NULL, bad->site->actor.stack);
	if (bad && bad->cause == FREED_TWICE)
		stack_json_led(out, "first_free_stack", NULL, bad->first_free.stack);
	if (finding->incident)
		incident_json(out, finding);
	if (finding->rule == RULE_HANG) {
		rank_set_json(out, "waiting_ranks", &finding->waiting);
		mentions_json(out, finding);
	}
	if (finding->clobber)
		clobber_json(out, finding->clobber);
	if (finding->log)
		log_json(out, finding);
	if (finding->kernel) {
		json_open(out, "kernels", '[');
		params_kernel_json(out, finding->kernel);
		text_char(out, ']');
	}
	finding_text(&text, finding, false);
	json_string(out, "text", text_string(&text));
	text_free(&text);
	text_char(out, '}');
}

void findings_json(struct text *out, const struct verdicts *verdicts, bool all)
{
	struct survivors survivors = count_survivors(&verdicts->findings);

	json_open(out, "findings", '[');
	for (size_t i = 0; i < verdicts->findings.list.count; i++)
		if (is_shown(verdicts->findings.list.items[i], all))
			finding_json(out, verdicts->findings.list.items[i]);
	text_char(out, ']');
	json_open(out, "survivors", '{');
	json_number(out, "sites", survivors.sites);
	json_number(out, "count", survivors.amount.count);
	json_number(out, "bytes", survivors.amount.bytes);
	text_char(out, '}');
	json_number(out, "suppressed", verdicts->suppressed);
}

void findings_as_suppressions(struct text *out, const struct verdicts *verdicts, bool all)
{
	for (size_t i = 0; i < verdicts->findings.list.count; i++)
		if (is_shown(verdicts->findings.list.items[i], all))
			suppression_write(out, verdicts->findings.list.items[i]);
}
