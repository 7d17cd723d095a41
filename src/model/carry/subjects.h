/* Each part of a carry has a function that writes it, and a reader for each of its subjects. */
#ifndef CULENS_MODEL_CARRY_SUBJECTS_H
#define CULENS_MODEL_CARRY_SUBJECTS_H

#include "model/carry/coder.h"

void counts_write_of_run(struct coder *coder);
void counts_write_of_process(struct coder *coder);
subject_reader read_totals, read_marks, read_tallies, read_failure, read_log_line, read_process,
	read_verbose_log, read_refusal;

void calls_write_of_process(struct coder *coder);
void calls_write_of_run(struct coder *coder);
subject_reader read_last_call, read_waiting, read_waiting_exchange;

void collectives_write(struct coder *coder);
subject_reader read_communicator;

void sites_write(struct coder *coder);
subject_reader read_progress, read_beats, read_account, read_site, read_charge;

void live_blocks_write(struct coder *coder);
subject_reader read_blocks, read_mappings, read_offers;

void surroundings_write(struct coder *coder);
subject_reader read_context, read_current, read_capture, read_graph_deed;

void verdicts_write(struct coder *coder, struct earlier_finding *findings, size_t count);
subject_reader read_settled, read_verdicts, read_bad_free, read_clobber, read_finding, read_mention;

#endif
