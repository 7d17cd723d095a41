/* Each rule adds its findings on one process, and later puts each into words. */
#ifndef CULENS_CHECKS_RULES_H
#define CULENS_CHECKS_RULES_H

#include "checks/survey.h"

typedef void rule_check(const struct survey *survey, struct findings *findings);
typedef void rule_describe(struct finding *finding);

/* They run in this order, and may look at what those before have found. */
rule_check leak_check, growth_check, bad_free_check, search_clobber_check, debug_logging_check,
	param_overflow_check;
rule_describe leak_describe, growth_describe, bad_free_describe, search_clobber_describe,
	debug_logging_describe, param_overflow_describe;

rule_check stale_pointer_check, async_fault_check;
rule_describe stale_pointer_describe, async_fault_describe;
rule_check fork_after_init_check;
rule_describe fork_after_init_describe;
rule_check capture_broken_check, capture_missed_check, autotune_check;
rule_describe capture_broken_describe, capture_missed_describe, autotune_describe;

rule_check launch_config_check, out_of_memory_check;
rule_describe launch_config_describe, out_of_memory_describe;

rule_check failed_call_check;
rule_describe failed_call_describe;

/* The recorder's findings, in a trimmed recording. */
rule_check earlier_check;
rule_describe earlier_describe;

/* "200 blocks of device memory (800 MiB)" */
void describe_amount(struct text *out, enum kind kind, struct amount amount);

/* The advice where a library keeps what it acquired for a handle. */
void describe_library_leak(struct finding *finding);

/* Notes where in the message that is, too. */
void describe_count(struct finding *finding, enum counting counting);

/* "; 200 times", unless it was once. */
void describe_repeats(struct finding *finding);

/* ": 4 MiB per iteration, 1.2 GiB per second" and when memory would run out, where known. */
void describe_rate(struct finding *finding);

#endif
