#include "model/history.h"

#include <stdlib.h>

#include "base/macros.h"
#include "base/memory.h"

static struct amount least_of(struct amount a, struct amount b)
{
	return (struct amount){LEAST(a.count, b.count), LEAST(a.bytes, b.bytes)};
}

static void join_pairs(struct history *history)
{
	struct window *windows = history->windows;

	history->window_count /= 2;
	history->doublings++;
	for (size_t i = 0; i < history->window_count; i++)
		windows[i] =
			(struct window){windows[2 * i].start,
					least_of(windows[2 * i].floor, windows[2 * i + 1].floor)};
}

void history_add(struct history *history, const struct moment *now, struct amount reading,
		 uint32_t limit)
{
	uint32_t count = history->window_count;

	if (history->beat.count & ((1ULL << history->doublings) - 1)) {
		history->windows[count - 1].floor =
			least_of(history->windows[count - 1].floor, reading);
	} else {
		if (count == limit)
			join_pairs(history);
		else if (!history->doublings && !(count & (count - 1)))
			history->windows = memory_check(reallocarray(
				history->windows, MOST(2 * count, 1), sizeof(struct window)));
		history->windows[history->window_count++] = (struct window){*now, reading};
	}
	history->latest = reading;
	beat_add(&history->beat, now);
}

void history_resume(struct history *history, uint32_t limit)
{
	uint64_t count = history->beat.count;
	uint32_t room = 1;

	for (; count > limit; history->doublings++)
		count = (count + 1) / 2;
	while (room < count)
		room *= 2;
	history->window_count = count;
	history->windows = memory_zeroed(room, sizeof(struct window));
}

static double between(uint64_t from, uint64_t to, double share)
{
	return (double)from + ((double)to - (double)from) * share;
}

struct height history_floor(const struct history *history, enum measure measure, double at,
			    double until)
{
	struct window later = {0}, here = {0};
	bool has_later = false;
	double share = 0;

	/* Backwards from the latest reading, as far as the window that `at` is in. */
	for (size_t i = history->window_count + 1; i--;) {
		struct window window =
			i == history->window_count
				? (struct window){history->beat.last, history->latest}
				: history->windows[i];

		if ((double)window.start.by[measure] > until)
			continue;
		here = window;
		if (has_later)
			here.floor = least_of(here.floor, later.floor);
		if ((double)here.start.by[measure] <= at)
			break;
		later = here;
		has_later = true;
	}
	if (has_later && later.start.by[measure] > here.start.by[measure])
		share = (at - (double)here.start.by[measure]) /
			(double)(later.start.by[measure] - here.start.by[measure]);
	return (struct height){between(here.floor.count, later.floor.count, share),
			       between(here.floor.bytes, later.floor.bytes, share),
			       between(here.start.by[BY_TIME], later.start.by[BY_TIME], share)};
}

struct amount history_highest(const struct history *history, enum measure measure, double at)
{
	struct amount highest = {0};

	for (const struct window *window = history->windows;
	     window < history->windows + history->window_count &&
	     (double)window->start.by[measure] < at;
	     window++)
		highest = (struct amount){MOST(highest.count, window->floor.count),
					  MOST(highest.bytes, window->floor.bytes)};
	return highest;
}

uint64_t history_longest_gap(const struct history *history, enum measure measure)
{
	uint64_t longest = 0, later = history->beat.last.by[measure];

	for (size_t i = history->window_count; i--; later = history->windows[i].start.by[measure])
		longest = MOST(longest, later - history->windows[i].start.by[measure]);
	return longest;
}

void history_free(struct history *history)
{
	free(history->windows);
}
