/* Folded stacks, for flame graphs: frames from the outermost, with semicolons between; a weight. */
#include <errno.h>
#include <stdlib.h>

#include "base/escape.h"
#include "base/hash.h"
#include "base/order.h"
#include "views/export/labels.h"
#include "views/export/outlet.h"
#include "views/stack.h"

#define NO_ROOT (DEVICE_HOST - 1)

/* Frames get their names late, so a line is put into words only at the end. */
struct tower {
	int device; /* Or NO_ROOT. */
	const struct stack *stack;
	const char *call; /* Or NULL. */
	char *leaf;	  /* Or NULL. */
	uint64_t weight;
	uint64_t hash; /* Of its words. */
};

struct folded {
	struct exporter exporter;
	struct outlet outlet;
	struct map of_host, of_gpu; /* Towers; bytes are among the first. */
	struct text scratch;
	struct path path;
};

static void add_weight(struct map *towers, struct tower like, const char *leaf)
{
	uint64_t rest = hash_string(hash_word((uintptr_t)like.call, like.device), leaf);
	struct tower *tower = map_get(towers, (uintptr_t)like.stack, rest);

	if (likely(tower)) {
		tower->weight += like.weight;
	} else if (like.weight) {
		like.leaf = leaf ? memory_string(leaf, strlen(leaf)) : NULL;
		map_put(towers, (uintptr_t)like.stack, rest, memory_copy(&like, sizeof(like)));
	}
}

/* A call inside another is part of that one's time. */
static void weigh_call(struct exporter *self, const struct export_call *exported)
{
	const struct call *call = exported->call;

	if (!call->event->record->depth && call->state == CALL_RETURNED)
		add_weight(&((struct folded *)self)->of_host,
			   (struct tower){NO_ROOT, exported->stack,
					  api_text(exported->api, call->function->name),
					  .weight = exported->at.duration_ns},
			   NULL);
}

static void weigh_operation(struct exporter *self, const struct export_operation *exported)
{
	struct folded *folded = (struct folded *)self;

	add_weight(&folded->of_gpu,
		   (struct tower){NO_ROOT, exported->stack, exported->call,
				  .weight = exported->at.duration_ns},
		   label_of_operation(&folded->scratch, exported->operation));
}

static void weigh_site(struct exporter *self, const struct export_process *process,
		       const struct site *site)
{
	struct folded *folded = (struct folded *)self;
	struct amount held = folded->outlet.target->weight == WEIGHT_BYTES ? site_at_peak(site)
									   : site_unreleased(site);

	(void)process;
	add_weight(&folded->of_host,
		   (struct tower){site->account->device, site->actor.stack, site->actor.call,
				  .weight = held.bytes},
		   NULL);
}

/* Moves an escaped frame to the line. The format has no escapes, so a semicolon gets ours. */
static void add_frame(struct text *line, struct text *frame)
{
	for (size_t i = 0; i < frame->length; i++) {
		if (frame->bytes[i] == ';')
			text_add(line, "\\x3b");
		else
			text_char(line, frame->bytes[i]);
	}
	text_add(line, frame->length ? ";" : "");
	frame->length = 0;
}

/* Up to its weight. */
static void spell(struct folded *folded, const struct tower *tower, struct text *line)
{
	struct text *frame = &folded->scratch;
	const char *const last[] = {tower->stack ? NULL : "(no stack)", tower->call, tower->leaf};

	frame->length = 0;
	if (tower->device != NO_ROOT)
		label_device(frame, tower->device);
	add_frame(line, frame);
	path_expand_stack(&folded->path, tower->stack);
	for (size_t i = folded->path.steps.count; i--;) {
		if (folded->path.steps.items[i].place.origin != ORIGIN_INTERPRETER)
			step_text(frame, &folded->path.steps.items[i], false);
		add_frame(line, frame);
	}
	for (size_t i = 0; i < ARRAY_SIZE(last); i++) {
		escape_string(frame, last[i] ? last[i] : "");
		add_frame(line, frame);
	}
	line->length -= line->length && line->bytes[line->length - 1] == ';';
	text_char(line, ' ');
}

static int heaviest_first(const void *one, const void *other)
{
	const struct tower *a = *(void *const *)one, *b = *(void *const *)other;

	return a->weight != b->weight ? ORDER(b->weight, a->weight) : ORDER(a->hash, b->hash);
}

/* Towers that read the same are one line. Each is spelt twice, so that no line need be kept. */
static void write_towers(struct folded *folded, const struct map *towers)
{
	LIST(struct tower *) distinct = {0};
	struct map by_hash = {0};
	struct text *out = &folded->outlet.text;

	for (size_t i = 0; i < towers->capacity; i++) {
		struct tower *tower = towers->entries[i].value, *same;

		if (!tower)
			continue;
		spell(folded, tower, out);
		tower->hash = hash_bytes(0, out->bytes, out->length);
		out->length = 0;
		same = map_get(&by_hash, tower->hash, 0);
		if (same)
			same->weight += tower->weight;
		else
			map_put(&by_hash, tower->hash, 0, *list_push(&distinct) = tower);
	}
	if (distinct.count)
		qsort(distinct.items, distinct.count, sizeof(struct tower *), heaviest_first);
	for (size_t i = 0; i < distinct.count; i++) {
		spell(folded, distinct.items[i], out);
		text_unsigned(out, distinct.items[i]->weight);
		text_char(out, '\n');
		outlet_flush_if_full(&folded->outlet);
	}
	map_free(&by_hash, NULL);
	free(distinct.items);
}

static int failure(const struct exporter *self)
{
	return ((const struct folded *)self)->outlet.failure;
}

static int finish(struct exporter *self, struct error *err)
{
	struct folded *folded = (struct folded *)self;

	if (folded->outlet.target->weight == WEIGHT_GPU_TIME && !folded->of_gpu.count)
		return error_explain(
			err, ENODATA,
			"there are no GPU times to export; `culens profile -- COMMAND` records them");
	write_towers(folded, folded->of_gpu.count ? &folded->of_gpu : &folded->of_host);
	return outlet_finish(&folded->outlet, err);
}

static void free_tower(void *tower)
{
	free(((struct tower *)tower)->leaf);
	free(tower);
}

static void destroy(struct exporter *self)
{
	struct folded *folded = (struct folded *)self;

	map_free(&folded->of_host, free_tower);
	map_free(&folded->of_gpu, free_tower);
	text_free(&folded->outlet.text);
	text_free(&folded->scratch);
	path_free(&folded->path);
	free(folded);
}

struct exporter *folded_create(const struct export_target *target)
{
	static const struct exporter by_weight[WEIGHTS] = {
		[WEIGHT_TIME] = {.call = weigh_call, .operation = weigh_operation},
		[WEIGHT_GPU_TIME] = {.operation = weigh_operation},
		[WEIGHT_HOST_TIME] = {.call = weigh_call},
		[WEIGHT_BYTES] = {.site = weigh_site},
		[WEIGHT_BYTES_AT_END] = {.site = weigh_site},
	};
	struct folded *folded = memory_zeroed(1, sizeof(*folded));

	folded->exporter = by_weight[target->weight];
	folded->exporter.failure = failure;
	folded->exporter.finish = finish;
	folded->exporter.destroy = destroy;
	folded->outlet.target = target;
	return &folded->exporter;
}
