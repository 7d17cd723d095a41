#include "model/carry/carry.h"

#include "model/carry/subjects.h"
#include "model/ledger.h"

enum need {
	OF_RUN = 0,
	OF_PROCESS = 1 << 0,
	WHILE_ALIVE = 1 << 1,
	WITH_WHOLE_SPAN = 1 << 2, /* Not under --since: it is about what came before. */
	WITH_ALL_PIDS = 1 << 3,	  /* Not if --pid leaves any out: it is a sum over processes. */
};

static const struct {
	subject_reader *read;
	enum need needs;
} subjects[SUBJECTS] = {
	[SUBJECT_TOTALS] = {read_totals, WITH_WHOLE_SPAN | WITH_ALL_PIDS},
	[SUBJECT_TALLIES] = {read_tallies, WITH_WHOLE_SPAN | WITH_ALL_PIDS},
	[SUBJECT_FAILURE] = {read_failure, WITH_WHOLE_SPAN | WITH_ALL_PIDS},
	[SUBJECT_LOG_LINE] = {read_log_line, WITH_WHOLE_SPAN | WITH_ALL_PIDS},
	[SUBJECT_MARKS] = {read_marks, OF_RUN},
	[SUBJECT_PROCESS] = {read_process, OF_PROCESS},
	[SUBJECT_VERBOSE_LOG] = {read_verbose_log, OF_PROCESS},
	[SUBJECT_REFUSAL] = {read_refusal, OF_PROCESS | WITH_WHOLE_SPAN},
	[SUBJECT_LAST_CALL] = {read_last_call, OF_PROCESS},
	[SUBJECT_WAITING] = {read_waiting, OF_PROCESS},
	[SUBJECT_WAITING_EXCHANGE] = {read_waiting_exchange, OF_PROCESS},
	[SUBJECT_COMMUNICATOR] = {read_communicator, OF_PROCESS},
	[SUBJECT_PROGRESS] = {read_progress, OF_PROCESS},
	[SUBJECT_BEATS] = {read_beats, OF_PROCESS | WITH_WHOLE_SPAN},
	[SUBJECT_ACCOUNT] = {read_account, OF_PROCESS},
	[SUBJECT_SITE] = {read_site, OF_PROCESS},
	[SUBJECT_CHARGE] = {read_charge, OF_PROCESS},
	[SUBJECT_BLOCKS] = {read_blocks, OF_PROCESS | WHILE_ALIVE},
	[SUBJECT_MAPPINGS] = {read_mappings, OF_PROCESS | WHILE_ALIVE},
	[SUBJECT_OFFERS] = {read_offers, OF_PROCESS | WHILE_ALIVE},
	[SUBJECT_CONTEXT] = {read_context, OF_PROCESS | WHILE_ALIVE},
	[SUBJECT_CURRENT] = {read_current, OF_PROCESS | WHILE_ALIVE},
	[SUBJECT_CAPTURE] = {read_capture, OF_PROCESS | WHILE_ALIVE},
	[SUBJECT_GRAPH_DEED] = {read_graph_deed, OF_PROCESS | WHILE_ALIVE},
	[SUBJECT_SETTLED] = {read_settled, WITH_WHOLE_SPAN},
	[SUBJECT_VERDICTS] = {read_verdicts, OF_PROCESS | WITH_WHOLE_SPAN},
	[SUBJECT_BAD_FREE] = {read_bad_free, OF_PROCESS | WITH_WHOLE_SPAN},
	[SUBJECT_CLOBBER] = {read_clobber, OF_PROCESS | WITH_WHOLE_SPAN},
	[SUBJECT_FINDING] = {read_finding, OF_PROCESS | WITH_WHOLE_SPAN},
	[SUBJECT_MENTION] = {read_mention, OF_PROCESS | WITH_WHOLE_SPAN},
};

static void turn_to(struct coder *coder, struct process *process)
{
	coder->process = process;
	coder->image = process ? process->holdings->image : 0;
	coder->estate = process ? ledger_estate(coder->model->ledger, coder->image) : NULL;
}

static void write_end(const struct coder *coder)
{
	const struct process *process = coder->process;
	struct record end = {
		.kind = RECORD_PROCESS_END,
		.flags = process->ended_abruptly ? RECORD_ABRUPT : 0,
		.function = process->ending,
		.result = process->status,
		.tid = process->pid,
	};

	event_send(coder->sink, &(struct event){&end, process->end_ns, 0, coder->image});
}

void carry_write(struct model *model, const struct standing *standing, struct event_sink to)
{
	union record_buffer horizon = {.record = {.kind = RECORD_HORIZON, .words = 1}};
	struct coder coder = {model, .sink = to};

	horizon.record.payload[0] = model->duration_ns;
	event_send(to, &(struct event){.record = &horizon.record});
	standing_repeat(standing, to);
	for (size_t i = 0; i < model->processes.count; i++) {
		turn_to(&coder, model->processes.items[i]);
		counts_write_of_process(&coder);
		calls_write_of_process(&coder);
		collectives_write(&coder);
		sites_write(&coder);
		live_blocks_write(&coder);
		surroundings_write(&coder);
	}
	turn_to(&coder, NULL);
	counts_write_of_run(&coder);
	calls_write_of_run(&coder);
	/* Last, since an end leaves its open calls unfinished. */
	for (size_t i = 0; i < model->processes.count; i++) {
		turn_to(&coder, model->processes.items[i]);
		if (coder.process->ended)
			write_end(&coder);
	}
	text_free(&coder.record);
}

void carry_write_settled(struct model *model, bool is_final, struct event_sink to)
{
	struct coder coder = {model, .sink = to};

	coder_begin(&coder, SUBJECT_SETTLED);
	code_number(&coder, is_final);
	coder_end(&coder);
	text_free(&coder.record);
}

void carry_write_verdicts(struct model *model, struct process *process,
			  struct earlier_finding *findings, size_t count, struct event_sink to)
{
	struct coder coder = {model, .sink = to};

	turn_to(&coder, process);
	verdicts_write(&coder, findings, count);
	text_free(&coder.record);
}

void carry_read(struct model *model, struct process *process, const struct event *event)
{
	const struct record *record = event->record;
	const uint8_t *bytes = (const uint8_t *)record->payload;
	struct coder coder = {model, .is_reading = true, .at = bytes,
			      .end = bytes + record->result};
	enum need met = 0;

	/* A file that has not been trimmed yet has its successor's verdicts too. */
	if (!model->ledger || !model->horizon_ns || record->function >= SUBJECTS)
		return;
	turn_to(&coder, process);
	if (process)
		met |= OF_PROCESS | (coder.estate->closed ? 0 : WHILE_ALIVE);
	met |= (model->scope.since_ns ? 0 : WITH_WHOLE_SPAN) |
	       (model->left_out.count ? 0 : WITH_ALL_PIDS);
	if (!(subjects[record->function].needs & ~met))
		subjects[record->function].read(&coder);
}
