/* out-of-memory: what was asked for, what was free, and who held the rest. */
#include "base/escape.h"
#include "checks/incidents.h"
#include "checks/stakes.h"
#include "model/path.h"

/* With its code. What is unaccounted for beyond this is likely another process's. */
#define LARGEST_CONTEXT (1024 * MIB)

/* With their callers, since a program may take all its memory through one function. */
static bool have_one_line(const struct stack *a, const struct stack *b)
{
	struct path path = {0};
	uint64_t line;
	bool same;

	path_expand_stack(&path, a);
	line = path_hash(&path, DETAIL_SHOWN);
	path_expand_stack(&path, b);
	same = line == path_hash(&path, DETAIL_SHOWN);
	path_free(&path);
	return same;
}

/* The thread's next memory came from the same line, or was as much from elsewhere. */
static bool was_satisfied(const struct incident *incident)
{
	const struct shortage *shortage = incident->detail;

	return shortage->next_bytes &&
	       (shortage->next_bytes == shortage->asked ||
		have_one_line(shortage->next.stack, incident->at.actor.stack));
}

/* A kernel that is handed the pointer which never came faults. */
static bool fault_follows(const struct incident *incident)
{
	while (incident && incident->kind != INCIDENT_FAULT)
		incident = incident->next;
	return incident;
}

static enum severity severity_of(const struct survey *survey, const struct incident *incident)
{
	const struct shortage *shortage = incident->detail;
	bool is_soon = shortage->sequel.jobs < SEQUEL_JOBS;

	if (incident->followers)
		return SEVERITY_ERROR;
	if (was_satisfied(incident) || (incident->nested && !incident->surfaced_in))
		return SEVERITY_NOTE;
	if (process_failed(survey->process) && is_soon)
		return SEVERITY_ERROR;
	if (!incident->surfaced_in && stack_is_frameworks(incident->at.actor.stack))
		return shortage->sequel.jobs || survey->exited ? SEVERITY_NOTE : SEVERITY_WARNING;
	if (is_soon && fault_follows(incident))
		return SEVERITY_ERROR;
	if (shortage->asked >= NEGATIVE_SIZE)
		return SEVERITY_WARNING;
	return shortage->sequel.jobs || shortage->next_bytes ? SEVERITY_NOTE : SEVERITY_WARNING;
}

void out_of_memory_check(const struct survey *survey, struct findings *findings)
{
	FOR_EACH_INCIDENT(incident, survey, INCIDENT_OUT_OF_MEMORY) {
		const struct incident *retry =
			((const struct shortage *)incident->detail)->tried_again;

		if (!retry || !have_one_line(retry->at.actor.stack, incident->at.actor.stack))
			add_incident(findings, incident, RULE_OUT_OF_MEMORY,
				     severity_of(survey, incident), &incident->at,
				     incident->device == DEVICE_HOST);
	}
}

static void describe_request(struct text *out, const struct incident *incident)
{
	const struct shortage *shortage = incident->detail;

	if (shortage->pool)
		text_format(out, "%s's pool", shortage->pool->name);
	else
		escape_string(out, incident->surfaced_in ? incident->surfaced_in
							 : incident->at.actor.call);
	describe_line(out, &incident->at);
	if (incident->surfaced_in) {
		text_add(out, " failed with ");
		escape_string(out, incident->surfaced_as);
		text_add(out, ", since it");
	}
	if (!shortage->asked) {
		text_add(out, " ran out of memory");
	} else if (shortage->asked >= NEGATIVE_SIZE) {
		text_add(out, " asked for a negative size, -");
		text_count(out, -shortage->asked, "byte", "bytes");
	} else {
		text_add(out, shortage->gathered ? " needed more than " : " could not get ");
		text_rough_size(
			out, (double)(shortage->gathered ? shortage->gathered : shortage->asked));
		if (incident->device == DEVICE_HOST)
			text_format(out, " of %s memory", api_kinds[shortage->kind].name);
		if (stack_is_of_search(incident->at.actor.stack))
			text_add(out, " for a search's workspace");
	}
}

static void describe_room(struct finding *finding, const struct shortage *shortage)
{
	struct text *out = &finding->message;

	if (!shortage->has_available)
		return;
	if (finding->incident->device == DEVICE_HOST)
		text_add(out, ": the host had ");
	else
		text_format(out, ": device %d had ", finding->incident->device);
	text_add(out, shortage->is_estimate ? "about " : "");
	text_rough_size(out, (double)shortage->available);
	text_add(out, " free");
	finding_figure(finding, "free", shortage->available);
	if (!shortage->total)
		return;
	text_add(out, " of ");
	text_rough_size(out, (double)shortage->total);
	finding_figure(finding, "total", shortage->total);
	finding_figure(finding, "tensors", shortage->parts.tensors);
	finding_figure(finding, "pool_slack", shortage->parts.slack);
	finding_figure(finding, "other", shortage->parts.other);
	finding_figure(finding, "rest", shortage->parts.rest);
}

/* 0 where that is not known, as for a request that its pool makes a page at a time. */
static uint64_t missing_bytes(const struct shortage *shortage)
{
	return shortage->gathered ? 0
				  : shortage->asked - LEAST(shortage->available, shortage->asked);
}

/* The remedy that the numbers point to, or NULL where there is only the general one. */
static const char *remedy_for(const struct finding *finding, const struct shortage *shortage)
{
	const struct breakdown *parts = &shortage->parts;
	uint64_t missing = missing_bytes(shortage);

	if (shortage->asked >= NEGATIVE_SIZE)
		return "compute the size in size_t: a product of ints overflows past 2,147,483,647";
	if (finding->severity == SEVERITY_NOTE)
		return "none is needed, though the program may be slower than it would be with room";
	if (finding->incident->device == DEVICE_HOST)
		return "ask for less at a time: pinned memory must fit in the host's RAM, and in "
		       "a container's limit";
	if (shortage->total && shortage->asked > shortage->total)
		return "that is more than the whole device: check the size, or work in pieces";
	if (!shortage->total || parts->rest > MOST(parts->total / 2, LARGEST_CONTEXT))
		return "nvidia-smi lists the processes on the device: stop one, or choose another "
		       "device with CUDA_VISIBLE_DEVICES";
	if (missing && parts->slack >= missing && parts->tensors)
		return "the pool's slack would be enough: free it with torch.cuda.empty_cache(), or, "
		       "if it is in fragments,\nset PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True";
	if (missing && parts->slack >= missing)
		return "the pool's slack would be enough: give it back with cudaMemPoolTrimTo";
	if (shortage->asked && !missing && shortage->kind == KIND_STREAM_ORDERED)
		return "the device had that much, so check the maxSize that the pool was made with";
	return NULL;
}

static void advise(struct finding *finding, const struct shortage *shortage)
{
	const char *remedy = remedy_for(finding, shortage);
	struct text *out = &finding->advice;

	if (remedy) {
		text_add(out, remedy);
		return;
	}
	text_add(out, "free ");
	if (missing_bytes(shortage))
		text_rough_size(out, (double)missing_bytes(shortage));
	else
		text_add(out, "some");
	text_add(out, " of that first, or ask for less; `culens memory` shows how it built up");
}

void out_of_memory_describe(struct finding *finding)
{
	const struct incident *incident = finding->incident;
	const struct shortage *shortage = incident->detail;

	describe_request(&finding->message, incident);
	if (shortage->asked) {
		uint64_t asked = shortage->asked + shortage->gathered;

		finding->amount.bytes = asked < NEGATIVE_SIZE ? asked : 0;
		finding_figure(finding, "asked", asked);
	}
	if (shortage->asked < NEGATIVE_SIZE) {
		describe_room(finding, shortage);
		describe_stakes(finding, shortage);
	}
	if (finding->severity == SEVERITY_NOTE)
		text_add(&finding->message, was_satisfied(incident)
						    ? "; the program recovered"
						    : "; the program went on without it");
	describe_repeats(finding);
	advise(finding, shortage);
}
