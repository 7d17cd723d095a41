/* async-fault: an error on the device, and which launch is likeliest to have caused it. */
#include <stdlib.h>

#include "base/escape.h"
#include "base/hash.h"
#include "base/order.h"
#include "checks/incidents.h"
#include "checks/kernels.h"
#include "model/incidents/faults.h"

static const struct {
	const char *what, *advice;
} kinds[] = {
	[FAULT_ADDRESS] = {"an illegal memory access",
			   "check the kernel's indices against the sizes of its buffers"},
	[FAULT_MISALIGNED] = {"a misaligned memory access",
			      "an access must be aligned to its size: 16 bytes for a float4"},
	[FAULT_ASSERT] = {"a failed device assert",
			  "the driver has printed the condition on the program's stderr"},
	[FAULT_TRAP] = {"an exception on the device",
			"look for a trap, and for shared memory that is indexed out of bounds"},
	[FAULT_INSTRUCTION] =
		{"an illegal instruction",
		 "check function pointers, barriers, and the architecture that it was "
		 "built for"},
	[FAULT_STACK] = {"a stack error on the device",
			 "recurse less deeply, or raise cudaLimitStackSize"},
	[FAULT_TIMEOUT] = {"a timeout on the device",
			   "split the kernel, or use a GPU that drives no display"},
	[FAULT_HARDWARE] =
		{"a hardware error",
		 "the program is not at fault: see `nvidia-smi -q` and the Xid in dmesg"},
};

/* Why one launch is likelier than another, from the weakest reason. */
enum reason {
	REASON_NONE,
	REASON_OWN,
	REASON_INDICES,
	REASON_POINTER, /* Plus its oddity. */
};

struct ranked {
	const struct suspect *suspect;
	unsigned reason;
};

struct ranking {
	struct ranked *items; /* The likeliest first. */
	size_t count;
	uint64_t launches;
	bool has_lead; /* The first is the only one, or has a reason that not all have. */
};

static unsigned reason_for(const struct fault *fault, const struct suspect *suspect)
{
	bool is_stock = suspect->nested || kernel_is_stock(suspect->kernel);

	/* A library takes null for what is optional, and the host's addresses for its scalars. */
	if (suspect->stale ? stale_pointer_faulted(suspect->stale) : suspect->oddity && !is_stock)
		return REASON_POINTER + suspect->oddity;
	if (fault->kind == FAULT_ASSERT && kernel_checks_indices(suspect->kernel))
		return REASON_INDICES;
	return is_stock || fault->kind == FAULT_HARDWARE ? REASON_NONE : REASON_OWN;
}

static int likeliest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return a->reason != b->reason ? ORDER(b->reason, a->reason) : ORDER(a->suspect, b->suspect);
}

/* The caller frees the items. */
static struct ranking rank(const struct fault *fault)
{
	size_t count = fault->suspects.count;
	struct ranking ranking = {memory_zeroed(count + 1, sizeof(struct ranked)), .count = count};
	const struct ranked *first = ranking.items;

	for (size_t i = 0; i < count; i++) {
		const struct suspect *suspect = &fault->suspects.items[i];

		ranking.items[i] = (struct ranked){suspect, reason_for(fault, suspect)};
		ranking.launches += suspect->count;
	}
	qsort(ranking.items, count, sizeof(struct ranked), likeliest_first);
	ranking.has_lead =
		count && fault->kind != FAULT_HARDWARE &&
		(count == 1 || first->reason > REASON_OWN || first->reason > first[1].reason);
	return ranking;
}

void async_fault_check(const struct survey *survey, struct findings *findings)
{
	FOR_EACH_INCIDENT(incident, survey, INCIDENT_FAULT) {
		const struct fault *fault = incident->detail;
		struct ranking ranking = rank(fault);
		const struct suspect *lead = ranking.has_lead ? ranking.items->suspect : NULL;
		struct finding *finding = add_incident(
			findings, incident, RULE_ASYNC_FAULT, SEVERITY_ERROR,
			lead ? &lead->at : &incident->at,
			hash_string(fault->kind, lead && lead->kernel ? lead->kernel->symbol : ""));

		if (!lead)
			finding->label = "reported at";
		free(ranking.items);
	}
}

static void describe_suspect(struct text *out, const struct suspect *suspect)
{
	if (suspect->is_graph)
		text_add(out, "the graph launched");
	else
		describe_kernel(out, suspect->kernel);
	describe_line(out, &suspect->at);
}

static void describe_reason(struct text *out, const struct finding *finding,
			    const struct ranked *ranked)
{
	static const char *const pointers[] = {
		[ODD_UNALIGNED] = "an address that is no multiple of 16",
		[ODD_NULL] = "a null pointer",
		[ODD_UNKNOWN] = "an address that CUDA did not allocate",
		[ODD_FREED] = "freed memory",
	};
	const struct suspect *suspect = ranked->suspect;

	if (ranked->reason == REASON_INDICES)
		text_add(out, ", which checks its indices");
	if (ranked->reason < REASON_POINTER)
		return;
	text_format(out, ", which was handed %s", pointers[suspect->oddity]);
	if (!suspect->is_graph) {
		text_add(out, " in ");
		describe_parameter(out, finding, suspect->kernel, suspect->offset);
	}
}

/* Those that are as likely as the first. */
static size_t count_rivals(const struct ranking *ranking)
{
	size_t rivals = 0;

	while (rivals + 1 < ranking->count &&
	       ranking->items[rivals + 1].reason == ranking->items->reason)
		rivals++;
	return rivals;
}

static void describe_rivals(struct text *out, const struct ranking *ranking)
{
	size_t rivals = count_rivals(ranking);

	if (rivals) {
		text_add(out, "; or in ");
		describe_suspect(out, ranking->items[1].suspect);
	}
	if (rivals > 1)
		text_format(out, ", or in %zu more", rivals - 1);
	if (ranking->count > 1 && ranking->items->reason == REASON_OWN)
		text_add(out, "; the other launches are libraries'");
}

static void describe_cause(struct finding *finding, const struct fault *fault,
			   const struct ranking *ranking)
{
	struct text *out = &finding->message;

	text_add(out, kinds[fault->kind].what);
	if (ranking->has_lead) {
		text_add(out, ranking->count > 1 || fault->has_earlier ? ", likely in " : " in ");
		describe_suspect(out, ranking->items->suspect);
		describe_reason(out, finding, ranking->items);
		describe_rivals(out, ranking);
	} else if (ranking->count && fault->kind != FAULT_HARDWARE) {
		size_t last = count_rivals(ranking);

		text_format(out, " in one of %s", fault->has_earlier ? "over " : "");
		text_grouped(out, ranking->launches);
		text_add(out, ranking->items[last + 1].suspect ? " launches, likely from "
							       : " launches, from ");
		describe_suspect(out, ranking->items->suspect);
		text_add(out, " to ");
		describe_suspect(out, ranking->items[last].suspect);
	} else {
		text_add(out, ", reported");
		describe_line(out, &finding->incident->at);
		text_add(out, ranking->count ? "" : "; no recorded launch was still running");
	}
}

static void mention_report(struct finding *finding, const struct ranking *ranking)
{
	const struct incident *incident = finding->incident;
	struct mention *mention = mention_occasion(finding, "report", NULL, &incident->at);

	text_add(&mention->detail, ranking->has_lead ? "seen when " : "");
	describe_failure(&mention->detail, incident);
}

static void mention_suspect(struct finding *finding, const struct ranking *ranking, size_t index)
{
	const struct suspect *suspect = ranking->items[index].suspect;
	struct mention *mention = mention_occasion(finding, "suspect", NULL, &suspect->at);
	struct text *out = &mention->detail;

	mention->amount.count = suspect->count;
	mention->is_minor = index;
	if (!suspect->is_graph)
		mention_launch(finding, mention, suspect->kernel, suspect->params);
	if (ranking->launches == 1)
		return;
	text_format(out, "suspect %zu of %zu: ", index + 1, ranking->count);
	describe_suspect(out, suspect);
	describe_reason(out, finding, &ranking->items[index]);
	if (suspect->count > 1)
		text_format(out, "; the last of %lu launches", suspect->count);
}

static void advise(struct text *out, const struct fault *fault, const struct ranking *ranking)
{
	static const char *const pointers[] = {
		[ODD_NULL] = "allocate that buffer first, and check that the allocation succeeded",
		[ODD_UNKNOWN] =
			"pass memory from cudaMalloc or cudaMallocHost, and not the host's own",
		[ODD_FREED] = "free the block after its last use",
	};
	const struct ranked *first = ranking->items;

	if (first->reason > REASON_POINTER + ODD_UNALIGNED)
		text_add(out, pointers[first->suspect->oddity]);
	else if (first->reason == REASON_INDICES)
		text_add(out, "an index or a label must be below the size of what it selects from: "
			      "print its min() and max()");
	else
		text_add(out, kinds[fault->kind].advice);
	if (ranking->launches > 1 && !fault->was_awaited && fault->kind != FAULT_HARDWARE)
		text_add(out,
			 "\n`culens run --sync` waits after each launch, and so names the one");
}

void async_fault_describe(struct finding *finding)
{
	const struct fault *fault = finding->incident->detail;
	struct ranking ranking = rank(fault);

	describe_cause(finding, fault, &ranking);
	describe_repeats(finding);
	for (size_t i = 0; i < ranking.count; i++)
		mention_suspect(finding, &ranking, i);
	mention_report(finding, &ranking);
	finding_figure(finding, "unfinished_launches", ranking.launches);
	advise(&finding->advice, fault, &ranking);
	free(ranking.items);
}
