/* capture-missed: work that ran at once on the default stream, in place of joining the graph. */
#include "base/escape.h"
#include "base/globs.h"
#include "checks/captures.h"
#include "model/path.h"

/* Functions of libraries whose work is meant to run once. */
#define SET_UP "*Create*\0*Destroy*\0*Init*\0*Finalize\0cudnnFind*\0cufft*Plan*\0*GenerateSeeds\0"
#define MAX_MENTIONED 3

/* A library that is not traced shows only in the stack. */
static bool is_set_up(const struct stray *stray)
{
	struct path path = {0};
	bool is = false;

	if (stray->nested)
		return !stray->library_call || globs_match(SET_UP, stray->library_call);
	path_expand_stack(&path, stray->first.at.actor.stack);
	for (size_t i = 0; i < path.lead; i++) {
		const struct place *place = &path.steps.items[i].place;

		if (place->origin == ORIGIN_FRAMEWORK && place->function)
			is = globs_match(SET_UP, place->function);
	}
	path_free(&path);
	return is;
}

/* The first launch, or else the first copy; or NULL. */
static const struct stray *worst_of(const struct strays *strays)
{
	const struct stray *worst = NULL;

	for (const struct stray *site = strays->sites; site < strays->sites + strays->count; site++)
		if (!is_set_up(site) &&
		    (!worst || (worst->job == JOB_COPY && site->job != JOB_COPY)))
			worst = site;
	return worst;
}

/* A copy may be of constants, which need no repeating. */
void capture_missed_check(const struct survey *survey, struct findings *findings)
{
	FOR_EACH_INCIDENT(incident, survey, INCIDENT_CAPTURE_MISSED) {
		const struct incomplete_capture *capture = incident->detail;
		const struct stray *worst = worst_of(&capture->strays);

		if (worst)
			add_incident(findings, incident, RULE_CAPTURE_MISSED,
				     worst->job == JOB_COPY ? SEVERITY_WARNING : SEVERITY_ERROR,
				     &worst->first.at, 0);
	}
}

static void describe_stray(struct text *out, const struct stray *stray)
{
	if (stray->nested) {
		escape_string(out, stray->library_call);
		describe_line(out, &stray->first.at);
	} else {
		describe_submission(out, &stray->first);
	}
}

static const char *advice_for(const struct stray *stray)
{
	const struct stack *stack = stray->first.at.actor.stack;

	if (stray->nested)
		return "give the library's handle the capturing stream first, as cublasSetStream and "
		       "cudnnSetStream do";
	if (stack && stack->has_python)
		return "run it on the stream that is current inside the capture; an extension of "
		       "PyTorch gets that from at::cuda::getCurrentCUDAStream()";
	if (stray->job == JOB_COPY)
		return "use the Async form with the capturing stream; or, if once is enough, do it "
		       "before the capture";
	return "launch it on the capturing stream; or, if once is enough, before the capture";
}

/* Returns how many jobs the graph lacks. */
static uint64_t mention_others(struct finding *finding, const struct strays *strays,
			       const struct stray *worst)
{
	uint64_t missed = 0, mentioned = 0;

	for (const struct stray *site = strays->sites; site < strays->sites + strays->count;
	     site++) {
		if (is_set_up(site))
			continue;
		missed += site->count;
		if (site->first.at.actor.stack != worst->first.at.actor.stack &&
		    mentioned++ < MAX_MENTIONED)
			mention_occasion(finding, "missed", "also missed at", &site->first.at);
	}
	return missed;
}

void capture_missed_describe(struct finding *finding)
{
	const struct incomplete_capture *capture = finding->incident->detail;
	const struct stray *worst = worst_of(&capture->strays);
	uint64_t missed = mention_others(finding, &capture->strays, worst);
	struct text *out = &finding->message;

	describe_stray(out, worst);
	text_add(out, " ran at once on the default stream, during");
	describe_capture(out, &capture->began);
	text_add(out, ", so no replay repeats it: the graph has ");
	text_grouped(out, capture->jobs);
	text_add(out, capture->strays.has_more ? " of over " : " of ");
	text_count(out, capture->jobs + missed, "launch or copy", "launches or copies");
	describe_repeats(finding);
	text_add(&finding->advice, advice_for(worst));
	mention_occasion(finding, "begin", "began at", &capture->began);
	finding_figure(finding, "captured", capture->jobs);
	finding_figure(finding, "missed", missed);
}
