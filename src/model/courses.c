#include "model/courses.h"

#include <stdlib.h>

/* What a site held from one change to its account until its next level. */
struct level {
	uint64_t change, bytes;
};

/* Levels that no slice sees are dropped, so a site that seldom changes takes little room. */
struct site_course {
	LIST(struct level) levels;
	uint64_t most;
};

struct courses {
	struct map accounts, sites; /* By address. */
};

struct courses *courses_create(void)
{
	return memory_zeroed(1, sizeof(struct courses));
}

/* The order is that of an account's peak, and the earlier of two equals stays. */
static void keep_fuller(struct course_slice *slice, const struct course_slice *later)
{
	const uint64_t *old = slice->reading.of, *new = later->reading.of;
	uint64_t total = MOST(old[SERIES_TOTAL], new[SERIES_TOTAL]);

	if (new[SERIES_ALLOCATED] > old[SERIES_ALLOCATED] ||
	    (new[SERIES_ALLOCATED] == old[SERIES_ALLOCATED] &&
	     new[SERIES_TENSORS] > old[SERIES_TENSORS]))
		*slice = *later;
	slice->reading.of[SERIES_TOTAL] = total;
}

static void join_pairs(struct course *course)
{
	struct course_slice *slices = course->slices.items;

	for (size_t i = 0; i < course->slices.count; i++) {
		if (i % 2)
			keep_fuller(&slices[i / 2], &slices[i]);
		else
			slices[i / 2] = slices[i];
	}
	course->slices.count = (course->slices.count + 1) / 2;
	course->slice_ns *= 2;
}

/* Makes the slice that has its process's present the last one. */
static void catch_up(struct course *course)
{
	const struct timeline *timeline = &course->account->timeline;
	uint64_t since, now_ns = course->holdings->now.by[BY_TIME];

	if (!course->slice_ns) {
		course->start_ns = timeline->start_ns;
		course->slice_ns = MICROSECOND;
		/* It is not empty where counting began in the middle of a run. */
		if (now_ns > timeline->start_ns)
			course->latest.reading = timeline->slices[0];
	}
	since = now_ns - LEAST(now_ns, course->start_ns);
	while (since / course->slice_ns >= COURSE_SLICES)
		join_pairs(course);
	while (course->slices.count <= since / course->slice_ns) {
		/* No site is told apart in what a carry has of the time before it. */
		if (course->holdings->is_resumed && !course->latest.change)
			course->latest.reading =
				timeline_at(timeline, course->start_ns + course->slices.count *
										 course->slice_ns);
		*list_push(&course->slices) = course->latest;
	}
}

/* Whether a slice's moment is from one change up to another. */
static bool is_seen(const struct course *course, uint64_t from, uint64_t to)
{
	size_t low = 0, high = course->slices.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (course->slices.items[middle].change < from)
			low = middle + 1;
		else
			high = middle;
	}
	return low < course->slices.count && course->slices.items[low].change < to;
}

/* The last level stays, since slices may yet come to see it. */
static void drop_unseen(struct site_course *site, const struct course *course)
{
	struct level *levels = site->levels.items;
	size_t kept = 0;

	for (size_t i = 0; i < site->levels.count; i++)
		if (i + 1 == site->levels.count ||
		    is_seen(course, levels[i].change, levels[i + 1].change))
			levels[kept++] = levels[i];
	site->levels.count = kept;
	/* Else a list that stays nearly full would be walked at every change. */
	if (kept * 2 > site->levels.capacity)
		site->levels.items =
			memory_grow(levels, &site->levels.capacity, kept * 2, sizeof(*levels));
}

static void set_level(struct site_course *site, const struct course *course, uint64_t bytes)
{
	if (site->levels.count == site->levels.capacity)
		drop_unseen(site, course);
	*list_push(&site->levels) = (struct level){course->latest.change, bytes};
	site->most = MOST(site->most, bytes);
}

static void see_change(void *context, const struct holdings *holdings,
		       const struct account *account, const struct site *site)
{
	struct courses *courses = context;
	struct course *course =
		map_get_or_add(&courses->accounts, (uintptr_t)account, 0, sizeof(*course));

	course->holdings = holdings;
	course->account = account;
	if (!account->timeline.count)
		return;
	catch_up(course);
	course->latest = (struct course_slice){course->latest.change + 1, account->timeline.latest};
	keep_fuller(&course->slices.items[course->slices.count - 1], &course->latest);
	if (site && (site->live.bytes || site->released_bytes))
		set_level(map_get_or_add(&courses->sites, (uintptr_t)site, 0,
					 sizeof(struct site_course)),
			  course, site->live.bytes);
}

struct holdings_observer courses_observer(struct courses *courses)
{
	return (struct holdings_observer){see_change, courses};
}

void courses_finish(struct courses *courses)
{
	for (size_t i = 0; i < courses->accounts.capacity; i++) {
		struct course *course = courses->accounts.entries[i].value;

		if (course && course->account->timeline.count)
			catch_up(course);
	}
}

const struct course *courses_find(const struct courses *courses, const struct account *account)
{
	const struct course *course = map_get(&courses->accounts, (uintptr_t)account, 0);

	return course && course->slices.count ? course : NULL;
}

uint64_t courses_most(const struct courses *courses, const struct site *site)
{
	const struct site_course *found = map_get(&courses->sites, (uintptr_t)site, 0);

	return found ? found->most : 0;
}

void courses_add_site(const struct courses *courses, const struct site *site, uint64_t *bytes)
{
	const struct site_course *found = map_get(&courses->sites, (uintptr_t)site, 0);
	const struct course *course = courses_find(courses, site->account);
	uint64_t held = 0;

	for (size_t i = 0, next = 0; found && i < course->slices.count; i++) {
		while (next < found->levels.count &&
		       found->levels.items[next].change <= course->slices.items[i].change)
			held = found->levels.items[next++].bytes;
		bytes[i] += held;
	}
}

static void free_course(void *course)
{
	free(((struct course *)course)->slices.items);
	free(course);
}

static void free_site_course(void *site)
{
	free(((struct site_course *)site)->levels.items);
	free(site);
}

void courses_destroy(struct courses *courses)
{
	if (!courses)
		return;
	map_free(&courses->accounts, free_course);
	map_free(&courses->sites, free_site_course);
	free(courses);
}
