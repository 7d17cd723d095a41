#include "checks/incidents.h"

#include "base/escape.h"
#include "base/globs.h"
#include "base/hash.h"
#include "base/prefix.h"
#include "model/ledger.h"
#include "model/path.h"

#define LONGEST_NAME 70

const struct incident *incident_after(const struct survey *survey, const struct incident *previous,
				      enum incident_kind kind)
{
	const struct incident *incident =
		previous ? previous->next : survey->holdings->incidents.first;

	if (survey->holdings->earlier.is_final)
		return NULL;
	while (incident &&
	       (incident->kind != kind || incident->at.ns < survey->holdings->since_ns ||
		incident->count == incident->settled))
		incident = incident->next;
	return incident;
}

static bool has_users_line(const struct stack *stack)
{
	struct path path = {0};
	bool has;

	path_expand_stack(&path, stack);
	has = path_lead(&path) && path_lead(&path)->place.origin == ORIGIN_USER;
	path_free(&path);
	return has;
}

const struct stack *occasion_stack(const struct occasion *occasion)
{
	return occasion->nearby && !has_users_line(occasion->actor.stack) ? occasion->nearby
									  : occasion->actor.stack;
}

struct finding *add_incident(struct findings *findings, const struct incident *incident,
			     enum rule rule, enum severity severity, const struct occasion *at,
			     uint64_t cause)
{
	struct actor actor = {at->actor.call, occasion_stack(at)};
	struct path path = {0};
	uint64_t site;

	path_expand_stack(&path, actor.stack);
	site = hash_string(path_hash(&path, DETAIL_SHOWN), actor.call);
	path_free(&path);
	return findings_add(findings,
			    &(struct finding){
				    rule,
				    severity,
				    actor,
				    KIND_NONE,
				    incident->device,
				    {incident->count - incident->settled, 0},
				    .incident = incident,
				    .latest_ns = incident->latest_ns,
				    .followers = incident->settled ? 0 : incident->followers,
				    .label = actor.stack == at->actor.stack ? NULL : "near",
				    .key = hash_word(hash_word(site, cause), incident->injected),
			    },
			    true);
}

struct mention *mention_occasion(struct finding *finding, const char *role, const char *label,
				 const struct occasion *at)
{
	struct mention *mention = finding_mention(
		finding, role, label, (struct actor){at->actor.call, occasion_stack(at)});

	mention->tid = at->tid;
	return mention;
}

bool process_failed(const struct process *process)
{
	return process->ended && (ending_is_crash(process->ending, process->status) ||
				  (process->ending == ENDING_EXITED && process->status));
}

bool incident_was_fatal(const struct survey *survey, const struct incident *incident)
{
	return process_failed(survey->process) &&
	       incident->launches_before == survey->holdings->incidents.launches;
}

bool stack_is_frameworks(const struct stack *stack)
{
	struct path path = {0};
	bool is;

	path_expand_stack(&path, stack);
	is = path.inner & (1U << ORIGIN_FRAMEWORK | 1U << ORIGIN_BINDING | 1U << ORIGIN_PACKAGE) ||
	     (path_lead(&path) && path_lead(&path)->place.origin != ORIGIN_USER);
	path_free(&path);
	return is;
}

static void describe_name(struct text *out, const char *name)
{
	escape_terminal(out, name, strnlen(name, LONGEST_NAME));
	text_add(out, strlen(name) > LONGEST_NAME ? "..." : "");
}

void describe_line(struct text *out, const struct occasion *occasion)
{
	const struct stack *stack = occasion_stack(occasion);
	struct path path = {0};
	const struct step *lead;

	path_expand_stack(&path, stack);
	lead = path_lead(&path);
	if (lead && lead->place.file) {
		text_add(out, stack == occasion->actor.stack ? " at " : " near ");
		describe_name(out, basename(lead->place.file));
		if (lead->place.line)
			text_format(out, ":%u", lead->place.line);
	} else if (lead && lead->place.function) {
		text_add(out, " in ");
		describe_name(out, lead->place.function);
	}
	path_free(&path);
}

void describe_kernel(struct text *out, const struct kernel *kernel)
{
	const char *arguments = kernel ? strchr(kernel->name, '<') : NULL;

	if (!kernel) {
		text_add(out, "a kernel");
	} else if (arguments && arguments - kernel->name < LONGEST_NAME &&
		   strlen(kernel->name) > LONGEST_NAME) {
		escape_terminal(out, kernel->name, arguments - kernel->name);
		text_add(out, "<...>");
	} else {
		describe_name(out, kernel->name);
	}
}

const char *incident_call(const struct incident *incident)
{
	const char *call = incident->at.actor.call;
	struct path path = {0};

	if (incident->surfaced_in)
		return incident->surfaced_in;
	if (!starts_with(call, "cuCtxGet"))
		return call;
	path_expand_stack(&path, incident->at.actor.stack);
	for (size_t i = 0;
	     i < path.steps.count && path.steps.items[i].place.origin == ORIGIN_RUNTIME; i++) {
		const struct place *place = &path.steps.items[i].place;

		if (place->function && !strchr(place->function, '<') &&
		    globs_match("cuda[A-Z]*\0__cudaLaunch*\0", place->function))
			call = place->function;
	}
	path_free(&path);
	return call;
}

void describe_failure(struct text *out, const struct incident *incident)
{
	escape_string(out, incident_call(incident));
	describe_line(out, &incident->at);
	text_add(out, " failed with ");
	escape_string(out, incident->surfaced_in ? incident->surfaced_as : incident->result);
}
