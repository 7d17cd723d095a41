/* Each kernel: its launches, its times where there are any, and its parameters. */
#include <stdlib.h>

#include "base/order.h"
#include "params/layout_json.h"
#include "params/short_name.h"
#include "params/spelling.h"
#include "views/page/parts.h"
#include "views/profile.h"

#define NAME_WIDTH 90
#define MOST_FIELDS 2000
#define LARGEST_TREE (256 * KIB)

/* One that ran only in graphs may lack the first, and one that was not timed lacks the second. */
struct kernel_row {
	const struct launched_kernel *launched;
	const struct kernel_time *time;
};

/* Writes nothing, and returns false, if the tree is too large. */
static bool put_tree(struct text *out, const struct signature *signature)
{
	size_t start = out->length, fields = 0;
	struct speller speller = {0};
	struct signature complete;

	for (uint32_t i = 0; i < signature->param_count; i++)
		fields += 1 + signature->params[i].type->nodes;
	if (fields > MOST_FIELDS)
		return false;
	complete = speller_complete(&speller, signature);
	complete.name = complete.symbol = NULL;
	json_open(out, "layout", '{');
	layout_json_write(out, &complete);
	text_char(out, '}');
	speller_free(&speller);
	if (out->length - start > LARGEST_TREE)
		out->length = start;
	return out->length > start;
}

/* The driver gives offsets and sizes, and the symbol may give types. */
static bool put_plain_tree(struct text *out, const struct kernel *kernel, uint64_t size)
{
	struct layout_field *fields = memory_zeroed(kernel->param_count + 1, sizeof(*fields));
	struct layout_type *types = memory_zeroed(kernel->param_count + 1, sizeof(*types));
	bool fits;

	for (uint32_t i = 0; i < kernel->param_count; i++) {
		types[i] = (struct layout_type){.kind = kernel->params[i].kind,
						.size = kernel->params[i].size};
		fields[i] = (struct layout_field){.type = &types[i],
						  .offset = kernel->params[i].offset};
	}
	fits = put_tree(out,
			&(struct signature){kernel->symbol, .form = FORM_LAYOUT, .size = size,
					    .param_count = kernel->param_count, .params = fields});
	free(fields);
	free(types);
	return fits;
}

static void put_parameters(struct text *out, const struct launched_kernel *launched)
{
	const struct kernel *kernel = launched->kernel;
	const struct signature *typed =
		layouts_of_launched(&launched->model->layouts, kernel, NULL);
	uint64_t size = 0;

	for (uint32_t i = 0; i < kernel->param_count; i++)
		size = MOST(size, (uint64_t)kernel->params[i].offset + kernel->params[i].size);
	json_number(out, "size", size);
	if (launched->has_variants)
		json_bool(out, "has_variants", true);
	if (typed && put_tree(out, typed))
		return;
	if (!put_plain_tree(out, kernel, size) || typed)
		json_bool(out, "is_cut", true);
}

static void put_kernel(struct page *page, const void *rows, size_t index)
{
	const struct kernel_row *row = (const struct kernel_row *)rows + index;
	const struct launched_kernel *launched = row->launched;
	const char *name = launched ? launched->kernel->name : row->time->name;
	const char *symbol = launched ? launched->kernel->symbol : row->time->symbol;
	bool is_shortened = short_name(&page->words, name, NAME_WIDTH);

	page_words(page, "name");
	if (is_shortened)
		page_name(page, "whole_name", name);
	if (strcmp(symbol, name) != 0)
		page_name(page, "symbol", symbol);
	json_number(page->out, "launches", launched ? launched->launches : 0);
	page_stack(page, "stack", launched ? launched->first.stack : NULL);
	if (row->time) {
		json_number(page->out, "runs", row->time->spread.count);
		kernel_time_json(page->out, row->time);
	}
	if (launched && launched->kernel->has_layout)
		put_parameters(page->out, launched);
}

static int by_launches(const void *left, const void *right)
{
	const struct launched_kernel *a = ((const struct kernel_row *)left)->launched;
	const struct launched_kernel *b = ((const struct kernel_row *)right)->launched;

	return a->launches != b->launches ? ORDER(b->launches, a->launches)
					  : strcmp(a->kernel->symbol, b->kernel->symbol);
}

void page_kernels(struct page *page)
{
	const struct launched *launched = page->input->launched;
	const struct profile *profile = page->input->profile;
	LIST(struct kernel_row) rows = {0};
	uint64_t launches = launched->unnamed;
	struct map timed = {0};

	for (size_t i = 0; i < profile->kernels.count; i++) {
		struct kernel_time *time = profile->kernels.items[i];
		struct kernel_row row = {launched_find(launched, time->symbol), time};

		*list_push(&rows) = row;
		map_put(&timed, (uintptr_t)row.launched, 0, time);
	}
	for (size_t i = 0; i < launched->list.count; i++) {
		const struct launched_kernel *kernel = launched->list.items[i];

		launches += kernel->launches;
		if (kernel->launches && !map_get(&timed, (uintptr_t)kernel, 0))
			*list_push(&rows) = (struct kernel_row){kernel, NULL};
	}
	if (rows.count > profile->kernels.count)
		qsort(rows.items + profile->kernels.count, rows.count - profile->kernels.count,
		      sizeof(*rows.items), by_launches);
	json_number(page->out, "launches", launches);
	json_number(page->out, "replays", launched->replays);
	json_number(page->out, "unnamed_launches", launched->unnamed);
	page_list(page, (struct page_list){"kernels", 5000, 4 * MIB, put_kernel}, rows.items,
		  rows.count);
	map_free(&timed, NULL);
	free(rows.items);
}
