/* Ranks and jobs, as text and as JSON. */
#ifndef CULENS_VIEWS_RANKS_H
#define CULENS_VIEWS_RANKS_H

#include "checks/roll.h"

/* "rank 3" or "rank 3 of job 2", and then `after`. Nothing for a process that is no rank. */
void rank_label(struct text *out, const struct process *process, const char *after);

/* "ranks 0-6, 9", or "rank 0 of job 1; ranks 0-3 of job 2". */
void ranks_text(struct text *out, const struct ranks_by_job *ranks);

/* Those of the processes in one recording, without their jobs; or else the recorder's own. */
struct rank_set ranks_of_model(const struct model *model);

/* The members "rank" and "job", which may be null. */
void rank_json(struct text *out, const struct process *process);

/* The members "ranks" and "jobs". */
void ranks_json(struct text *out, const struct ranks_by_job *ranks);
void rank_set_json(struct text *out, const char *key, const struct rank_set *set);

/* Each job and its odd ranks, with a blank line after the last. Nothing if there is no job. */
void roll_text(struct text *out, const struct roll *roll, bool all);

/* Only the odd ranks, each after the prefix. */
void roll_oddities_text(struct text *out, const char *prefix, const struct roll *roll);

/* The member "jobs". */
void roll_json(struct text *out, const struct roll *roll, const struct recording *recordings);

#endif
