/* The profile: each device over time, and the tables that are not about kernels. */
#include "checks/bottleneck.h"
#include "views/page/parts.h"
#include "views/profile.h"

#define MOST_DEVICES 64
#define MOST_COLUMNS 256
#define MOST_RANGES 200

static void put_usage(struct page *page, const void *devices, size_t index)
{
	static const char *const keys[SPENTS] = {
		[SPENT_WORKING] = "working",	 [SPENT_COPYING_PAGEABLE] = "copying_pageable",
		[SPENT_QUEUED] = "queued",	 [SPENT_STAGING] = "staging",
		[SPENT_LAUNCHING] = "launching", [SPENT_SYNCING] = "syncing",
		[SPENT_ELSEWHERE] = "elsewhere",
	};
	const struct device_time *device = ((struct device_time *const *)devices)[index];
	const struct usage *usage = &device->usage;
	size_t joined = usage->count / (MOST_COLUMNS + 1) + 1;
	struct text *out = page->out;

	page_owner(page, device->owner->recording, device->owner->process, device->device);
	json_number(out, "start_ns", usage->start_ns);
	json_number(out, "slice_ns", usage->slice_ns * joined);
	json_number(out, "slices", (usage->count + joined - 1) / joined);
	for (enum spent spent = 0; spent < SPENTS; spent++) {
		json_open(out, keys[spent], '[');
		for (size_t at = 0; at < usage->count; at += joined)
			json_number(
				out, NULL,
				usage_sum(usage, at, LEAST(at + joined, usage->count)).ns[spent]);
		text_char(out, ']');
	}
}

static void put_line(struct page *page, const void *lines, size_t index)
{
	const struct line_time *line = ((struct line_time *const *)lines)[index];
	const struct figure figures[] = {
		{"calls", line->calls},	  {"host_ns", line->host_ns},
		{"gpu_ns", line->gpu_ns}, {"operations", line->operations},
		{"waits", line->waits},	  {"wait_ns", line->wait_ns},
	};

	page_name(page, "call", line->call);
	page_stack(page, "stack", line->stack);
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		json_number(page->out, figures[i].name, figures[i].value);
}

/* As `culens profile --json` has it, but for the lists that no count alone would bound. */
static void put_summary(struct page *page, size_t devices)
{
	const struct profile *profile = page->input->profile;
	struct profile brief = *profile;

	brief.processes.count = brief.kernels.count = brief.lines.count = brief.calls.count = 0;
	brief.devices.count = devices;
	brief.groups.list.count = LEAST(profile->groups.list.count, MOST_RANGES);
	json_open(page->out, "profile", '{');
	profile_json_members(page->out, &brief, page->input->recordings);
	json_number(page->out, "ranges_left_out",
		    profile->groups.list.count - brief.groups.list.count);
	text_char(page->out, '}');
}

void page_times(struct page *page)
{
	const struct profile *profile = page->input->profile;
	struct own_cost cost = own_cost_of(profile);

	put_summary(page, page_list(page, (struct page_list){"usage", MOST_DEVICES, MIB, put_usage},
				    profile->devices.items, profile->devices.count));
	page_list(page, (struct page_list){"lines", 1000, MIB, put_line}, profile->lines.items,
		  profile->lines.count);
	json_bool(page->out, "wanted_gpu_times", profile->wanted_gpu_times);
	json_number(page->out, "least_cost_ns", cost.least_ns);
	json_number(page->out, "most_cost_ns", cost.most_ns);
	json_number(page->out, "starting_ns", cost.starting_ns);
	profile_notices(&page->words, "", profile);
	page_words(page, "profile_notices");
}
