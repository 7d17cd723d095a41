#include "views/names.h"
#include "views/profile.h"

static void notice_of_process(struct text *out, const char *prefix, const struct process_time *time)
{
	int pid = time->process->pid;

	if (time->has_gap) {
		text_format(out, "%sprocess %d has no GPU times from ", prefix, pid);
		name_time(out, time->gap_start_ns);
		text_add(out, " s to ");
		name_time(out, time->gap_end_ns);
		text_add(out, " s, since another profiler had CUPTI\n");
	} else if (time->timed && !time->flushed) {
		text_format(
			out,
			"%sprocess %d had no last flush, as when it is killed or still runs, so its last GPU times may be missing\n",
			prefix, pid);
	}
	if (time->crowded_out) {
		text_format(out, "%sprocess %d had ", prefix, pid);
		text_count(out, time->crowded_out, "range", "ranges");
		text_format(out, " cut short, since a thread had over %d open\n", SPANS_MOST_OPEN);
	}
	if (time->dropped) {
		text_format(out, "%sprocess %d lost the GPU times of ", prefix, pid);
		text_count(out, time->dropped, "operation", "operations");
		text_add(out, ", for lack of room\n");
	}
	if (time->untimed) {
		text_format(out, "%sprocess %d had ", prefix, pid);
		text_count(out, time->untimed, "operation", "operations");
		text_add(
			out,
			" without sound times, as when one faults or is still running when timing ends\n");
	}
}

void profile_notices(struct text *out, const char *prefix, const struct profile *profile)
{
	uint64_t calls = 0;

	for (size_t i = 0; i < profile->processes.count; i++) {
		if (!profile->processes.items[i]->left_out)
			notice_of_process(out, prefix, profile->processes.items[i]);
		calls += profile->processes.items[i]->calls;
	}
	if (!calls && !profile->devices.count && profile->processes.count &&
	    (profile->window.from_ns || profile->window.until_ns != UINT64_MAX))
		text_format(out, "%sno call was made in the window of time that was chosen\n",
			    prefix);
	if (!profile->wanted_gpu_times)
		text_format(
			out,
			"%sthere are only the host's times: record with `culens profile -- COMMAND` or "
			"`culens run --gpu-times` for the GPU's\n",
			prefix);
}
