/* stale-pointer: work that is handed freed memory, or a copy that runs past its block. */
#include "base/escape.h"
#include "base/hash.h"
#include "checks/incidents.h"
#include "checks/kernels.h"
#include "model/incidents/stale.h"

void stale_pointer_check(const struct survey *survey, struct findings *findings)
{
	FOR_EACH_INCIDENT(incident, survey, INCIDENT_STALE_POINTER) {
		const struct stale *stale = incident->detail;
		bool is_stock = stale->nested || kernel_is_stock(stale->kernel);
		bool is_certain = stale_pointer_faulted(incident) ||
				  !(stale->by_kernel || stale->was_replaced);

		/* What a graph points to was at least live once, when its node was made. */
		if (is_certain || !is_stock || stale->use == STALE_REPLAY)
			add_incident(findings, incident, RULE_STALE_POINTER,
				     is_certain ? SEVERITY_ERROR : SEVERITY_NOTE, &incident->at,
				     hash_string(stale->use,
						 stale->kernel ? stale->kernel->symbol : ""));
	}
}

static void describe_block(struct text *out, const struct region *region)
{
	text_add(out, "a block of ");
	text_rough_size(out, (double)(region->to - region->from));
	text_add(out, " that was freed");
	describe_line(out, &(struct occasion){.actor = region->released_by});
}

static void describe_overrun(struct finding *finding, const struct stale *stale)
{
	struct text *out = &finding->message;
	uint64_t offset = stale->extent.address - stale->region.from;
	uint64_t size = stale->region.to - stale->region.from;

	text_count(out, stale->extent.bytes - (size - offset), "byte", "bytes");
	text_add(out, " past the end of its block: ");
	if (offset) {
		text_add(out, "offset ");
		text_grouped(out, offset);
		text_add(out, " + ");
	}
	text_grouped(out, stale->extent.bytes);
	text_add(out, " bytes > ");
	text_grouped(out, size);
	text_add(&finding->advice, "allocate more or copy less; sizes are in bytes, not elements");
}

static void describe_copy(struct finding *finding, const struct stale *stale)
{
	struct text *out = &finding->message;

	escape_string(out, finding->actor.call);
	describe_line(out, &finding->incident->at);
	text_add(out, stale->extent.is_written ? " writes " : " reads ");
	finding_figure(finding, "length", stale->extent.bytes);
	if (stale->use == STALE_OVERRUN) {
		describe_overrun(finding, stale);
		return;
	}
	text_add(out, stale->extent.is_written ? "to " : "from ");
	describe_block(out, &stale->region);
	text_add(&finding->advice, "free the block after its last use");
}

static void describe_launch(struct finding *finding, const struct stale *stale)
{
	struct text *out = &finding->message;
	struct mention *launch = finding_mention(finding, "launch", NULL, finding->actor);

	describe_kernel(out, stale->kernel);
	describe_line(out, &finding->incident->at);
	text_add(out, " was handed, in ");
	describe_parameter(out, finding, stale->kernel, stale->offset);
	text_add(out, ", ");
	describe_block(out, &stale->region);
	mention_launch(finding, launch, stale->kernel, stale->params);
	text_add(
		&finding->advice,
		stale_pointer_faulted(finding->incident)
			? "free the block after its last use"
			: "if the kernel uses that pointer, free the block later; if not, pass null");
}

static void describe_replay(struct finding *finding, const struct stale *stale)
{
	struct text *out = &finding->message;

	text_add(out, "the graph launched");
	describe_line(out, &finding->incident->at);
	if (stale->by_kernel) {
		text_add(out, " hands ");
		describe_kernel(out, stale->kernel);
		text_char(out, ' ');
	} else {
		text_add(out, " has a copy or memset on ");
	}
	describe_block(out, &stale->region);
	text_add(out, stale->was_replaced ? ", where another now lies" : "");
	finding_mention(finding, "node", "put in the graph at", stale->added_by);
	text_add(&finding->advice, "a graph keeps addresses, not memory: keep its buffers for as "
				   "long as it is launched,\nand copy new inputs into them");
}

void stale_pointer_describe(struct finding *finding)
{
	static void (*const describers[])(struct finding *, const struct stale *) = {
		[STALE_COPY] = describe_copy,
		[STALE_OVERRUN] = describe_copy,
		[STALE_LAUNCH] = describe_launch,
		[STALE_REPLAY] = describe_replay,
	};
	const struct stale *stale = finding->incident->detail;

	describers[stale->use](finding, stale);
	if (stale_pointer_faulted(finding->incident))
		text_add(&finding->message, ", and an illegal memory access followed");
	describe_repeats(finding);
	if (stale->use != STALE_OVERRUN)
		finding_mention(finding, "free", "freed at", stale->region.released_by);
	finding_mention(finding, "allocation", "allocated at", stale->region.acquired_by);
	finding_figure(finding, "offset", stale->extent.address - stale->region.from);
	finding_figure(finding, "block_bytes", stale->region.to - stale->region.from);
}
