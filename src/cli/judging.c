#include "cli/judging.h"

#include <stdlib.h>
#include <strings.h>

#include "cli/cli.h"

const char *set_leaks(void *target, const char *text)
{
	*(bool *)target = !strcasecmp(text, "all");
	return *(bool *)target || !strcasecmp(text, "repeated") ? NULL : "repeated or all";
}

const char *add_suppression_file(void *target, const char *text)
{
	return set_path(list_push(&((struct judging *)target)->suppression_files), text);
}

const char *set_status(void *target, const char *text)
{
	uint64_t status;

	if (set_count(&status, text) || status > UINT8_MAX)
		return "a status from 0 to 255";
	*(int *)target = (int)status;
	return NULL;
}

const char *add_rules(void *target, const char *text)
{
	const char *wanted =
		"names of rules, such as leak and async-fault, with commas between them (`culens explain` lists them)";

	for (size_t length; *(text += strspn(text, ", ")); text += length) {
		length = strcspn(text, ", ");
		if (rule_find(text, length) == RULES)
			return wanted;
		*(uint32_t *)target |= 1U << rule_find(text, length);
	}
	return *(uint32_t *)target ? NULL : wanted;
}

int judging_prepare(struct judging *judging, struct error *err)
{
	int rc = 0;

	if (judging->fail_on && !judging->error_status)
		judging->error_status = 1;
	for (size_t i = 0; i < judging->suppression_files.count && rc == 0; i++)
		rc = suppressions_read(&judging->checks.suppressions,
				       judging->suppression_files.items[i], err);
	return rc;
}

struct verdicts judging_check(const struct judging *judging, const struct recording *recordings,
			      size_t count)
{
	return checks_run_all(recordings, count, &judging->checks);
}

static int cannot_pass(const char *why)
{
	complain("%s, so this run cannot pass", why);
	return STATUS_OWN_FAILURE;
}

int judging_status(const struct judging *judging, const struct verdicts *verdicts,
		   const struct recording *recordings, size_t count)
{
	bool used_cuda = false;

	if (!judging->error_status)
		return 0;
	for (size_t i = 0; i < count; i++) {
		const struct model *model = recordings[i].model;

		if (model->dropped || model->stop_reason || recordings[i].problems.count)
			return cannot_pass("calls are missing");
		for (size_t j = 0; j < model->processes.count; j++)
			used_cuda |= process_used_cuda(model->processes.items[j]);
	}
	for (size_t i = 0; i < verdicts->findings.list.count; i++) {
		const struct finding *finding = verdicts->findings.list.items[i];

		if (finding->severity != SEVERITY_NOTE &&
		    (!judging->fail_on || judging->fail_on >> finding->rule & 1))
			return judging->error_status;
	}
	return used_cuda ? 0 : cannot_pass("no CUDA process was traced");
}

void judging_free(struct judging *judging)
{
	suppressions_free(&judging->checks.suppressions);
	free(judging->suppression_files.items);
}
