/* launch-config: a launch broke a limit of the device or the kernel, or had no code for the GPU. */
#include "base/escape.h"
#include "base/hash.h"
#include "checks/breaches.h"
#include "checks/incidents.h"

/* The limit on shared memory was not raised, and no launch was the worse for that. */
static bool was_only_a_question(const struct incident *incident)
{
	const struct refused_launch *refused = incident->detail;

	return refused->request.kind == REQUEST_SHARED && !incident->followers;
}

/* A framework looks at every result, so if its program went on, it had expected that one. */
static enum severity severity_of(const struct survey *survey, const struct incident *incident)
{
	const struct refused_launch *refused = incident->detail;
	const struct stack *stack = incident->at.actor.stack;
	bool failed = process_failed(survey->process);

	if (incident->nested && !incident->surfaced_in)
		return SEVERITY_NOTE;
	/* Code that was loaded next may have been other code, which only its use would tell. */
	if (refused->made_good == incident->count && (refused->sequel.jobs || !failed))
		return SEVERITY_NOTE;
	if (failed && refused->sequel.jobs < SEQUEL_JOBS)
		return SEVERITY_ERROR;
	if (incident->surfaced_in)
		return stack && stack->has_python ? SEVERITY_NOTE : SEVERITY_WARNING;
	if (stack_is_frameworks(stack))
		return refused->sequel.jobs || survey->exited ? SEVERITY_NOTE : SEVERITY_WARNING;
	return was_only_a_question(incident) ? SEVERITY_WARNING : SEVERITY_ERROR;
}

void launch_config_check(const struct survey *survey, struct findings *findings)
{
	FOR_EACH_INCIDENT(incident, survey, INCIDENT_REFUSED_LAUNCH) {
		const struct refused_launch *refused = incident->detail;
		uint64_t cause = hash_word(refused->breach.kind, refused->breach.axis);

		/* NCCL looks up all its kernels, those for other GPUs too. */
		if (refused->breach.kind == BREACH_NO_IMAGE && incident->nested &&
		    !incident->surfaced_in)
			continue;
		add_incident(findings, incident, RULE_LAUNCH_CONFIG, severity_of(survey, incident),
			     &incident->at,
			     refused->kernel ? hash_string(cause, refused->kernel->symbol) : cause);
	}
}

/* A program may synchronise before it looks for an error, and then stop. */
static bool carried_on(const struct finding *finding)
{
	const struct refused_launch *refused = finding->incident->detail;

	if (was_only_a_question(finding->incident) ||
	    stack_is_frameworks(finding->incident->at.actor.stack))
		return false;
	return refused->sequel.jobs || (refused->waited && !process_failed(finding->process));
}

static void describe_outcome(struct finding *finding)
{
	const struct incident *incident = finding->incident;
	const struct refused_launch *refused = incident->detail;
	struct text *out = &finding->message;

	if (incident->surfaced_in) {
		text_add(out, ", so ");
		escape_string(out, incident->surfaced_in);
		text_add(out, " failed with ");
		escape_string(out, incident->surfaced_as);
	}
	if (finding->severity == SEVERITY_NOTE && refused->made_good == incident->count)
		text_add(out, "; the program tried again in another way");
	else if (finding->severity == SEVERITY_NOTE)
		text_add(out, "; a library or a framework took the error, and went on");
	else if (carried_on(finding))
		text_add(out, "; the program carried on as if the kernel had run");
}

void launch_config_describe(struct finding *finding)
{
	const struct refused_launch *refused = finding->incident->detail;

	if (refused->kernel || refused->request.kind)
		describe_kernel(&finding->message, refused->kernel);
	else
		text_add(&finding->message, "code");
	describe_line(&finding->message, &finding->incident->at);
	text_add(&finding->message, " was refused: ");
	describe_breach(finding, refused);
	describe_outcome(finding);
	describe_repeats(finding);
}
