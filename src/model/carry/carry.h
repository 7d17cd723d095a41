/*
 * What a recording keeps of calls that it lets go. A model that reads a carry, and then the rest of
 * the run, ends with the counts and the holdings of one that read all of it.
 *
 * Failures are another matter: their causes lie in calls, which are gone. So the recorder, which
 * has seen every call, keeps *settling* them: it writes its findings, which stand in for whatever
 * the reader has made of the calls so far.
 */
#ifndef CULENS_MODEL_CARRY_CARRY_H
#define CULENS_MODEL_CARRY_CARRY_H

#include "format/standing.h"
#include "model/model.h"

/* The model has holdings, and has had the same events as `standing`. It is left as it is. */
void carry_write(struct model *model, const struct standing *standing, struct event_sink to);

/* All failures so far are settled: by the verdicts that follow, and by the latest of the others. */
void carry_write_settled(struct model *model, bool is_final, struct event_sink to);

/* One process's bad frees, clobbers, and these findings. */
void carry_write_verdicts(struct model *model, struct process *process,
			  struct earlier_finding *findings, size_t count, struct event_sink to);

/* Takes a CARRIED record. The process is NULL for image 0. */
void carry_read(struct model *model, struct process *process, const struct event *event);

#endif
