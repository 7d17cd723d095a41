/* Carries what the model adds up in the order of the file: calls, failures and logs. */
#include <stdlib.h>

#include "base/hash.h"
#include "model/carry/subjects.h"

static void code_totals(struct coder *coder, struct model *model)
{
	CODE(coder, model->own_calls);
	CODE(coder, model->log.left_out);
	CODE(coder, model->library_log.left_out);
}

void read_totals(struct coder *coder)
{
	code_totals(coder, coder->model);
}

static void code_tally(struct coder *coder, uint32_t *function, struct tally *tally)
{
	CODE(coder, *function);
	CODE(coder, tally->calls);
	CODE(coder, tally->counted);
	CODE(coder, tally->failed);
	CODE(coder, tally->time_ns);
}

void read_tallies(struct coder *coder)
{
	while (coder_has_more(coder)) {
		struct tally tally = {0};
		uint32_t function = 0;

		code_tally(coder, &function, &tally);
		if (coder_require(coder, function < coder->model->api->function_count))
			coder->model->tallies[function] = tally;
	}
}

/* Unfinished calls are carried as they are, and so will be counted again. */
static bool is_counted_unfinished(const struct open_call *call)
{
	return !(call->event.record->flags & RECORD_OWN);
}

static void write_tallies(struct coder *coder)
{
	const struct model *model = coder->model;
	uint32_t count = model->api->function_count;
	struct tally *tallies = memory_copy(model->tallies, count * sizeof(*tallies));

	for (size_t i = 0; i < model->unfinished.count; i++)
		tallies[model->unfinished.items[i].event.record->function].calls -=
			is_counted_unfinished(&model->unfinished.items[i]);
	coder_begin(coder, SUBJECT_TALLIES);
	for (uint32_t function = 0; function < count; function++) {
		if (!tallies[function].calls)
			continue;
		coder_next_row(coder);
		code_tally(coder, &function, &tallies[function]);
	}
	coder_end(coder);
	free(tallies);
}

static void code_failure(struct coder *coder, struct failure *failure)
{
	CODE(coder, failure->function);
	CODE(coder, failure->result);
	CODE(coder, failure->count);
	CODE(coder, failure->injected);
	CODE(coder, failure->first_ns);
	CODE(coder, failure->first_pid);
	code_stack(coder, &failure->first_stack);
}

void read_failure(struct coder *coder)
{
	struct failure failure = {0};

	code_failure(coder, &failure);
	if (coder_require(coder, failure.function < coder->model->api->function_count))
		*model_failure(coder->model, failure.function, failure.result) = failure;
}

static void code_log_line(struct coder *coder, struct remark *line)
{
	const char *text = line->text;

	CODE(coder, line->library);
	CODE(coder, line->kind);
	CODE(coder, line->count);
	code_string(coder, &text);
	line->text = (char *)text;
}

void read_log_line(struct coder *coder)
{
	struct model *model = coder->model;
	struct remark line = {0};
	struct remarks *log;

	code_log_line(coder, &line);
	log = line.library ? &model->library_log : &model->log;
	if (!coder_require(coder, line.text && line.library < model->api->library_count) ||
	    log->list.count >= MODEL_MAX_LOG_LINES)
		return;
	line.text = memory_string(line.text, strlen(line.text));
	*list_push(&log->list) = line;
}

static void write_log(struct coder *coder, struct remarks *log)
{
	for (size_t i = 0; i < log->list.count; i++) {
		coder_begin(coder, SUBJECT_LOG_LINE);
		code_log_line(coder, &log->list.items[i]);
		coder_end(coder);
	}
}

/* A span starts at the first mark with its name, so a later one must not stand in for that. */
void read_marks(struct coder *coder)
{
	const char *from = coder->model->scope.between.from;
	uint64_t hash = hash_string(0, from);

	while (from && coder_has_more(coder))
		coder->model->carried.lost_span |= code_number(coder, 0) == hash;
}

static void write_marks(struct coder *coder)
{
	coder_begin(coder, SUBJECT_MARKS);
	MAP_FOR_EACH(entry, &coder->model->carried.marks)
		code_number(coder, entry->major);
	coder_end(coder);
}

void counts_write_of_run(struct coder *coder)
{
	struct model *model = coder->model;

	coder_begin(coder, SUBJECT_TOTALS);
	code_totals(coder, model);
	coder_end(coder);
	write_tallies(coder);
	write_marks(coder);
	for (size_t i = 0; i < model->failures.count; i++) {
		coder_begin(coder, SUBJECT_FAILURE);
		code_failure(coder, model->failures.items[i]);
		coder_end(coder);
	}
	write_log(coder, &model->log);
	write_log(coder, &model->library_log);
}

static void code_process(struct coder *coder, struct process *process, uint64_t *calls)
{
	CODE(coder, *calls);
	CODE(coder, process->dropped);
	CODE(coder, process->has_ranges);
	CODE(coder, process->unrecorded_descriptors);
	CODE(coder, process->last_calls.polled);
	CODE(coder, process->last_calls.polled_ns);
	CODE(coder, process->in_calls_ns);
	CODE(coder, process->last_call_ns);
	code_name(coder, &process->communicators.last_call);
}

void read_process(struct coder *coder)
{
	struct process *process = coder->process;
	uint64_t calls = 0;

	code_process(coder, process, &calls);
	coder->model->dropped += process->dropped;
	if (!coder->model->scope.since_ns)
		process->calls = calls;
	else
		process->in_calls_ns = process->last_call_ns = 0;
	if (process->last_calls.polled >= coder->model->api->function_count)
		process->last_calls.polled_ns = process->last_calls.polled = 0;
}

/* What it reads for `how` is the log's to free. */
static void code_verbose_log(struct coder *coder, struct verbose_log *log)
{
	struct text how = {0};

	if (log->how)
		text_add(&how, log->how);
	code_name(coder, &log->library);
	code_prose(coder, &how);
	code_stack(coder, &log->stack);
	CODE(coder, log->is_on);
	CODE(coder, log->consumer_ns);
	CODE(coder, log->composing_ns);
	CODE(coder, log->composed_bytes);
	if (coder->is_reading && how.length)
		log->how = memory_string(how.bytes, how.length);
	text_free(&how);
}

void read_verbose_log(struct coder *coder)
{
	struct verbose_log log = {0};

	code_verbose_log(coder, &log);
	if (!log.library) {
		free(log.how);
		return;
	}
	/* With a stack, it is the finding's call. */
	if (!log.how)
		log.stack = NULL;
	if (coder->model->scope.since_ns)
		log.consumer_ns = log.composing_ns = log.composed_bytes = 0;
	else
		code_history(coder, &log.volume, VERBOSE_LOG_WINDOWS);
	*list_push(&coder->process->logs.list) = memory_copy(&log, sizeof(log));
}

static void code_refusal(struct coder *coder, struct refusal *refusal)
{
	code_actor(coder, &refusal->actor);
	code_name(coder, &refusal->result);
	CODE(coder, refusal->function);
	CODE(coder, refusal->code);
	CODE(coder, refusal->count);
	CODE(coder, refusal->latest_ns);
}

void read_refusal(struct coder *coder)
{
	struct refusal refusal = {0};

	code_refusal(coder, &refusal);
	if (coder_require(coder, refusal.actor.call))
		refusals_resume(&coder->process->refusals, &refusal);
}

void counts_write_of_process(struct coder *coder)
{
	const struct model *model = coder->model;
	struct process *process = coder->process;
	uint64_t calls = process->calls;

	for (size_t i = 0; i < model->unfinished.count; i++)
		calls -= model->unfinished.items[i].process == process &&
			 is_counted_unfinished(&model->unfinished.items[i]);
	coder_begin(coder, SUBJECT_PROCESS);
	code_process(coder, process, &calls);
	coder_end(coder);
	for (size_t i = 0; i < process->logs.list.count; i++) {
		coder_begin(coder, SUBJECT_VERBOSE_LOG);
		code_verbose_log(coder, process->logs.list.items[i]);
		code_history(coder, &process->logs.list.items[i]->volume, VERBOSE_LOG_WINDOWS);
		coder_end(coder);
	}
	for (size_t i = 0; i < process->refusals.list.count; i++) {
		coder_begin(coder, SUBJECT_REFUSAL);
		code_refusal(coder, process->refusals.list.items[i]);
		coder_end(coder);
	}
}
