/* search-clobber, in Triton's form: the real launch gets the buffers that its variants ran on. */
#include "base/hash.h"
#include "checks/incidents.h"
#include "model/incidents/autotuning.h"
#include "model/path.h"

/* torch.compile knows which arguments its kernels update, and times them on copies of those. */
#define CAREFUL_TUNER "/torch/_inductor/"

static bool is_careful(const struct stack *stack)
{
	struct path path = {0};
	bool is = false;

	path_expand_stack(&path, stack);
	for (size_t i = 0; i < path.lead; i++)
		is |= path.steps.items[i].place.file &&
		      strstr(path.steps.items[i].place.file, CAREFUL_TUNER);
	path_free(&path);
	return is;
}

/* Only a note: nothing recorded says whether the kernel reads what it writes. */
void autotune_check(const struct survey *survey, struct findings *findings)
{
	FOR_EACH_INCIDENT(incident, survey, INCIDENT_RETUNED) {
		const struct autotuning *tuning = incident->detail;

		if (!is_careful(tuning->timed_by.stack))
			add_incident(findings, incident, RULE_SEARCH_CLOBBER, SEVERITY_NOTE,
				     &incident->at, hash_string(0, tuning->kernel->symbol));
	}
}

void autotune_describe(struct finding *finding)
{
	const struct autotuning *tuning = finding->incident->detail;
	struct text *out = &finding->message;

	describe_kernel(out, tuning->kernel);
	describe_line(out, &finding->incident->at);
	text_format(out, " got, unreset, the %s on which an autotuner seems to have timed ",
		    tuning->buffers > 1 ? "buffers" : "buffer");
	text_format(out, "%u variants of it, in at least ", tuning->variants);
	text_count(out, tuning->runs, "run", "runs");
	text_add(out, "; if it adds to its output, or updates it in place, that result is wrong");
	describe_repeats(finding);
	text_add(&finding->advice,
		 "name such an argument in reset_to_zero or restore_value of triton.autotune; "
		 "a kernel that only overwrites its output needs neither");
	finding_mention(finding, "search", "timed at", tuning->timed_by);
	finding_figure(finding, "variants", tuning->variants);
	finding_figure(finding, "runs", tuning->runs);
}
