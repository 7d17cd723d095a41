#include "checks/earlier.h"

#include <stdlib.h>

#include "checks/checks.h"
#include "checks/rules.h"
#include "model/carry/carry.h"

/* It borrows all but the two parts of its message. */
static struct earlier_finding earlier_of(const struct finding *finding)
{
	const struct text *message = &finding->message;
	struct earlier_finding earlier = {
		.incident = *finding->incident,
		.rule = rule_name(finding->rule),
		.severity = severity_name(finding->severity),
		.label = finding->label,
		.actor = finding->actor,
		.key = finding->key,
		.bytes = finding->amount.bytes,
		.advice = finding->advice,
		.counting = finding->count_phrase.counting,
		.figures = {finding->figures.items, finding->figures.count, 0},
		.mentions = {finding->mentions.items, finding->mentions.count, 0},
	};

	earlier.incident.count = finding->amount.count;
	earlier.incident.followers = finding->followers;
	earlier.incident.latest_ns = finding->latest_ns;
	earlier.incident.device = finding->device;
	text_append(&earlier.before_count, message->bytes, finding->count_phrase.from);
	text_add(&earlier.after_count, message->bytes + finding->count_phrase.to);
	return earlier;
}

static bool has_failures(const struct holdings *holdings)
{
	return holdings->incidents.first || holdings->bad_frees.count || holdings->clobbers.count;
}

void earlier_write(struct model *model, struct process *process, struct event_sink to)
{
	LIST(struct earlier_finding) list = {0};
	struct verdicts verdicts = {0};

	if (!has_failures(process->holdings))
		return;
	checks_run_on(&verdicts, model, process, false,
		      &(struct check_options){.sites = SITES_NONE});
	checks_finish(&verdicts);
	for (size_t i = 0; i < verdicts.findings.list.count; i++)
		if (verdicts.findings.list.items[i]->incident)
			*list_push(&list) = earlier_of(verdicts.findings.list.items[i]);
	carry_write_verdicts(model, process, list.items, list.count, to);
	for (size_t i = 0; i < list.count; i++) {
		text_free(&list.items[i].before_count);
		text_free(&list.items[i].after_count);
	}
	free(list.items);
	findings_free(&verdicts.findings);
}

static enum severity severity_named(const char *name)
{
	enum severity severity = SEVERITY_ERROR;

	while (severity < SEVERITY_NOTE && strcmp(severity_name(severity), name) != 0)
		severity++;
	return severity;
}

void earlier_check(const struct survey *survey, struct findings *findings)
{
	for (size_t i = 0; i < survey->holdings->earlier.findings.count; i++) {
		const struct earlier_finding *earlier = survey->holdings->earlier.findings.items[i];
		const struct incident *incident = &earlier->incident;
		enum rule rule =
			earlier->rule ? rule_find(earlier->rule, strlen(earlier->rule)) : RULES;

		if (rule == RULES || !rule_is_on_incidents(rule))
			continue;
		findings_add(findings,
			     &(struct finding){
				     rule,
				     severity_named(earlier->severity),
				     earlier->actor,
				     KIND_NONE,
				     incident->device,
				     {incident->count, 0},
				     .incident = incident,
				     .latest_ns = incident->latest_ns,
				     .followers = incident->followers,
				     .label = earlier->label,
				     .key = earlier->key,
			     },
			     true);
	}
}

void earlier_describe(struct finding *finding)
{
	const struct earlier_finding *earlier = finding->incident->detail;

	finding->amount.bytes = earlier->bytes;
	text_append(&finding->message, earlier->before_count.bytes, earlier->before_count.length);
	describe_count(finding, earlier->counting);
	text_append(&finding->message, earlier->after_count.bytes, earlier->after_count.length);
	text_append(&finding->advice, earlier->advice.bytes, earlier->advice.length);
	for (size_t i = 0; i < earlier->figures.count; i++)
		*list_push(&finding->figures) = earlier->figures.items[i];
	for (size_t i = 0; i < earlier->mentions.count; i++) {
		const struct mention *from = &earlier->mentions.items[i];
		struct mention *mention = list_push(&finding->mentions);

		*mention = *from;
		mention->detail = (struct text){0};
		text_append(&mention->detail, from->detail.bytes, from->detail.length);
		if (from->params.kernel)
			mention->params.typed = layouts_of_launched(&finding->model->layouts,
								    from->params.kernel, NULL);
	}
}
