#include "checks/finding.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/suggest.h"

static const char *const rule_names[RULES] = {
	"leak",		  "growth",	     "bad-free",      "search-clobber", "debug-logging",
	"param-overflow", "launch-config",   "async-fault",   "stale-pointer",	"capture-broken",
	"capture-missed", "fork-after-init", "out-of-memory", "failed-call",	"hang"};

const char *rule_name(enum rule rule)
{
	return rule_names[rule];
}

enum rule rule_find(const char *name, size_t length)
{
	enum rule rule = 0;

	for (; rule < RULES; rule++) {
		size_t at = 0;

		while (at < length && rule_names[rule][at] &&
		       rule_names[rule][at] == (name[at] == '_' ? '-' : tolower((uint8_t)name[at])))
			at++;
		if (at == length && !rule_names[rule][at])
			break;
	}
	return rule;
}

int rule_refuse(const char *name, size_t length, const char *hint, struct error *err)
{
	struct suggestion suggestion = {.typed = name, .length = length};
	int shown = (int)LEAST(length, 80);

	for (enum rule rule = 0; rule < RULES; rule++)
		suggestion_consider(&suggestion, rule_name(rule));
	if (suggestion.best)
		return error_explain(err, EINVAL, "unknown rule '%.*s'; did you mean '%s'?", shown,
				     name, suggestion.best);
	return error_explain(err, EINVAL, "unknown rule '%.*s'; %s", shown, name, hint);
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = {"error", "warning", "note"};

	return names[severity];
}

static void merge_rates(struct rate *rate, const struct rate *other, bool same_process)
{
	struct rate faster = other->per_second > rate->per_second ? *other : *rate;

	if (same_process && faster.iterations)
		faster.per_iteration = (rate->per_iteration * (double)rate->iterations +
					other->per_iteration * (double)other->iterations) /
				       (double)faster.iterations;
	if (same_process)
		faster.per_second = rate->per_second + other->per_second;
	*rate = faster;
}

struct finding *findings_add(struct findings *findings, const struct finding *finding,
			     bool same_process)
{
	struct finding *kept = map_get(&findings->by_key, finding->key, finding->rule);

	if (!kept) {
		kept = *list_push(&findings->list) = memory_copy(finding, sizeof(*finding));
		map_put(&findings->by_key, finding->key, finding->rule, kept);
		return kept;
	}
	amount_add(&kept->amount, finding->amount);
	merge_rates(&kept->rate, &finding->rate, same_process);
	kept->log_cost.ns += finding->log_cost.ns;
	kept->log_cost.memory = MOST(kept->log_cost.memory, finding->log_cost.memory);
	kept->log_cost.resident_rise += finding->log_cost.resident_rise;
	kept->followers += finding->followers;
	if (finding->incident && finding->severity < kept->severity) {
		kept->incident = finding->incident;
		kept->device = finding->device;
		kept->process = finding->process;
		kept->holdings = finding->holdings;
	}
	if (finding->log || finding->incident)
		kept->severity = LEAST(kept->severity, finding->severity);
	kept->uncertain |= finding->uncertain;
	kept->latest_ns = MOST(kept->latest_ns, finding->latest_ns);
	for (size_t i = 0; i < finding->processes.count; i++)
		*list_push(&kept->processes) = finding->processes.items[i];
	free(finding->processes.items);
	return kept;
}

struct mention *finding_mention(struct finding *finding, const char *role, const char *label,
				struct actor actor)
{
	struct mention *mention = list_push(&finding->mentions);

	*mention = (struct mention){.role = role, .label = label, .actor = actor};
	return mention;
}

void finding_figure(struct finding *finding, const char *name, uint64_t value)
{
	*list_push(&finding->figures) = (struct figure){name, value};
}

void mention_launch(const struct finding *finding, struct mention *mention,
		    const struct kernel *kernel, const struct capture *params)
{
	mention->params = (struct value){
		VALUE_PARAMS,
		.bytes = params ? params->bytes : NULL,
		.size = params ? params->size : 0,
		.kernel = kernel,
		.typed =
			kernel ? layouts_of_launched(&finding->model->layouts, kernel, NULL) : NULL,
	};
}

struct ranks_by_job finding_ranks(const struct finding *finding)
{
	const struct rank_set *blamed = &finding->blamed.ranks;
	struct ranks_by_job ranks = {0};

	if (!blamed->count)
		return ranks_of_processes(finding->processes.items, finding->processes.count);
	*list_push(&ranks) = finding->blamed;
	ranks.items->ranks.runs.items =
		memory_copy(blamed->runs.items, blamed->runs.count * sizeof(struct rank_run));
	ranks.items->ranks.runs.capacity = blamed->runs.count;
	return ranks;
}

static void free_finding(void *context)
{
	struct finding *finding = context;

	for (size_t i = 0; i < finding->mentions.count; i++)
		text_free(&finding->mentions.items[i].detail);
	free(finding->mentions.items);
	free(finding->figures.items);
	rank_set_free(&finding->blamed.ranks);
	rank_set_free(&finding->waiting);
	text_free(&finding->message);
	text_free(&finding->advice);
	free(finding->processes.items);
	free(finding);
}

void findings_free(struct findings *findings)
{
	map_free(&findings->by_key, free_finding);
	map_free(&findings->by_site, NULL);
	free(findings->list.items);
	*findings = (struct findings){0};
}
