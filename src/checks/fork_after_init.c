/* fork-after-init: a child wanted CUDA, which its parent had initialised before the fork. */
#include "base/globs.h"
#include "checks/incidents.h"
#include "model/incidents/forks.h"
#include "model/path.h"

#define RELEASES "*Free*\0*Destroy*\0*Unload*\0*Release*\0*Unregister*\0"
#define PROBES "cuCtxGet*\0*PrimaryCtxGetState\0*PointerGetAttribute*\0"
/* Python's functions that turn the failure into an answer. */
#define QUESTIONS "is_available\0device_count\0"

/* What a failure in a child amounts to, the gravest first. */
enum weight {
	WEIGHT_USE,
	WEIGHT_ASIDE, /* It only asked, or let go of what it inherited, and went on. */
	WEIGHT_SHUTDOWN,
};

static const struct lineage *lineage_of(const struct incident *incident)
{
	return incident->detail;
}

/* Whether a function that is not the user's own is on the stack. */
static bool passes_through(const struct stack *stack, const char *functions)
{
	struct path path = {0};
	bool passes = false;

	path_expand_stack(&path, stack);
	for (size_t i = 0; i < path.steps.count; i++) {
		const struct place *place = &path.steps.items[i].place;

		passes |= place->origin != ORIGIN_USER && place->function &&
			  globs_match(functions, place->function);
	}
	path_free(&path);
	return passes;
}

static enum weight weigh(const struct survey *survey, const struct incident *incident)
{
	const struct actor *actor = &incident->at.actor;
	bool was_fatal = incident_was_fatal(survey, incident);

	/* The status was chosen before the handlers ran. */
	if (passes_through(actor->stack, "exit\0__GI_exit\0__run_exit_handlers\0"))
		return was_fatal && survey->process->ending == ENDING_KILLED ? WEIGHT_USE
									     : WEIGHT_SHUTDOWN;
	if (!was_fatal && (globs_match(RELEASES PROBES, incident_call(incident)) ||
			   passes_through(actor->stack, QUESTIONS)))
		return WEIGHT_ASIDE;
	return WEIGHT_USE;
}

static struct finding *add_fork(struct findings *findings, const struct incident *incident,
				enum severity severity)
{
	/* The parent's note counts forks, and a child's finding children, so they stay apart. */
	struct finding *finding =
		add_incident(findings, incident, RULE_FORK_AFTER_INIT, severity,
			     &lineage_of(incident)->fork, lineage_of(incident)->event == FORK_MADE);

	finding->label = "forked at";
	return finding;
}

static void check_descendant(const struct survey *survey, struct findings *findings)
{
	enum weight gravest = WEIGHT_SHUTDOWN;
	const struct incident *cause = NULL;
	struct finding *finding;
	uint64_t failures = 0;

	FOR_EACH_INCIDENT(incident, survey, INCIDENT_FORK) {
		enum weight weight;

		if (lineage_of(incident)->event == FORK_MADE)
			continue;
		weight = weigh(survey, incident);
		if (weight < gravest) {
			gravest = weight;
			cause = incident;
			failures = 0;
		}
		if (cause && weight != WEIGHT_SHUTDOWN)
			failures += incident->count + incident->followers;
	}
	if (!cause)
		return;
	finding = add_fork(findings, cause, gravest == WEIGHT_USE ? SEVERITY_ERROR : SEVERITY_NOTE);
	finding->amount.count = 1;
	finding->followers = failures - 1;
}

/* In a binary without symbols, a static runtime cannot be told from the code around it. */
static bool may_be_static_runtime(const struct stack *init)
{
	struct path path = {0};
	bool may = false;

	path_expand_stack(&path, init);
	if (path.steps.count && !path_passes_object(&path, 1, "/libcudart")) {
		const struct place *caller = &path.steps.items[0].place;

		may = caller->origin == ORIGIN_RUNTIME ||
		      (caller->origin == ORIGIN_USER && !caller->function);
	}
	path_free(&path);
	return may;
}

static bool child_was_seen(const struct survey *survey, const struct incident *fork)
{
	for (size_t i = 0; i < survey->model->processes.count; i++) {
		const struct process *other = survey->model->processes.items[i];

		for (const struct incident *at = other->holdings->incidents.first; at;
		     at = at->next)
			if (at->kind == INCIDENT_FORK && lineage_of(at)->event != FORK_MADE &&
			    lineage_of(at)->fork.actor.stack == fork->at.actor.stack &&
			    weigh(&(struct survey){.process = other, .holdings = other->holdings},
				  at) != WEIGHT_SHUTDOWN)
				return true;
	}
	return false;
}

void fork_after_init_check(const struct survey *survey, struct findings *findings)
{
	check_descendant(survey, findings);
	FOR_EACH_INCIDENT(incident, survey, INCIDENT_FORK)
		if (lineage_of(incident)->event == FORK_MADE &&
		    may_be_static_runtime(lineage_of(incident)->init.actor.stack) &&
		    !passes_through(incident->at.actor.stack, "_execute_child\0") &&
		    !child_was_seen(survey, incident))
			add_fork(findings, incident, SEVERITY_NOTE);
}

static void advise(struct finding *finding, const struct lineage *lineage)
{
	const struct stack *fork = lineage->fork.actor.stack, *init = lineage->init.actor.stack;
	struct text *out = &finding->advice;

	if (lineage->event == FORK_MADE)
		text_add(out, "none is needed if the child calls exec or leaves CUDA alone; else ");
	if (!fork || !fork->has_python) {
		text_add(out,
			 "fork before the first call to CUDA, or have the child exec a program");
		return;
	}
	text_add(out, "start the child with multiprocessing's \"spawn\" or \"forkserver\" method, "
		      "or fork before the first call to CUDA");
	if (passes_through(fork, "_get_iterator\0"))
		text_add(out, "\na DataLoader's workers are best kept off the GPU: move each batch "
			      "there in the loop");
	if (passes_through(init, "is_available\0"))
		text_add(out, "\ntorch.cuda.is_available() initialises CUDA, unless "
			      "PYTORCH_NVML_BASED_CUDA_CHECK=1 is set");
}

void fork_after_init_describe(struct finding *finding)
{
	const struct incident *incident = finding->incident;
	const struct lineage *lineage = lineage_of(incident);
	struct text *out = &finding->message;

	if (lineage->event == FORK_MADE)
		text_add(out, "a child");
	else
		describe_count(finding, COUNTING_CHILDREN);
	text_add(out, " forked");
	describe_line(out, &lineage->fork);
	text_add(out, " cannot use CUDA, which the parent had initialised");
	describe_line(out, &lineage->init);
	finding_mention(finding, "init", "initialised at", lineage->init.actor);
	finding_figure(finding, "parent_pid", lineage->pid);
	if (lineage->event == FORK_MADE) {
		text_add(out, "; with a static runtime, its failures may go unseen");
		describe_repeats(finding);
	} else if (lineage->event == FORK_REFUSED) {
		text_add(out, ": PyTorch refused it");
		describe_line(out, &incident->at);
		finding_mention(finding, "use", "refused at", incident->at.actor);
	} else {
		text_add(out, ": ");
		describe_failure(out, incident);
		finding_mention(finding, "use", "failed at", incident->at.actor);
	}
	advise(finding, lineage);
}
