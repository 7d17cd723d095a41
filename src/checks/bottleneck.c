#include "checks/bottleneck.h"

/* The device is the bound if it has work for this many times as long as any one cause idles it. */
#define GPU_BOUND_FACTOR 2
/* A calm stretch counts if it has this share of the longest one's length. */
#define STRETCH_SHARE 4
#define FEWEST_CALM_SLICES 8
#define FEWEST_OPERATIONS 10
#define SHORTEST_BUSY MILLISECOND

static const enum bound bound_by[SPENTS] = {
	[SPENT_WORKING] = BOUND_BY_GPU,	       [SPENT_COPYING_PAGEABLE] = BOUND_BY_PAGEABLE,
	[SPENT_QUEUED] = BOUND_BY_GPU,	       [SPENT_STAGING] = BOUND_BY_PAGEABLE,
	[SPENT_LAUNCHING] = BOUND_BY_LAUNCHES, [SPENT_SYNCING] = BOUND_BY_SYNC,
	[SPENT_ELSEWHERE] = BOUND_BY_HOST,
};

static const struct {
	const char *name, *phrase, *fix;
} bounds[] = {
	[BOUND_BY_GPU] = {"gpu", "bound by the GPU",
			  "only faster kernels, or fewer, will help: start with the first listed"},
	[BOUND_BY_LAUNCHES] =
		{"launches", "bound by launches",
		 "launch less often: a CUDA graph, fused kernels (torch.compile) or a larger batch"},
	[BOUND_BY_SYNC] =
		{"synchronisation", "bound by synchronisation",
		 "keep results on the device and read them once, after the loop: see the lines that block"},
	[BOUND_BY_PAGEABLE] =
		{"pageable-copies", "bound by copies of pageable memory",
		 "copy from pinned memory (pin_memory=True, cudaMallocHost), on a stream of its own"},
	[BOUND_BY_HOST] =
		{"host", "bound by other work on the host",
		 "the time goes outside CUDA, as in loading data or compiling: use a CPU profiler"},
	[BOUND_UNKNOWN] = {"unknown", "too little work for a verdict", NULL},
};

const char *bound_name(enum bound bound)
{
	return bounds[bound].name;
}

const char *bound_phrase(enum bound bound)
{
	return bounds[bound].phrase;
}

/* And not by any wait of the host's. */
static bool is_held_in_queue(const struct bottleneck *bottleneck)
{
	return bottleneck->bound == BOUND_BY_SYNC && !bottleneck->sum.waits;
}

const char *bottleneck_fix(const struct bottleneck *bottleneck)
{
	return is_held_in_queue(bottleneck)
		       ? "see what its streams wait for: another device's event, a host function or another process"
		       : bounds[bottleneck->bound].fix;
}

/* Slices without a new kernel, from the first that has work to the last. */
struct stretch {
	size_t from, to;
	size_t active; /* 0 if it has no kernel, as while weights are loaded. */
	size_t next;   /* Where to look for another. */
};

static struct stretch calm_stretch(const struct usage *usage, size_t at)
{
	struct stretch stretch = {0};
	uint64_t kernels = 0;

	for (; at < usage->count && !usage->slices[at].debuts; at++) {
		if (!usage_busy_ns(&usage->slices[at]))
			continue;
		if (!stretch.active++)
			stretch.from = at;
		stretch.to = at + 1;
		kernels += usage->slices[at].kernels;
	}
	stretch.active = kernels ? stretch.active : 0;
	stretch.next = at + 1;
	return stretch;
}

/* Or all of it, if there is no kernel or too little after it. */
static struct stretch from_first_kernel(const struct usage *usage)
{
	size_t from = 0;

	while (from < usage->count && !usage->slices[from].kernels)
		from++;
	return (struct stretch){from + FEWEST_CALM_SLICES <= usage->count ? from : 0,
				.to = usage->count};
}

static struct stretch steady_part(const struct usage *usage)
{
	struct stretch steady = {0}, each = {0};
	size_t most = 0;

	for (; each.next < usage->count; most = MOST(most, each.active))
		each = calm_stretch(usage, each.next);
	if (most < FEWEST_CALM_SLICES)
		return from_first_kernel(usage);
	for (each.next = 0; each.next < usage->count;) {
		each = calm_stretch(usage, each.next);
		if (each.active * STRETCH_SHARE < most)
			continue;
		steady.from = steady.to ? steady.from : each.from;
		steady.to = each.to;
	}
	return steady;
}

struct bottleneck bottleneck_of(const struct usage *usage)
{
	struct stretch steady = steady_part(usage);
	struct bottleneck found = {
		.bound = BOUND_BY_LAUNCHES,
		.start_ns = usage->start_ns + steady.from * usage->slice_ns,
		.sum = usage_sum(usage, steady.from, steady.to),
	};

	found.end_ns = found.start_ns + usage_busy_ns(&found.sum) + usage_idle_ns(&found.sum);
	for (enum spent spent = 0; spent < SPENTS; spent++)
		found.ns[bound_by[spent]] += found.sum.ns[spent];
	for (enum bound bound = BOUND_BY_LAUNCHES; bound < BOUNDS; bound++)
		if (found.ns[bound] > found.ns[found.bound])
			found.bound = bound;
	if (found.ns[BOUND_BY_GPU] / GPU_BOUND_FACTOR >= found.ns[found.bound])
		found.bound = BOUND_BY_GPU;
	if (found.sum.operations < FEWEST_OPERATIONS && usage_busy_ns(&found.sum) < SHORTEST_BUSY)
		found.bound = BOUND_UNKNOWN;
	return found;
}

static void explain_kernels(struct text *out, const struct usage_slice *sum, uint64_t span_ns)
{
	if (!sum->kernels)
		return;
	text_add(out, "; a kernel starts every ");
	text_duration(out, span_ns / sum->kernels);
	text_add(out, " and runs for ");
	text_duration(out, sum->kernel_ns / sum->kernels);
}

void bottleneck_explain(struct text *out, const struct bottleneck *bottleneck)
{
	static const char *const states[BOUNDS] = {
		[BOUND_BY_GPU] = "has work",
		[BOUND_BY_LAUNCHES] = "is idle between launches",
		[BOUND_BY_SYNC] = "is idle around the host's waits",
		[BOUND_BY_PAGEABLE] = "is held up by such copies",
		[BOUND_BY_HOST] = "is idle in long gaps without a launch",
	};
	const struct usage_slice *sum = &bottleneck->sum;
	uint64_t span_ns = MOST(bottleneck->end_ns - bottleneck->start_ns, 1);
	enum bound bound = bottleneck->bound;

	if (bound == BOUND_UNKNOWN) {
		text_count(out, sum->operations, "operation", "operations");
		text_add(out, " took ");
		text_duration(out, usage_busy_ns(sum));
		return;
	}
	text_format(out, "the GPU %s for %.0f%% of ",
		    is_held_in_queue(bottleneck) ? "is idle with work queued behind a wait"
						 : states[bound],
		    100.0 * (double)bottleneck->ns[bound] / (double)span_ns);
	text_duration(out, span_ns);
	if (bound == BOUND_BY_SYNC && sum->waits) {
		text_add(out, "; the host waits ");
		text_count(out, sum->waits, "time", "times");
		text_add(out, ", once every ");
		text_rough(out, (double)sum->operations / (double)sum->waits);
		text_add(out, " operations");
	} else if (bound == BOUND_BY_PAGEABLE) {
		text_add(out, "; they move ");
		text_rough_size(out, (double)sum->pageable_bytes);
		text_add(out, " at ");
		text_rough_size(out, (double)sum->pageable_bytes * SECOND /
					     (double)MOST(bottleneck->ns[bound], 1));
		text_add(out, "/s");
	} else {
		explain_kernels(out, sum, span_ns);
	}
}

struct own_cost own_cost_of(const struct profile *profile)
{
	/* In a tight loop, and where a framework evicts the caches: see docs/performance.md. */
	static const struct price {
		uint64_t counted, recorded, timed_launch;
	} tight = {3, 43, 1000}, cold = {6, 150, 4000};
	struct own_cost cost = {0};

	for (size_t i = 0; i < profile->processes.count; i++) {
		const struct process_time *process = profile->processes.items[i];
		uint64_t records = process->calls + process->other_records;

		cost.least_ns += process->counted * tight.counted + records * tight.recorded +
				 process->launches * tight.timed_launch;
		cost.most_ns += process->counted * cold.counted + records * cold.recorded +
				process->launches * cold.timed_launch;
		cost.span_ns += process->last_ns - process->first_ns;
		cost.starting_ns += process->left_out ? 0 : process->starting_ns;
	}
	cost.most_ns = LEAST(cost.most_ns, cost.span_ns);
	cost.least_ns = LEAST(cost.least_ns, cost.most_ns);
	return cost;
}
