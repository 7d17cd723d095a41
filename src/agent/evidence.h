/* What goes into the record of a call that has failed, besides its arguments. It needs a ring. */
#ifndef CULENS_AGENT_EVIDENCE_H
#define CULENS_AGENT_EVIDENCE_H

#include "format/ring.h"

/* Keeps a line of a log, in case the call that is being made fails. */
void evidence_add_line(const char *text, size_t length);

/* About the call that has just failed. */
void evidence_add_fact(enum fact_key key, uint64_t value);

/* For when that call gets no record, lest the next failure have them. */
void evidence_drop_facts(void);

/* Appends both as captures, as far as they leave room for a stack's key. */
void evidence_attach(struct record *record, const struct ring_call *call);

#endif
