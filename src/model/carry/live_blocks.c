/* Carries each thing that a process has yet to release. Its site has counted it already. */
#include "model/carry/subjects.h"
#include "model/incidents/faults.h"
#include "model/incidents/regions.h"

/* Neighbours mostly have one site, and addresses and times that are close. */
struct rows {
	struct coder *coder;
	struct site *site;
	uint64_t value, ns, serial, owner;
};

enum row_flag {
	ROW_HAS_SITE = 1 << 0, /* Else it has that of the row before. */
	ROW_IS_CHARGED = 1 << 1,
	ROW_IS_ABANDONED = 1 << 2,
	ROW_WAS_REUSED = 1 << 3,
};

static void begin_row(struct rows *rows)
{
	if (coder_next_row(rows->coder))
		*rows = (struct rows){.coder = rows->coder};
}

static void code_block(struct rows *rows, struct block *block)
{
	struct coder *coder = rows->coder;
	bool is_abandoned = block->state == BLOCK_ABANDONED;
	uint64_t flags = code_number(
		coder, (block->site != rows->site ? ROW_HAS_SITE : 0) |
			       (!is_abandoned && block->charged_to ? ROW_IS_CHARGED : 0) |
			       (is_abandoned ? ROW_IS_ABANDONED : 0) |
			       (block->reused ? ROW_WAS_REUSED : 0));

	if (flags & ROW_HAS_SITE) {
		code_site(coder, &block->site);
		rows->site = block->site;
	}
	block->site = rows->site;
	block->state = flags & ROW_IS_ABANDONED ? BLOCK_ABANDONED : BLOCK_LIVE;
	block->reused = flags & ROW_WAS_REUSED;
	if (flags & ROW_IS_ABANDONED)
		code_actor(coder, &block->released_by);
	else if (flags & ROW_IS_CHARGED)
		code_site(coder, &block->charged_to);
	code_step(coder, &block->value, &rows->value);
	code_step(coder, &block->acquired_ns, &rows->ns);
	code_step(coder, &block->serial, &rows->serial);
	code_step(coder, &block->owner, &rows->owner);
	CODE(coder, block->bytes);
	CODE(coder, block->references);
}

static bool is_from_a_hook(enum kind kind)
{
	return kind == KIND_TENSOR || kind == KIND_HEAP;
}

/* So that a pointer into it is known, and a use after its release is seen. */
static void tell_watchers(struct estate *estate, const struct block *block)
{
	bool is_mapping = block->site->kind == KIND_MAPPING;
	struct deed deed = {
		is_mapping ? ACTION_MAP : ACTION_ACQUIRE,
		.kind = block->site->kind,
		.actor = block->site->actor,
		.value = block->value,
		.bytes = is_mapping ? block->extent : block->bytes,
	};

	regions_apply(faults_regions(estate), &deed, is_mapping ? 0 : block->owner, false);
}

void read_blocks(struct coder *coder)
{
	struct estate *estate = coder->estate;
	struct rows rows = {.coder = coder};

	while (coder_has_more(coder)) {
		struct block block = {0};

		code_block(&rows, &block);
		if (coder->has_failed || !block.site ||
		    (block.state == BLOCK_ABANDONED && !block.released_by.call))
			continue;
		if (is_from_a_hook(block.site->kind)) {
			blocks_resume(&estate->of_hooks, &block);
			continue;
		}
		blocks_resume(&estate->of_driver, &block);
		if (block.state == BLOCK_LIVE)
			tell_watchers(estate, &block);
	}
}

static void write_block(void *rows, const struct block *block)
{
	struct block copy = *block;

	begin_row(rows);
	code_block(rows, &copy);
}

static void code_mapping(struct rows *rows, struct mapping *mapping)
{
	uint64_t size = mapping->end - mapping->start;

	code_site(rows->coder, &mapping->site);
	code_step(rows->coder, &mapping->start, &rows->value);
	code_step(rows->coder, &mapping->acquired_ns, &rows->ns);
	mapping->end = mapping->start + code_number(rows->coder, size);
}

void read_mappings(struct coder *coder)
{
	struct rows rows = {.coder = coder};

	while (coder_has_more(coder)) {
		struct mapping mapping = {0};

		code_mapping(&rows, &mapping);
		if (!coder->has_failed && mapping.site)
			mappings_resume(&coder->estate->mappings, &mapping);
	}
}

static void write_mapping(void *rows, const struct mapping *mapping)
{
	struct mapping copy = *mapping;

	begin_row(rows);
	code_mapping(rows, &copy);
}

static void code_offer(struct coder *coder, struct deed *acquisition)
{
	code_kind(coder, &acquisition->kind);
	CODE(coder, acquisition->value);
	CODE(coder, acquisition->tid);
}

void read_offers(struct coder *coder)
{
	while (coder_has_more(coder)) {
		struct deed deed = {.nested = true};
		struct block *block;

		code_offer(coder, &deed);
		block = blocks_find_live(&coder->estate->of_driver, deed.kind, deed.value);
		if (block)
			charges_offer(&coder->estate->charges, block, &deed);
	}
}

static void write_offer(void *coder, const struct block *block, uint32_t tid)
{
	coder_next_row(coder);
	code_offer(coder,
		   &(struct deed){.kind = block->site->kind, .tid = tid, .value = block->value});
}

void live_blocks_write(struct coder *coder)
{
	const struct estate *estate = coder->estate;
	struct rows rows = {.coder = coder};

	if (estate->closed)
		return;
	coder_begin(coder, SUBJECT_BLOCKS);
	blocks_visit_unreleased(&estate->of_driver, write_block, &rows);
	blocks_visit_unreleased(&estate->of_hooks, write_block, &rows);
	coder_end(coder);
	coder_begin(coder, SUBJECT_MAPPINGS);
	mappings_visit(&estate->mappings, write_mapping, &rows);
	coder_end(coder);
	coder_begin(coder, SUBJECT_OFFERS);
	charges_visit(&estate->charges, write_offer, coder);
	coder_end(coder);
}
