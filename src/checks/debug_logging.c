/* debug-logging: a library's verbose log is on. One that has cost nothing per call is a note. */
#include "base/hash.h"
#include "base/real.h"
#include "checks/rules.h"
#include "model/path.h"

/* Resident memory is sampled ten times a second, and moves by whole pages and arenas. */
#define SHORTEST_SPAN (200 * MILLISECOND)
#define LEAST_BYTES (4 * MIB)
/* Of the log's bytes, what memory must rise by. A queue keeps more; a first line alone, less. */
#define KEPT_SHARE 0.25
/* The calls that turn a log on and off may be in it themselves. */
#define SWITCH_MESSAGES 2

static const struct library {
	const char *name, *title;
	const char *off_by_call, *off_by_variable;
} libraries[] = {
	{"cudnn", "cuDNN", "leave CUDNN_SEV_INFO_EN out of the mask given to cudnnSetCallback",
	 "unset CUDNN_LOGLEVEL_DBG and CUDNN_LOGINFO_DBG, or set the level to 2 or less"},
	{"cublas", "cuBLAS",
	 "set no logger callback, which alone turns the log on, or call cublasLoggerConfigure(0, 0, 0, NULL)",
	 "unset CUBLAS_LOGINFO_DBG"},
	{"cublasLt", "cuBLASLt", "call cublasLtLoggerSetLevel(1), which logs errors alone",
	 "unset CUBLASLT_LOG_LEVEL and CUBLASLT_LOG_MASK, or set the level to 1"},
	{"nccl", "NCCL", "set NCCL_DEBUG=WARN", "set NCCL_DEBUG=WARN"},
	{NULL, "a library", "turn it off there", "unset that"},
};

static const struct library *library_of(const struct verbose_log *log)
{
	const struct library *library = libraries;

	while (library->name && strcmp(library->name, log->library) != 0)
		library++;
	return library;
}

static double rise(const struct history *history, double from, double to)
{
	return history_floor(history, BY_TIME, to, to).bytes -
	       history_floor(history, BY_TIME, from, to).bytes;
}

/* Over the second third of the messages, and over the last: a slow start has few of them. */
static void compare_with_memory(struct log_cost *cost, const struct verbose_log *log,
				const struct history *resident)
{
	const struct history *volume = &log->volume;
	size_t third = volume->window_count / 3;
	double least = KEPT_SHARE * (double)volume->latest.bytes / 3, from, middle, to;

	if (!resident->beat.count || volume->latest.bytes < LEAST_BYTES)
		return;
	from = (double)volume->windows[third].start.by[BY_TIME];
	middle = (double)volume->windows[2 * third].start.by[BY_TIME];
	to = (double)volume->beat.last.by[BY_TIME];
	if (LEAST(middle - from, to - middle) < SHORTEST_SPAN)
		return;
	cost->memory = MEMORY_STEADY;
	if (rise(resident, from, middle) > least && rise(resident, middle, to) > least) {
		cost->memory = MEMORY_ROSE;
		cost->resident_rise = real_to_whole(rise(resident, from, to) * 3 / 2);
	}
}

/* With --host it is known, however short the run. */
static uint64_t kept_by_callback(const struct findings *findings)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < findings->list.count; i++)
		if (findings->list.items[i]->in_log && findings->list.items[i]->rule == RULE_GROWTH)
			bytes += findings->list.items[i]->amount.bytes;
	return bytes;
}

static struct log_cost cost_of(const struct verbose_log *log, const struct holdings *holdings,
			       uint64_t kept)
{
	struct log_cost cost = {.ns = (double)log->consumer_ns};

	if (log->composed_bytes)
		cost.ns += (double)log->volume.latest.bytes * (double)log->composing_ns /
			   (double)log->composed_bytes;
	compare_with_memory(&cost, log, &holdings->resident);
	if (kept && log->volume.latest.count) {
		cost.memory = MEMORY_ROSE;
		cost.resident_rise = kept;
	}
	return cost;
}

static bool costs_per_call(const struct verbose_log *log)
{
	return log->volume.latest.count > (log->is_on ? 0 : SWITCH_MESSAGES);
}

void debug_logging_check(const struct survey *survey, struct findings *findings)
{
	uint64_t kept = kept_by_callback(findings);
	struct path path = {0};

	for (size_t i = 0; i < survey->logs->list.count; i++) {
		const struct verbose_log *log = survey->logs->list.items[i];

		path_expand_stack(&path, log->stack);
		findings_add(findings,
			     &(struct finding){
				     RULE_DEBUG_LOGGING,
				     costs_per_call(log) ? SEVERITY_WARNING : SEVERITY_NOTE,
				     {log->stack ? log->how : log->library, log->stack},
				     KIND_NONE,
				     DEVICE_HOST,
				     log->volume.latest,
				     .log = log,
				     .log_cost = cost_of(log, survey->holdings, kept),
				     .key = hash_string(
					     hash_string(path_hash(&path, DETAIL_SHOWN), log->how),
					     log->library),
			     },
			     true);
	}
	path_free(&path);
}

static void describe_cost(struct finding *finding)
{
	const struct log_cost *cost = &finding->log_cost;
	struct text *out = &finding->message;
	/* NCCL's log is measured from outside, a call at a time. */
	bool by_calls = !strcmp(finding->log->library, "nccl");

	text_add(out, by_calls ? ": at least " : ": ");
	text_count(out, finding->amount.count, "message", "messages");
	text_add(out, " (");
	text_rough_size(out, (double)finding->amount.bytes);
	text_add(out, by_calls ? "), in calls that took " : ") cost about ");
	text_duration(out, real_to_whole(cost->ns));
	if (cost->memory == MEMORY_ROSE) {
		text_add(out, "; host memory rose in step, by about ");
		text_rough_size(out, (double)cost->resident_rise);
	} else {
		text_add(out, cost->memory == MEMORY_STEADY
				      ? "; host memory did not rise in step"
				      : "; too little to tell whether host memory rises in step");
	}
}

static const char *how_to_undo_call(const struct verbose_log *log)
{
	struct path path = {0};
	bool by_libculens;

	path_expand_stack(&path, log->stack);
	by_libculens = path_passes_object(&path, path.lead, "/libculens.so");
	path_free(&path);
	return by_libculens ? "give culens_log_attach_cudnn a level other than \"debug\""
			    : library_of(log)->off_by_call;
}

void debug_logging_describe(struct finding *finding)
{
	const struct verbose_log *log = finding->log;
	const struct library *library = library_of(log);
	bool by_variable = log->how && strchr(log->how, '=');

	finding->label = "turned on at";
	text_format(&finding->message, "%s's verbose log %s on, by %s", library->title,
		    log->is_on ? "is" : "was", log->how ? log->how : "a parent process");
	if (finding->severity == SEVERITY_WARNING)
		describe_cost(finding);
	else
		text_add(&finding->message, ", and has cost nothing per call");
	text_add(&finding->advice, by_variable ? library->off_by_variable : how_to_undo_call(log));
	if (by_variable && strstr(log->how, "NCCL_DEBUG_SUBSYS") && finding->amount.count)
		text_add(&finding->advice,
			 ", or leave COLL, CALL and TUNING out of NCCL_DEBUG_SUBSYS");
	if (finding->log_cost.memory == MEMORY_ROSE && !by_variable)
		text_add(
			&finding->advice,
			"; if the callback queues, bound the queue and empty it on each wake-up, as culens_log_create(3) does");
}
