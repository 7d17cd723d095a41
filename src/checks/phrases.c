/* What the rules say alike. */
#include "checks/rules.h"

void describe_amount(struct text *out, enum kind kind, struct amount amount)
{
	text_count(out, amount.count, api_kinds[kind].one, api_kinds[kind].many);
	if (amount.bytes) {
		text_add(out, " (");
		text_rough_size(out, (double)amount.bytes);
		text_char(out, ')');
	}
}

void describe_count(struct finding *finding, enum counting counting)
{
	struct text *out = &finding->message;
	uint64_t count = finding->amount.count;

	finding->count_phrase.counting = counting;
	finding->count_phrase.from = out->length;
	if (counting == COUNTING_CHILDREN && count == 1) {
		text_add(out, "a child");
	} else if (counting == COUNTING_CHILDREN) {
		text_count(out, count, "child", "children");
	} else if (counting == COUNTING_TIMES && count > 1) {
		text_add(out, "; ");
		text_count(out, count, "time", "times");
	}
	finding->count_phrase.to = out->length;
}

void describe_repeats(struct finding *finding)
{
	describe_count(finding, COUNTING_TIMES);
}

void describe_library_leak(struct finding *finding)
{
	text_format(&finding->advice,
		    "%s acquires this itself, and it outlasts the %s; create one, and use it again",
		    finding->made_with->actor.call, api_kinds[finding->made_with->kind].one);
}

static void describe_time(struct text *out, double seconds)
{
	static const struct {
		double seconds;
		const char *name;
	} units[] = {
		{86400, " days"}, {3600, " hours"}, {60, " minutes"}, {1, " s"}, {1e-3, " ms"}};
	size_t unit = 0;

	while (unit + 1 < ARRAY_SIZE(units) && seconds < 2 * units[unit].seconds)
		unit++;
	text_rough(out, seconds / units[unit].seconds);
	text_add(out, units[unit].name);
}

static void describe_room(struct text *out, const struct rate *rate, int device)
{
	if (!rate->has_room)
		return;
	if (rate->cgroup_limit) {
		text_add(out, ", so it would reach its cgroup's limit of ");
		text_rough_size(out, (double)rate->cgroup_limit);
		text_add(out, " in ");
		describe_time(out, (double)rate->room / rate->per_second);
		return;
	}
	if (device == DEVICE_HOST)
		text_add(out, ", so the host");
	else
		text_format(out, ", so device %d", device);
	text_add(out, " would run out of memory in ");
	describe_time(out, (double)rate->room / rate->per_second);
}

void describe_rate(struct finding *finding)
{
	void (*quantity)(struct text *, double) =
		finding->amount.bytes ? text_rough_size : text_rough;
	const struct rate *rate = &finding->rate;
	struct text *out = &finding->message;

	if (rate->per_second <= 0)
		return;
	if (rate->iterations) {
		text_add(out, ": ");
		quantity(out, rate->per_iteration);
		text_add(out, " per iteration");
	}
	/* Growth is its rate, but for a leak one that lasted a moment would only distract. */
	if (finding->rule == RULE_LEAK && rate->measured_ns < 10 * MILLISECOND)
		return;
	text_add(out, rate->iterations ? ", " : ": ");
	quantity(out, rate->per_second);
	text_add(out, " per second");
	describe_room(out, rate, finding->device);
	if (finding->resident.per_second > 0) {
		text_add(out, "; resident memory rises with it, by ");
		text_rough_size(out, finding->resident.per_second);
		text_add(out, " per second");
		describe_room(out, &finding->resident, DEVICE_HOST);
	}
}
