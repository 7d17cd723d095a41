/* Shows a process's calls to the watchers, and gives each failure to one of them. */
#ifndef CULENS_MODEL_INCIDENTS_WATCH_H
#define CULENS_MODEL_INCIDENTS_WATCH_H

#include "model/incidents/watcher.h"

struct watch *watch_create(void);

/* Fills in the rest of a call that has its first three fields, its actor and its scratch. */
void watch_prepare(struct estate *estate, struct seen_call *call);

void watch_job(struct estate *estate, const struct seen_call *call);
void watch_deed(struct estate *estate, const struct deed *deed, const struct seen_call *call);
void watch_amid_capture(struct estate *estate, const struct seen_call *call);
void watch_failure(struct estate *estate, const struct seen_call *call);

/* For a watcher that also takes records of its own. NULL once the process is over. */
void *watch_state(struct estate *estate, const struct watcher *watcher);

/* The process has been seen here. The stack may be NULL. */
void watch_note_stack(struct watch *watch, const struct stack *stack);

/* Takes a KERNEL record. */
void watch_define_kernel(struct watch *watch, const struct record *record);

/* Frees the estate's watch. */
void watch_close(struct estate *estate);

#endif
