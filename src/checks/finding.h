/* A verdict on a recording: what is wrong, where, how much, and what to do. */
#ifndef CULENS_CHECKS_FINDING_H
#define CULENS_CHECKS_FINDING_H

#include "base/text.h"
#include "model/job_ranks.h"
#include "model/model.h"

enum rule {
	RULE_LEAK,
	RULE_GROWTH,
	RULE_BAD_FREE,
	RULE_SEARCH_CLOBBER,
	RULE_DEBUG_LOGGING,
	RULE_PARAM_OVERFLOW,
	RULE_LAUNCH_CONFIG,
	RULE_ASYNC_FAULT,
	RULE_STALE_POINTER,
	RULE_CAPTURE_BROKEN,
	RULE_CAPTURE_MISSED,
	RULE_FORK_AFTER_INIT,
	RULE_OUT_OF_MEMORY,
	RULE_FAILED_CALL,
	RULE_HANG,
	RULES,
};

enum severity {
	SEVERITY_ERROR,
	SEVERITY_WARNING,
	SEVERITY_NOTE,
};

/* Of bytes where the resource has a size, and else of a count. Zeroed, nothing is known. */
struct rate {
	double per_second;
	double per_iteration;
	uint64_t iterations;
	double measured_ns;
	bool has_room;
	uint64_t room;	       /* Bytes that were left on the device or the host. */
	uint64_t cgroup_limit; /* If that is what leaves so little; else 0. */
};

/* The kind of a finding about resident memory as a whole. */
#define KIND_RESIDENT KINDS
/* Of a finding that is not about a resource. */
#define KIND_NONE (KINDS + 1)

/* What a verbose log cost, apart from its messages and bytes. */
struct log_cost {
	double ns;
	enum {
		MEMORY_UNKNOWN, /* The log was too short to tell. */
		MEMORY_STEADY,
		MEMORY_ROSE,
	} memory;
	uint64_t resident_rise;
};

struct finding {
	enum rule rule;
	enum severity severity;
	struct actor actor;
	enum kind kind;
	int device; /* The first that it occurs on, or DEVICE_HOST. */
	struct amount amount;
	struct rate rate; /* In the process where it is fastest. */
	LIST(const struct process *) processes;
	uint64_t latest_ns; /* Of a failure: when it last occurred. */
	bool uncertain;	    /* The recording has a gap that could explain it. */
	struct text message, advice;
	struct {
		enum counting counting;
		size_t from, to; /* In the message. */
	} count_phrase;

	const struct model *model;
	const struct process *process;	 /* The first; or that of its incident. */
	const struct holdings *holdings; /* Of that. */
	const struct pool *pool;
	const struct bad_free *bad_free;
	const struct clobber *clobber;
	const struct verbose_log *log;
	const struct refusal *refusal;
	const struct signature *kernel;
	const struct incident *incident;
	uint64_t followers;
	const char *label;			   /* Of its stack, if not "at". */
	void (*describe)(struct finding *finding); /* NULL if it has its words. */
	struct job_ranks blamed; /* Of a hang, which may blame a rank that has no process. */
	struct rank_set waiting;
	LIST(struct mention) mentions;
	LIST(struct figure) figures;
	struct log_cost log_cost;
	struct rate resident;	      /* Growth of resident memory that goes with this. */
	const struct site *made_with; /* The handle in whose creation a library acquired it. */
	uint64_t unrecorded;	      /* Descriptors that may be from this site too. */
	bool one_off;
	bool was_told; /* While the program ran. */
	bool in_log;   /* What grows is kept by a log's callback. */
	uint64_t key;  /* Findings with the same are one. */
};

/* A zeroed struct is empty. */
struct findings {
	LIST(struct finding *) list;
	struct map by_key;
	struct map by_site; /* The leak or growth that each is part of, on whichever device. */
};

/*
 * Takes over its list of processes, and merges it with one that has its key. Within a process rates
 * add up. Returns the one that is kept.
 */
struct finding *findings_add(struct findings *findings, const struct finding *finding,
			     bool same_process);

/* Both are for a rule's `describe`. A mention is valid until the next is added. */
struct mention *finding_mention(struct finding *finding, const char *role, const char *label,
				struct actor actor);
void finding_figure(struct finding *finding, const char *name, uint64_t value);

/* Has a mention show a launch's parameters. Both are borrowed, and may be NULL. */
void mention_launch(const struct finding *finding, struct mention *mention,
		    const struct kernel *kernel, const struct capture *params);

/* The caller frees them. */
struct ranks_by_job finding_ranks(const struct finding *finding);

void findings_free(struct findings *findings);

const char *rule_name(enum rule rule);

static inline bool rule_is_on_incidents(enum rule rule)
{
	return (rule >= RULE_LAUNCH_CONFIG && rule <= RULE_FAILED_CALL) ||
	       rule == RULE_SEARCH_CLOBBER;
}

/* In any letter case, with - or _ between words. Returns RULES if there is none. */
enum rule rule_find(const char *name, size_t length);

/* Returns -EINVAL. The message has the rule that was probably meant, or else the hint. */
int rule_refuse(const char *name, size_t length, const char *hint, struct error *err);

const char *severity_name(enum severity severity);

#endif
