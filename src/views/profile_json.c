#include "base/json.h"
#include "checks/bottleneck.h"
#include "views/profile.h"
#include "views/ranks.h"
#include "views/stack.h"

#define SCHEMA 1

static void put_verdict(struct text *out, const struct usage *usage)
{
	struct bottleneck found = bottleneck_of(usage);
	struct text message = {0};

	text_format(&message, "%s: ", bound_phrase(found.bound));
	bottleneck_explain(&message, &found);
	json_open(out, "verdict", '{');
	json_string(out, "bound", bound_name(found.bound));
	json_string(out, "message", text_string(&message));
	json_string(out, "fix", bottleneck_fix(&found));
	json_number(out, "start_ns", found.start_ns);
	json_number(out, "end_ns", found.end_ns);
	json_open(out, "ns", '{');
	for (enum bound bound = 0; bound < BOUNDS; bound++)
		json_number(out, bound_name(bound), found.ns[bound]);
	text_add(out, "}}");
	text_free(&message);
}

static void put_owner(struct text *out, const struct process_time *owner,
		      const struct recording *recordings)
{
	json_string(out, "path", recordings[owner->recording].path);
	json_number(out, "pid", owner->process->pid);
	rank_json(out, owner->process);
}

static void put_processes(struct text *out, const struct profile *profile,
			  const struct recording *recordings)
{
	json_open(out, "processes", '[');
	for (size_t i = 0; i < profile->processes.count; i++) {
		const struct process_time *process = profile->processes.items[i];

		if (process->left_out)
			continue;
		json_open(out, NULL, '{');
		put_owner(out, process, recordings);
		json_bool(out, "gpu_times", process->timed);
		json_bool(out, "cut_short", process->timed && !process->flushed);
		json_number(out, "dropped", process->dropped);
		json_number(out, "untimed", process->untimed);
		json_open(out, "gaps", '[');
		if (process->has_gap) {
			json_open(out, NULL, '{');
			json_number(out, "start_ns", process->gap_start_ns);
			json_number(out, "end_ns", process->gap_end_ns);
			text_char(out, '}');
		}
		text_add(out, "]}");
	}
	text_char(out, ']');
}

static void put_devices(struct text *out, const struct profile *profile,
			const struct recording *recordings)
{
	json_open(out, "devices", '[');
	for (size_t i = 0; i < profile->devices.count; i++) {
		const struct device_time *device = profile->devices.items[i];
		struct usage_slice sum = usage_sum(&device->usage, 0, device->usage.count);

		json_open(out, NULL, '{');
		put_owner(out, device->owner, recordings);
		json_device(out, device->device);
		json_number(out, "start_ns", device->usage.start_ns);
		json_number(out, "end_ns", device->usage.end_ns);
		json_number(out, "busy_ns", usage_busy_ns(&sum));
		json_number(out, "idle_ns", usage_idle_ns(&sum));
		put_verdict(out, &device->usage);
		text_char(out, '}');
	}
	text_char(out, ']');
}

void kernel_time_json(struct text *out, const struct kernel_time *kernel)
{
	json_number(out, "in_graphs", kernel->replayed);
	json_number(out, "total_ns", kernel->spread.total);
	json_number(out, "min_ns", kernel->spread.least);
	json_number(out, "median_ns", spread_quantile(&kernel->spread, 0.5));
	json_number(out, "p99_ns", spread_quantile(&kernel->spread, 0.99));
	json_number(out, "max_ns", kernel->spread.most);
}

static void put_kernels(struct text *out, const struct profile *profile)
{
	json_open(out, "kernels", '[');
	for (size_t i = 0; i < profile->kernels.count; i++) {
		const struct kernel_time *kernel = profile->kernels.items[i];

		json_open(out, NULL, '{');
		json_string(out, "name", kernel->name);
		json_string(out, "symbol", kernel->symbol);
		json_number(out, "count", kernel->spread.count);
		kernel_time_json(out, kernel);
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void put_copies(struct text *out, const struct profile *profile)
{
	json_open(out, "copies", '[');
	for (size_t i = 0; i < profile->copies.count; i++) {
		const struct copy_time *copy = profile->copies.items[i];

		json_open(out, NULL, '{');
		json_string(out, "kind", copy->kind == WORK_COPY ? "copy" : "memset");
		json_string(out, "from", copy->from);
		json_string(out, "to", copy->to);
		json_number(out, "count", copy->count);
		json_number(out, "bytes", copy->bytes);
		json_number(out, "total_ns", copy->ns);
		json_real(out, "bytes_per_second",
			  (double)copy->bytes * SECOND / (double)MOST(copy->ns, 1));
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void put_groups(struct text *out, const struct groups *groups)
{
	json_open(out, "ranges", '[');
	for (size_t i = 0; i < groups->list.count; i++) {
		const struct group *group = groups->list.items[i];

		json_open(out, NULL, '{');
		json_string(out, "domain", group->domain);
		json_string(out, "name", group->name);
		json_bool(out, "mark", group->is_mark);
		json_number(out, "count", group->count);
		json_number(out, "host_ns", group->host_ns);
		json_number(out, "operations", group->operations);
		json_number(out, "gpu_ns", group->gpu_ns);
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void put_host(struct text *out, const struct profile *profile)
{
	json_open(out, "calls", '[');
	for (size_t i = 0; i < profile->calls.count; i++) {
		json_open(out, NULL, '{');
		json_string(out, "name", profile->calls.items[i]->name);
		json_number(out, "count", profile->calls.items[i]->count);
		json_number(out, "total_ns", profile->calls.items[i]->ns);
		text_char(out, '}');
	}
	text_char(out, ']');
	json_open(out, "lines", '[');
	for (size_t i = 0; i < profile->lines.count; i++) {
		const struct line_time *line = profile->lines.items[i];

		json_open(out, NULL, '{');
		json_string(out, "call", line->call);
		json_number(out, "calls", line->calls);
		json_number(out, "host_ns", line->host_ns);
		json_number(out, "operations", line->operations);
		json_number(out, "gpu_ns", line->gpu_ns);
		json_string(out, "wait_call", line->wait_call);
		json_number(out, "waits", line->waits);
		json_number(out, "wait_ns", line->wait_ns);
		stack_json_led(out, "stack", NULL, line->stack);
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void put_cost(struct text *out, const struct profile *profile)
{
	struct own_cost cost = own_cost_of(profile);

	json_open(out, "own_cost", '{');
	json_number(out, "least_ns", cost.least_ns);
	json_number(out, "most_ns", cost.most_ns);
	json_number(out, "span_ns", cost.span_ns);
	json_number(out, "starting_ns", cost.starting_ns);
	text_char(out, '}');
}

void profile_json_members(struct text *out, const struct profile *profile,
			  const struct recording *recordings)
{
	json_number(out, "from_ns", profile->window.from_ns);
	if (profile->window.until_ns == UINT64_MAX)
		json_string(out, "until_ns", NULL);
	else
		json_number(out, "until_ns", profile->window.until_ns);
	json_number(out, "kernel_count", profile->kernel_count);
	json_number(out, "kernel_ns", profile->kernel_ns);
	json_number(out, "operations", profile->operations);
	json_number(out, "unlinked", profile->unlinked);
	put_processes(out, profile, recordings);
	put_devices(out, profile, recordings);
	put_kernels(out, profile);
	put_copies(out, profile);
	put_groups(out, &profile->groups);
	put_host(out, profile);
	put_cost(out, profile);
}

void profile_json(struct text *out, const struct profile *profile,
		  const struct recording *recordings)
{
	struct roll roll = roll_call(recordings, profile->recordings);

	roll_compare_gpu_times(&roll, profile);
	text_char(out, '{');
	json_number(out, "schema", SCHEMA);
	profile_json_members(out, profile, recordings);
	roll_json(out, &roll, recordings);
	roll_free(&roll);
	text_add(out, "}\n");
}
