/* What the rules on incidents share. */
#ifndef CULENS_CHECKS_INCIDENTS_H
#define CULENS_CHECKS_INCIDENTS_H

#include "checks/rules.h"

/* A loop over the incidents of one kind that are in the span of time that was asked for. */
#define FOR_EACH_INCIDENT(incident, survey, wanted)                                                \
	for (const struct incident *(incident) = NULL;                                             \
	     ((incident) = incident_after(survey, incident, wanted));)

/* With NULL, the first. */
const struct incident *incident_after(const struct survey *survey, const struct incident *previous,
				      enum incident_kind kind);

/*
 * Adds a finding that leads with `at`. Those with the same path through the user's code, call and
 * `cause` are one, so that must be the same in every process. Returns the one that is kept.
 */
struct finding *add_incident(struct findings *findings, const struct incident *incident,
			     enum rule rule, enum severity severity, const struct occasion *at,
			     uint64_t cause);

/* As finding_mention, with the occasion's thread and its best stack. */
struct mention *mention_occasion(struct finding *finding, const char *role, const char *label,
				 const struct occasion *at);

/* Whether it crashed, or exited with an error. */
bool process_failed(const struct process *process);

/* Whether the process failed, and launched nothing since the incident. */
bool incident_was_fatal(const struct survey *survey, const struct incident *incident);

/* Whether a framework or a library made the call, and not the user's code through the runtime. */
bool stack_is_frameworks(const struct stack *stack);

/* Its own, unless only the nearby one has a line of the user's. */
const struct stack *occasion_stack(const struct occasion *occasion);

/* " at train.py:41", or " near" if that is only where the process was last seen; or nothing. */
void describe_line(struct text *out, const struct occasion *occasion);

/* Its name, escaped and cut short. The kernel may be NULL. */
void describe_kernel(struct text *out, const struct kernel *kernel);

/*
 * The function that failed, as the program saw it. Most of the runtime's begin by asking for the
 * context, so for that question it is the one on the stack.
 */
const char *incident_call(const struct incident *incident);

/* "cuMemAlloc_v2 at train.py:41 failed with CUDA_ERROR_...", as the program saw it. */
void describe_failure(struct text *out, const struct incident *incident);

#endif
