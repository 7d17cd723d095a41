/* The rows of an SQLite database. Cells are in the order of the columns in schema.c. */
#include <stdlib.h>

#include "base/hash.h"
#include "model/path.h"
#include "views/arguments.h"
#include "views/export/database.h"
#include "views/export/labels.h"
#include "views/names.h"

#define NEXT_ID ((struct cell){0})

struct sqlite {
	struct exporter exporter;
	struct database *database;
	uint64_t findings;
	struct map kernel_ids, stack_ids, frame_ids; /* Each id is kept as a pointer. */
	LIST(const struct stack *) stacks;	     /* Their frames get their names late. */
	struct text first, second;
};

static struct text *emptied(struct text *text)
{
	text->length = 0;
	return text;
}

static struct cell cell_of_device(int device)
{
	return cell_number_if(device != DEVICE_HOST, device);
}

static struct cell cell_of_command(struct text *room, struct words command)
{
	name_command(emptied(room), command, SIZE_MAX);
	return cell_text(text_string(room));
}

/* Ids count from 1. Returns whether the key is new. */
static bool identify(struct map *ids, uint64_t major, uint64_t minor, struct cell *id)
{
	uintptr_t known = (uintptr_t)map_get(ids, major, minor);

	*id = cell_number(known ? known : ids->count + 1);
	if (!known)
		map_put(ids, major, minor, (void *)id->number);
	return !known;
}

static struct cell cell_of_stack(struct sqlite *sqlite, const struct stack *stack)
{
	struct cell id = {0};

	if (stack && identify(&sqlite->stack_ids, (uintptr_t)stack, 0, &id))
		*list_push(&sqlite->stacks) = stack;
	return id;
}

static struct cell cell_of_kernel(struct sqlite *sqlite, const struct kernel *kernel)
{
	struct cell id = {0};

	if (kernel && identify(&sqlite->kernel_ids, hash_string(0, kernel->symbol), 0, &id))
		DATABASE_INSERT(sqlite->database, TABLE_KERNELS, id, cell_foreign(kernel->name),
				cell_foreign(kernel->symbol));
	return id;
}

static void put_thread_name(struct exporter *self, struct export_place at, const char *name)
{
	DATABASE_INSERT(((struct sqlite *)self)->database, TABLE_THREADS,
			cell_number(at.process->id), cell_number(at.tid), cell_foreign(name));
}

static void put_call(struct exporter *self, const struct export_call *exported)
{
	struct sqlite *sqlite = (struct sqlite *)self;
	const struct api_tables *api = exported->api;
	const struct call *call = exported->call;
	const struct record *record = call->event->record;
	const struct value *params = value_find_params(call->arguments);
	bool returned = call->state == CALL_RETURNED;

	/* It is among the counted calls, or the dropped ones. */
	if (call->state == CALL_VANISHED)
		return;
	name_result(emptied(&sqlite->first), api, record->function, record->result);
	if (self->needs_arguments)
		arguments_object_json(emptied(&sqlite->second), api, call->arguments);
	DATABASE_INSERT(sqlite->database, TABLE_CALLS, cell_number(exported->id),
			cell_number(exported->at.process->id), cell_number(exported->at.tid),
			cell_number(exported->at.start_ns),
			cell_number_if(returned && !(record->flags & RECORD_UNTIMED),
				       exported->at.duration_ns),
			cell_number(record->depth), cell_text(api_text(api, call->function->name)),
			cell_text(api_library_name(api, call->function->library)),
			cell_text(returned ? text_string(&sqlite->first) : NULL),
			cell_number(call_failed(call)),
			cell_number(!!(record->flags & RECORD_INJECTED)),
			cell_of_kernel(sqlite, params ? params->kernel : NULL),
			cell_of_stack(sqlite, exported->stack),
			cell_text(self->needs_arguments ? text_string(&sqlite->second) : NULL));
}

static void put_operation(struct exporter *self, const struct export_operation *exported)
{
	struct sqlite *sqlite = (struct sqlite *)self;
	const struct operation *operation = exported->operation;
	bool is_kernel = operation->kind == WORK_KERNEL;
	struct record_work work = {0};

	memcpy(&work, operation->work, record_work_size(operation->kind));
	DATABASE_INSERT(
		sqlite->database, TABLE_OPERATIONS, NEXT_ID, cell_number(exported->at.process->id),
		cell_number(work.device), cell_number(work.stream),
		cell_number(exported->at.start_ns), cell_number(exported->at.duration_ns),
		cell_text(label_of_work(operation->kind)), cell_unless_zero(exported->call_id),
		cell_of_stack(sqlite, exported->stack), cell_unless_zero(work.graph),
		cell_of_kernel(sqlite, operation->kernel), cell_unless_zero(work.grid[0]),
		cell_unless_zero(work.grid[1]), cell_unless_zero(work.grid[2]),
		cell_unless_zero(work.block[0]), cell_unless_zero(work.block[1]),
		cell_unless_zero(work.block[2]), cell_number_if(is_kernel, work.registers),
		cell_number_if(is_kernel, work.shared), cell_number_if(!is_kernel, work.subject),
		cell_text(operation->kind == WORK_COPY ? memory_kind_name(work.from) : NULL),
		cell_text(is_kernel ? NULL : memory_kind_name(work.to)));
}

static void put_span(struct exporter *self, struct export_place at, const struct span *span)
{
	static const char *const kinds[] = {
		[RANGE_PUSH] = "push", [RANGE_START] = "start", [RANGE_MARK] = "mark"};

	DATABASE_INSERT(((struct sqlite *)self)->database, TABLE_RANGES, NEXT_ID,
			cell_number(at.process->id), cell_number(at.tid), cell_number(at.start_ns),
			cell_number(at.duration_ns), cell_text(kinds[span->form]),
			cell_foreign(span->domain), cell_foreign(span->name),
			cell_number(span->unfinished));
}

static void put_memory(struct exporter *self, struct export_place at, int device,
		       const struct reading *reading)
{
	DATABASE_INSERT(((struct sqlite *)self)->database, TABLE_MEMORY,
			cell_number(at.process->id), cell_of_device(device),
			cell_number(at.start_ns), cell_number(reading->of[SERIES_TOTAL]),
			cell_number(reading->of[SERIES_ALLOCATED]),
			cell_number(reading->of[SERIES_TENSORS]));
}

static void put_gap(struct exporter *self, struct export_place at, enum gap_kind kind,
		    uint64_t count)
{
	DATABASE_INSERT(((struct sqlite *)self)->database, TABLE_GAPS, cell_number(at.process->id),
			cell_number(at.start_ns), cell_unless_zero(at.duration_ns),
			cell_text(gap_labels[kind].name), cell_unless_zero(count));
}

static void put_counted(struct exporter *self, const struct export_process *process,
			uint32_t function, uint64_t count)
{
	const struct api_tables *api = process->source->recording->model->api;

	DATABASE_INSERT(((struct sqlite *)self)->database, TABLE_COUNTED_CALLS,
			cell_number(process->id), cell_text(api_function_name(api, function)),
			cell_text(api_library_name(api, api->functions[function].library)),
			cell_number(count));
}

static void put_site(struct exporter *self, const struct export_process *process,
		     const struct site *site)
{
	struct sqlite *sqlite = (struct sqlite *)self;
	struct amount peak = site_at_peak(site), end = site_unreleased(site);

	DATABASE_INSERT(sqlite->database, TABLE_HOLDINGS, cell_number(process->id),
			cell_of_device(site->account->device),
			cell_text(api_kinds[site_reported_kind(site)].name),
			cell_text(site->actor.call), cell_of_stack(sqlite, site->actor.stack),
			cell_number(peak.count), cell_number(peak.bytes), cell_number(end.count),
			cell_number(end.bytes));
}

static void put_process(struct exporter *self, const struct export_process *exported)
{
	struct sqlite *sqlite = (struct sqlite *)self;
	const struct process *process = exported->process;

	name_ending(emptied(&sqlite->second), process->ending, process->status);
	DATABASE_INSERT(sqlite->database, TABLE_PROCESSES, cell_number(exported->id),
			cell_number(exported->source->id), cell_unless_zero(process->pid),
			cell_unless_zero(process->parent),
			cell_of_command(&sqlite->first, process->command),
			cell_number(exported->source->offset_ns + process->start_ns),
			cell_number_if(process->ended, process->end_ns - process->start_ns),
			cell_text(process->ended ? text_string(&sqlite->second) : NULL));
}

static void put_source(struct exporter *self, const struct export_source *source)
{
	struct sqlite *sqlite = (struct sqlite *)self;
	const struct recording *recording = source->recording;
	const struct model *model = recording->model;
	struct text *problems = emptied(&sqlite->second);

	if (model->stop_reason)
		text_format(problems, "it stopped early because %s", model->stop_reason);
	for (size_t i = 0; i < recording->problems.count; i++)
		text_format(problems, "%s%s", problems->length ? "; " : "",
			    recording->problems.items[i]);
	DATABASE_INSERT(sqlite->database, TABLE_RECORDINGS, cell_number(source->id),
			cell_foreign(recording->path), cell_foreign(model->host),
			cell_of_command(&sqlite->first, model->command),
			cell_unless_zero(recording->started_ns), cell_number(source->offset_ns),
			cell_number(model->duration_ns),
			cell_number(recording_is_complete(recording)),
			cell_number(model->dropped + model->unwritten),
			cell_foreign(problems->length ? text_string(problems) : NULL));
}

static void put_rank(struct exporter *self, const struct export_process *exported)
{
	const struct membership *membership = &exported->process->membership;

	DATABASE_INSERT(((struct sqlite *)self)->database, TABLE_RANKS, cell_number(exported->id),
			cell_number(membership->job), cell_number(membership->rank));
}

static void put_ranks_of_finding(struct sqlite *sqlite, const struct job_ranks *of_job)
{
	for (size_t i = 0; i < of_job->ranks.runs.count; i++) {
		struct rank_run run = of_job->ranks.runs.items[i];

		for (uint32_t rank = run.first; rank <= run.last; rank++)
			DATABASE_INSERT(sqlite->database, TABLE_FINDING_RANKS,
					cell_number(sqlite->findings), cell_number(of_job->job),
					cell_number(rank));
	}
}

static void put_finding(struct exporter *self, struct export_place at, struct finding *finding)
{
	struct sqlite *sqlite = (struct sqlite *)self;
	struct ranks_by_job ranks = finding_ranks(finding);

	DATABASE_INSERT(
		sqlite->database, TABLE_FINDINGS, cell_number(++sqlite->findings),
		cell_number(at.process->id), cell_number(at.start_ns),
		cell_text(rule_name(finding->rule)), cell_text(severity_name(finding->severity)),
		cell_text(finding->message.bytes), cell_text(finding->advice.bytes),
		cell_number(finding->amount.count), cell_number(finding->amount.bytes),
		cell_number(finding->uncertain), cell_of_stack(sqlite, finding->actor.stack));
	for (size_t i = 0; i < ranks.count; i++)
		put_ranks_of_finding(sqlite, &ranks.items[i]);
	ranks_by_job_free(&ranks);
}

static struct cell cell_of_frame(struct sqlite *sqlite, const struct step *step)
{
	const struct frame *frame = step->frame;
	const struct place *place = &step->place;
	struct cell id;

	if (identify(&sqlite->frame_ids, (uintptr_t)frame, hash_word(place->hash, place->origin),
		     &id))
		DATABASE_INSERT(sqlite->database, TABLE_FRAMES, id, cell_foreign(place->function),
				cell_foreign(place->file), cell_unless_zero(place->line),
				cell_foreign(frame->object ? frame->object->path : NULL),
				cell_number_if(frame->native, frame->offset),
				cell_number(place->origin != ORIGIN_USER));
	return id;
}

static void put_stack(struct sqlite *sqlite, uint64_t id, const struct path *path)
{
	struct place lead = path->steps.count ? path_lead(path)->place : (struct place){0};

	DATABASE_INSERT(sqlite->database, TABLE_STACKS, cell_number(id),
			cell_foreign(lead.function), cell_foreign(lead.file),
			cell_unless_zero(lead.line));
	for (size_t depth = 0; depth < path->steps.count; depth++)
		DATABASE_INSERT(sqlite->database, TABLE_STACK_FRAMES, cell_number(id),
				cell_number(depth),
				cell_of_frame(sqlite, &path->steps.items[depth]));
}

static int failure(const struct exporter *self)
{
	return database_failure(((const struct sqlite *)self)->database);
}

static int finish(struct exporter *self, struct error *err)
{
	struct sqlite *sqlite = (struct sqlite *)self;
	struct path path = {0};

	for (size_t i = 0; i < sqlite->stacks.count; i++) {
		path_expand_stack(&path, sqlite->stacks.items[i]);
		put_stack(sqlite, i + 1, &path);
	}
	path_free(&path);
	return database_finish(sqlite->database, err);
}

static void destroy(struct exporter *self)
{
	struct sqlite *sqlite = (struct sqlite *)self;

	database_destroy(sqlite->database);
	map_free(&sqlite->kernel_ids, NULL);
	map_free(&sqlite->stack_ids, NULL);
	map_free(&sqlite->frame_ids, NULL);
	text_free(&sqlite->first);
	text_free(&sqlite->second);
	free(sqlite->stacks.items);
	free(sqlite);
}

struct exporter *sqlite_create(const struct export_target *target)
{
	struct sqlite *sqlite = memory_zeroed(1, sizeof(*sqlite));

	sqlite->exporter = (struct exporter){
		.needs_arguments = target->arguments,
		.thread_name = put_thread_name,
		.call = put_call,
		.operation = put_operation,
		.span = put_span,
		.memory = put_memory,
		.gap = put_gap,
		.counted = put_counted,
		.site = put_site,
		.process_end = put_process,
		.rank = put_rank,
		.source_end = put_source,
		.finding = put_finding,
		.failure = failure,
		.finish = finish,
		.destroy = destroy,
	};
	sqlite->database = database_create(target->path, target->name);
	return &sqlite->exporter;
}
