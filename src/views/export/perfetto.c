/* A timeline for Perfetto: what goes on which track, and with what details. */
#include <stdlib.h>

#include "base/escape.h"
#include "views/arguments.h"
#include "views/export/labels.h"
#include "views/export/tracks.h"
#include "views/findings.h"
#include "views/names.h"
#include "views/stack.h"

struct counters {
	uint64_t tracks[SERIES]; /* 0 while a series has only been zero. */
	struct reading shown;
};

struct perfetto {
	struct exporter exporter;
	struct packets packets;
	struct tracks tracks;
	struct map lines;    /* By stack. */
	struct map counters; /* By process and device. */
	struct text scratch;
};

static struct text *scratch_of(struct perfetto *perfetto)
{
	perfetto->scratch.length = 0;
	return &perfetto->scratch;
}

static uint64_t process_track(struct perfetto *perfetto, struct export_place at)
{
	return tracks_task(&perfetto->tracks, (struct export_place){.process = at.process}, NULL);
}

static void end_slice(struct perfetto *perfetto, uint64_t track, struct export_place at)
{
	packets_close(&perfetto->packets);
	packets_end(&perfetto->packets, track, at.start_ns + at.duration_ns);
}

static void add_line(struct perfetto *perfetto, const struct stack *stack)
{
	char *line;

	if (!stack)
		return;
	line = map_get(&perfetto->lines, (uintptr_t)stack, 0);
	if (!line) {
		stack_lead_text(scratch_of(perfetto), stack);
		line = memory_string(perfetto->scratch.bytes, perfetto->scratch.length);
		map_put(&perfetto->lines, (uintptr_t)stack, 0, line);
	}
	packets_string(&perfetto->packets, "line", line);
}

static void put_process(struct exporter *self, const struct export_process *process)
{
	tracks_add_process(&((struct perfetto *)self)->tracks, process);
}

static void put_thread_name(struct exporter *self, struct export_place at, const char *name)
{
	tracks_task(&((struct perfetto *)self)->tracks, at, name);
}

static void add_outcome(struct perfetto *perfetto, const struct export_call *exported)
{
	const struct call *call = exported->call;
	const struct record *record = call->event->record;
	struct text *result = scratch_of(perfetto);

	if (call->state == CALL_RETURNED)
		name_result(result, exported->api, record->function, record->result);
	else
		text_add(result, call->state == CALL_UNFINISHED ? "unfinished" : "not recorded");
	text_add(result, record->flags & RECORD_INJECTED ? " (injected)" : "");
	packets_string(&perfetto->packets, "result", text_string(result));
}

static void add_log(struct perfetto *perfetto, const struct export_call *exported)
{
	const struct record *record = exported->call->event->record;
	struct text *log = scratch_of(perfetto);

	for (const char *line = NULL; (line = record_log_line(exported->api, record, line));) {
		text_add(log, log->length ? "\n" : "");
		escape_string(log, line);
	}
	if (log->length)
		packets_paragraph(&perfetto->packets, "log", log);
}

static void put_call(struct exporter *self, const struct export_call *exported)
{
	struct perfetto *perfetto = (struct perfetto *)self;
	struct packets *packets = &perfetto->packets;
	const struct call *call = exported->call;
	uint64_t track = tracks_task(&perfetto->tracks, exported->at, NULL);
	bool is_instant =
		call->state == CALL_RETURNED && call->event->record->flags & RECORD_UNTIMED;

	/* Its end was only noticed later, when the thread may have been in its next call. */
	if (call->state == CALL_VANISHED)
		track = tracks_lane(&perfetto->tracks, track, "Blocked queries", exported->at);
	packets_open(packets, is_instant ? PACKET_INSTANT : PACKET_BEGIN, track,
		     exported->at.start_ns);
	packets_name(packets,
		     call->state == CALL_VANISHED
			     ? "blocked"
			     : api_library_name(exported->api, call->function->library),
		     api_text(exported->api, call->function->name));
	add_outcome(perfetto, exported);
	if (call_failed(call))
		add_log(perfetto, exported);
	if (self->needs_arguments) {
		arguments_text(scratch_of(perfetto), exported->api, call->arguments, false);
		if (perfetto->scratch.length)
			packets_string(packets, "arguments", text_string(&perfetto->scratch));
	}
	add_line(perfetto, exported->stack);
	if (exported->is_launch) {
		packets_number(packets, "launch", exported->id);
		packets_flow(packets, exported->id, false);
	}
	/* Perfetto shows a slice without an end as one that did not end. */
	if (is_instant || call->state == CALL_UNFINISHED)
		packets_close(packets);
	else
		end_slice(perfetto, track, exported->at);
}

static void add_extent(struct perfetto *perfetto, const char *key, uint32_t x, uint32_t y,
		       uint32_t z)
{
	const uint32_t sizes[] = {x, y, z};
	struct text *text = scratch_of(perfetto);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		text_add(text, i ? "," : "");
		text_unsigned(text, sizes[i]);
	}
	packets_string(&perfetto->packets, key, text_string(text));
}

static void add_facts(struct perfetto *perfetto, const struct operation *operation)
{
	const struct record_work *work = operation->work;

	if (operation->kind == WORK_KERNEL) {
		add_extent(perfetto, "grid", work->grid[0], work->grid[1], work->grid[2]);
		add_extent(perfetto, "block", work->block[0], work->block[1], work->block[2]);
		packets_number(&perfetto->packets, "registers", work->registers);
		packets_number(&perfetto->packets, "shared_bytes", work->shared);
	} else {
		packets_number(&perfetto->packets, "bytes", work->subject);
	}
	if (work->graph)
		packets_number(&perfetto->packets, "graph", work->graph);
}

static void put_operation(struct exporter *self, const struct export_operation *exported)
{
	struct perfetto *perfetto = (struct perfetto *)self;
	struct packets *packets = &perfetto->packets;
	const struct operation *operation = exported->operation;
	struct text *name = scratch_of(perfetto);
	uint64_t track;

	label_device(name, operation->work->device);
	text_add(name, " stream ");
	text_unsigned(name, operation->work->stream);
	track = tracks_lane(&perfetto->tracks, process_track(perfetto, exported->at),
			    text_string(name), exported->at);
	packets_open(packets, PACKET_BEGIN, track, exported->at.start_ns);
	packets_name(packets, label_of_work(operation->kind), label_of_operation(name, operation));
	add_facts(perfetto, operation);
	add_line(perfetto, exported->stack);
	if (exported->call_id)
		packets_number(packets, "launch", exported->call_id);
	/*
	 * A flow is a chain. Through all of a graph's operations it would claim an order that its
	 * branches lack, so it stops at the first. Nor can it lead back in time.
	 */
	if (exported->call_id && operation->launch->operations == 1 &&
	    operation->start_ns > operation->launch->start_ns)
		packets_flow(packets, exported->call_id, true);
	end_slice(perfetto, track, exported->at);
}

static void put_span(struct exporter *self, struct export_place at, const struct span *span)
{
	struct perfetto *perfetto = (struct perfetto *)self;
	struct tracks *tracks = &perfetto->tracks;
	struct text *name = scratch_of(perfetto);
	bool is_started = span->form == RANGE_START, is_mark = span->form == RANGE_MARK;
	uint64_t parent = is_started ? process_track(perfetto, at) : tracks_task(tracks, at, NULL);
	uint64_t track;

	text_add(name, *span->domain ? "NVTX " : "NVTX");
	text_add(name, span->domain);
	/* One that is unfinished may have been cut off while those inside it went on. */
	track = is_started || span->unfinished ? tracks_lane(tracks, parent, text_string(name), at)
					       : tracks_child(tracks, parent, text_string(name));
	packets_open(&perfetto->packets, is_mark ? PACKET_INSTANT : PACKET_BEGIN, track,
		     at.start_ns);
	packets_name(&perfetto->packets, "nvtx", span->name);
	if (span->unfinished)
		packets_string(&perfetto->packets, "result", "unfinished");
	if (is_mark)
		packets_close(&perfetto->packets);
	else
		end_slice(perfetto, track, at);
}

static void put_memory(struct exporter *self, struct export_place at, int device,
		       const struct reading *reading)
{
	static const char *const names[SERIES] = {"total", "allocated", "tensors"};
	struct perfetto *perfetto = (struct perfetto *)self;
	struct counters *counters =
		map_get_or_add(&perfetto->counters, at.process->id, device, sizeof(*counters));

	for (int series = 0; series < SERIES; series++) {
		if (reading->of[series] == counters->shown.of[series])
			continue;
		if (!counters->tracks[series]) {
			struct text *name = scratch_of(perfetto);

			label_device(name, device);
			text_format(name, " memory: %s", names[series]);
			counters->tracks[series] =
				tracks_add(&perfetto->tracks, TRACK_OF_BYTES,
					   process_track(perfetto, at), text_string(name));
		}
		packets_counter(&perfetto->packets, counters->tracks[series], at.start_ns,
				reading->of[series]);
	}
	counters->shown = *reading;
}

static void put_gap(struct exporter *self, struct export_place at, enum gap_kind kind,
		    uint64_t count)
{
	struct perfetto *perfetto = (struct perfetto *)self;
	uint64_t track = tracks_lane(&perfetto->tracks, process_track(perfetto, at), "Gaps", at);

	packets_open(&perfetto->packets, PACKET_BEGIN, track, at.start_ns);
	packets_name(&perfetto->packets, "gap", gap_labels[kind].phrase);
	if (count)
		packets_number(&perfetto->packets, "count", count);
	end_slice(perfetto, track, at);
}

/* The timeline itself must say that it is not the whole story, since it gets passed around. */
static void put_process_end(struct exporter *self, const struct export_process *process)
{
	struct perfetto *perfetto = (struct perfetto *)self;
	const struct recording *recording = process->source->recording;
	const struct model *model = recording->model;
	struct export_place at = {process,
				  .start_ns = process->source->offset_ns + model->duration_ns};

	for (size_t i = 0; i < recording->problems.count + !!model->stop_reason; i++) {
		uint64_t track =
			tracks_child(&perfetto->tracks, process_track(perfetto, at), "Gaps");

		packets_open(&perfetto->packets, PACKET_INSTANT, track, at.start_ns);
		packets_name(&perfetto->packets, "gap", "the recording is incomplete");
		packets_string(&perfetto->packets, "reason",
			       i < recording->problems.count ? recording->problems.items[i]
							     : model->stop_reason);
		packets_close(&perfetto->packets);
	}
}

static void put_rank(struct exporter *self, const struct export_process *process)
{
	tracks_label_rank(&((struct perfetto *)self)->tracks, process);
}

static void put_finding(struct exporter *self, struct export_place at, struct finding *finding)
{
	struct perfetto *perfetto = (struct perfetto *)self;
	struct packets *packets = &perfetto->packets;
	uint64_t track = tracks_child(&perfetto->tracks, process_track(perfetto, at), "Findings");
	struct text *text = scratch_of(perfetto);

	packets_open(packets, PACKET_INSTANT, track, at.start_ns);
	text_format(text, "%s: %s", rule_name(finding->rule), finding->message.bytes);
	packets_name(packets, "finding", text_string(text));
	packets_string(packets, "severity", severity_name(finding->severity));
	add_line(perfetto, finding->actor.stack);
	findings_text(scratch_of(perfetto), "",
		      &(struct verdicts){.findings.list = {&finding, 1, 1}}, true, false);
	packets_paragraph(packets, "report", text);
	packets_close(packets);
}

static int failure(const struct exporter *self)
{
	return ((const struct perfetto *)self)->packets.outlet.failure;
}

static int finish(struct exporter *self, struct error *err)
{
	return outlet_finish(&((struct perfetto *)self)->packets.outlet, err);
}

static void destroy(struct exporter *self)
{
	struct perfetto *perfetto = (struct perfetto *)self;

	tracks_free(&perfetto->tracks);
	packets_free(&perfetto->packets);
	map_free(&perfetto->lines, free);
	map_free(&perfetto->counters, free);
	text_free(&perfetto->scratch);
	free(perfetto);
}

struct exporter *perfetto_create(const struct export_target *target)
{
	struct perfetto *perfetto = memory_zeroed(1, sizeof(*perfetto));

	perfetto->exporter = (struct exporter){
		.needs_arguments = target->arguments,
		.awaits = MARK_PLACES_PENDING | (target->arguments ? MARK_LAYOUTS_PENDING : 0),
		.process = put_process,
		.rank = put_rank,
		.thread_name = put_thread_name,
		.call = put_call,
		.operation = put_operation,
		.span = put_span,
		.memory = put_memory,
		.gap = put_gap,
		.process_end = put_process_end,
		.finding = put_finding,
		.failure = failure,
		.finish = finish,
		.destroy = destroy,
	};
	perfetto->packets.outlet.target = target;
	perfetto->tracks.packets = &perfetto->packets;
	return &perfetto->exporter;
}
