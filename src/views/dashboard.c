#include "views/dashboard.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/order.h"
#include "checks/leftovers.h"
#include "views/call_table.h"
#include "views/findings.h"
#include "views/names.h"
#include "views/stack.h"

#define SCHEMA 1
#define TITLE_LENGTH 60
#define WIDTH 12
#define USUAL_LINES 50
/* The four lists' headings, the blank lines before them, and the first and last lines. */
#define FIXED_LINES 10

struct call_rate {
	const char *name;
	uint64_t calls;
	double per_second;
};

/* Rates are since the last frame; in the first and the last, over the whole run. */
struct scene {
	const struct frame_request *request;
	struct dashboard *last;
	uint64_t duration_ns;
	LIST(const struct process *) processes; /* Those that run; or at the end, all. */
	struct leftovers sites;
	LIST(struct call_rate) rates;
	struct verdicts verdicts;
	uint64_t dropped;
};

static int fastest_first(const void *left, const void *right)
{
	const struct call_rate *a = left, *b = right;

	return a->per_second != b->per_second ? ORDER(b->per_second, a->per_second)
					      : strcmp(a->name, b->name);
}

static void gather_rates(struct scene *scene, const struct call_table *table)
{
	bool is_average = !scene->last->frames || scene->request->is_last;
	uint64_t span_ns = is_average ? scene->duration_ns : scene->request->elapsed_ns;

	for (size_t i = 0; i < table->rows.count; i++) {
		const struct call_row *row = &table->rows.items[i];
		uint64_t *before = map_get_or_add(&scene->last->calls, hash_string(0, row->name), 0,
						  sizeof(*before));
		uint64_t calls =
			row->tally.calls - (is_average ? 0 : LEAST(*before, row->tally.calls));

		*before = row->tally.calls;
		if (calls)
			*list_push(&scene->rates) = (struct call_rate){
				row->name, row->tally.calls,
				(double)calls * SECOND / (double)MOST(span_ns, 1)};
	}
	if (scene->rates.count)
		qsort(scene->rates.items, scene->rates.count, sizeof(struct call_rate),
		      fastest_first);
}

/* From the first start to the last end. */
static uint64_t span_of(const struct recording *recordings, size_t count)
{
	uint64_t first = UINT64_MAX, span = 0;

	for (size_t i = 0; i < count; i++)
		if (recordings[i].started_ns > 0)
			first = LEAST(first, (uint64_t)recordings[i].started_ns);
	for (size_t i = 0; i < count; i++)
		span = MOST(span,
			    recordings[i].model->duration_ns +
				    (recordings[i].started_ns > 0 ? recordings[i].started_ns - first
								  : 0));
	return span;
}

static void gather(struct scene *scene)
{
	const struct frame_request *request = scene->request;
	struct call_table table = {0};

	for (size_t i = 0; i < request->count; i++) {
		const struct model *model = request->recordings[i].model;

		scene->dropped += model->dropped + model->unwritten;
		call_table_add(&table, model->api, model->tallies);
		checks_run(&scene->verdicts, model, request->recordings[i].has_holes,
			   &(struct check_options){0});
		for (size_t j = 0; j < model->processes.count; j++) {
			const struct process *process = model->processes.items[j];

			if (process->ended && !request->is_last)
				continue;
			*list_push(&scene->processes) = process;
			leftovers_add_all(&scene->sites, process);
		}
	}
	scene->duration_ns = span_of(request->recordings, request->count);
	checks_finish(&scene->verdicts);
	leftovers_sort(&scene->sites);
	gather_rates(scene, &table);
	call_table_free(&table);
}

/* In bytes, or for handles in their count. */
static double change_per_second(const struct scene *scene, const struct leftover *site)
{
	const struct amount *found = map_get(&scene->last->held, site->key, 0);
	struct amount before = found ? *found : (struct amount){0};
	double change = site->held.bytes ? (double)site->held.bytes - (double)before.bytes
					 : (double)site->held.count - (double)before.count;

	if (!scene->last->frames || scene->request->is_last)
		return 0;
	return change * SECOND / (double)MOST(scene->request->elapsed_ns, 1);
}

/* What it has allocated on all devices, and what is resident on the host. */
static void memory_of(const struct process *process, uint64_t *on_devices, uint64_t *resident)
{
	*on_devices = *resident = 0;
	for (size_t i = 0; i < process->holdings->accounts.count; i++) {
		const struct account *account = process->holdings->accounts.items[i];
		struct balance balance = process->ended ? account_at_end(account) : account->now;
		struct breakdown parts = balance_break_down(&balance);

		if (account->device == DEVICE_HOST)
			*resident = account->sample.used;
		else
			*on_devices += parts.tensors + parts.slack + parts.other;
	}
}

static void cell(struct text *out, const char *sign, void (*write)(struct text *, double),
		 double value)
{
	struct text text = {0};

	text_add(&text, sign);
	if (write)
		write(&text, value);
	text_format(out, "%*s", WIDTH, text_string(&text));
	text_free(&text);
}

static void process_row(struct text *out, const struct scene *scene, size_t index)
{
	const struct process *process = scene->processes.items[index];
	uint64_t on_devices, resident;

	memory_of(process, &on_devices, &resident);
	cell(out, "", text_rough_size, (double)on_devices);
	cell(out, "", text_rough_size, (double)resident);
	text_format(out, "%*d  ", WIDTH, process->pid);
	name_title(out, process, TITLE_LENGTH);
	text_char(out, '\n');
}

static void site_row(struct text *out, const struct scene *scene, size_t index)
{
	const struct leftover *site = &scene->sites.list.items[index];
	double change = change_per_second(scene, site);

	cell(out, site->held.bytes ? "" : "-", site->held.bytes ? text_rough_size : NULL,
	     (double)site->held.bytes);
	cell(out, "", text_rough, (double)site->held.count);
	if (change == 0)
		cell(out, "", NULL, 0);
	else
		cell(out, change > 0 ? "+" : "-", site->held.bytes ? text_rough_size : text_rough,
		     fabs(change));
	text_format(out, "  %-15s ", api_kinds[site_reported_kind(site->site)].name);
	stack_lead_text(out, site->site->actor.stack);
	text_char(out, '\n');
}

static void rate_row(struct text *out, const struct scene *scene, size_t index)
{
	const struct call_rate *rate = &scene->rates.items[index];

	cell(out, "", text_rough, rate->per_second);
	cell(out, "", text_rough, (double)rate->calls);
	text_format(out, "  %s\n", rate->name);
}

static void finding_row(struct text *out, const struct scene *scene, size_t index)
{
	const struct finding *finding = scene->verdicts.findings.list.items[index];

	finding_headline(out, finding, scene->request->colour);
	if (!finding->actor.stack)
		return;
	text_add(out, "    at ");
	stack_lead_text(out, finding->actor.stack);
	text_char(out, '\n');
}

static void list(struct text *out, const struct scene *scene, const char *heading, size_t count,
		 size_t room, void (*row)(struct text *, const struct scene *, size_t))
{
	size_t shown = scene->request->all || count <= room ? count : MOST(room, 2) - 1;

	if (count)
		text_format(out, "\n%s\n", heading);
	for (size_t i = 0; i < shown; i++)
		row(out, scene, i);
	if (shown < count)
		text_format(out, "  and %zu more\n", count - shown);
}

static void scene_text(struct text *out, const struct scene *scene)
{
	const struct frame_request *request = scene->request;
	const struct findings *findings = &scene->verdicts.findings;
	size_t lines = request->lines ? request->lines : USUAL_LINES, serious = 0;
	size_t room = (lines - LEAST(lines, FIXED_LINES)) / 6;

	while (serious < findings->list.count &&
	       findings->list.items[serious]->severity != SEVERITY_NOTE)
		serious++;
	if (request->count == 1)
		escape_string(out, request->recordings->path);
	else
		text_count(out, request->count, "recording", "recordings");
	text_add(out, request->is_last ? ": ended after " : ": at ");
	text_duration(out, scene->duration_ns);
	if (scene->dropped)
		text_format(out, "; %lu calls were dropped", scene->dropped);
	text_char(out, '\n');
	list(out, scene, "  on devices    resident         pid  process", scene->processes.count,
	     room, process_row);
	list(out, scene,
	     request->is_last ? "  at the end       count              kind            site"
			      : "        live       count  per second  kind            site",
	     scene->sites.list.count, 2 * room, site_row);
	list(out, scene, "  per second       calls  function", scene->rates.count, room, rate_row);
	list(out, scene, request->is_last ? "Findings" : "Findings so far", serious, room,
	     finding_row);
	if (!serious)
		text_add(out, request->is_last ? "\nNo findings.\n" : "\nNo findings so far.\n");
}

static void site_json(struct text *out, const struct scene *scene, const struct leftover *site)
{
	json_open(out, NULL, '{');
	json_string(out, "kind", api_kinds[site_reported_kind(site->site)].name);
	json_string(out, "call", site->site->actor.call);
	json_number(out, "count", site->held.count);
	json_number(out, "bytes", site->held.bytes);
	json_real(out, site->held.bytes ? "bytes_per_second" : "count_per_second",
		  change_per_second(scene, site));
	stack_json_led(out, "stack", NULL, site->site->actor.stack);
	text_char(out, '}');
}

static void scene_json(struct text *out, const struct scene *scene)
{
	text_char(out, '{');
	json_number(out, "schema", SCHEMA);
	json_number(out, "time_ns", scene->duration_ns);
	json_bool(out, "ended", scene->request->is_last);
	json_number(out, "dropped", scene->dropped);
	json_open(out, "processes", '[');
	for (size_t i = 0; i < scene->processes.count; i++) {
		uint64_t on_devices, resident;

		memory_of(scene->processes.items[i], &on_devices, &resident);
		json_open(out, NULL, '{');
		json_number(out, "pid", scene->processes.items[i]->pid);
		name_title_json(out, scene->processes.items[i]);
		json_number(out, "device_bytes", on_devices);
		json_number(out, "resident_bytes", resident);
		text_char(out, '}');
	}
	text_char(out, ']');
	json_open(out, "sites", '[');
	for (size_t i = 0; i < scene->sites.list.count; i++)
		site_json(out, scene, &scene->sites.list.items[i]);
	text_char(out, ']');
	json_open(out, "calls_per_second", '{');
	for (size_t i = 0; i < scene->rates.count; i++)
		json_real(out, scene->rates.items[i].name, scene->rates.items[i].per_second);
	text_char(out, '}');
	findings_json(out, &scene->verdicts, scene->request->all);
	text_add(out, "}\n");
}

void dashboard_frame(struct dashboard *dashboard, struct text *out,
		     const struct frame_request *request)
{
	struct scene scene = {.request = request, .last = dashboard};

	gather(&scene);
	(request->json ? scene_json : scene_text)(out, &scene);
	map_free(&dashboard->held, free);
	for (size_t i = 0; i < scene.sites.list.count; i++)
		map_put(&dashboard->held, scene.sites.list.items[i].key, 0,
			memory_copy(&scene.sites.list.items[i].held, sizeof(struct amount)));
	dashboard->frames++;
	findings_free(&scene.verdicts.findings);
	leftovers_free(&scene.sites);
	free(scene.processes.items);
	free(scene.rates.items);
}

void dashboard_free(struct dashboard *dashboard)
{
	map_free(&dashboard->held, free);
	map_free(&dashboard->calls, free);
}
