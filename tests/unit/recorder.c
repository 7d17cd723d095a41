/* What the recorder must get right over days, and in cgroups that this machine may not have. */
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/cgroup.h"
#include "recorder/outlet.h"
#include "tests/unit/unit.h"

#define HOUR (3600 * SECOND)
#define TICKS_PER_NS 2.9

struct clocks {
	struct timebase timebase;
	long double ticks, ns;
	uint64_t seed, last_ns;
};

/* Returns the largest distance from CLOCK_MONOTONIC, which runs fast by those millionths. */
static int64_t pass(struct clocks *clocks, int64_t span_ns, int64_t step_ns, double millionths)
{
	int64_t worst = 0;

	for (int64_t passed = 0; passed < span_ns; passed += step_ns) {
		uint64_t now_ns;

		clocks->ticks += TICKS_PER_NS * (double)step_ns;
		clocks->ns += (1 + millionths / 1e6) * (double)step_ns;
		now_ns = timebase_convert(&clocks->timebase, (uint64_t)clocks->ticks);
		timebase_adjust(&clocks->timebase,
				(struct timebase_reading){(uint64_t)clocks->ticks +
								  random_below(&clocks->seed, 100),
							  (int64_t)clocks->ns});
		if (now_ns < clocks->last_ns)
			fail();
		clocks->last_ns = now_ns;
		worst = MOST(worst, llabs((int64_t)now_ns - clocks->timebase.lead_ns -
					  (int64_t)clocks->ns));
	}
	return worst;
}

static struct clocks started(void)
{
	struct clocks clocks = {.timebase.use_ticks = true};

	pass(&clocks, 200 * MICROSECOND, 200 * MICROSECOND, 0);
	return clocks;
}

TEST(a_week_of_a_time_servers_changes_adds_up_to_nothing)
{
	struct clocks clocks = started();

	for (int day = 0; day < 7; day++)
		assert_in_range(pass(&clocks, 24 * HOUR, 100 * MILLISECOND, day < 2 ? 20 : -20), 0,
				100 * MICROSECOND);
}

TEST(the_rate_outlasts_a_stop_and_a_suspend)
{
	struct clocks clocks = started();

	pass(&clocks, HOUR, 100 * MILLISECOND, 0);
	assert_in_range(pass(&clocks, HOUR, HOUR, 0), 0, MILLISECOND);
	clocks.ticks += TICKS_PER_NS * HOUR;
	assert_in_range(pass(&clocks, HOUR, 100 * MILLISECOND, 0), 0, MILLISECOND);
	assert_in_range(clocks.timebase.lead_ns, HOUR - MILLISECOND, HOUR + MILLISECOND);
}

/* Makes its folders too. */
static void put(const char *path, const char *text)
{
	char folder[200];
	FILE *file;

	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		snprintf(folder, sizeof(folder), "%.*s", (int)(slash - path), path);
		mkdir(folder, 0700);
	}
	file = fopen(path, "w");
	assert_true(file && fputs(text, file) >= 0 && !fclose(file));
}

static void check_room(const char *membership, const char *mounts, uint64_t limit,
		       uint64_t available)
{
	struct cgroup_room room;

	put("membership", membership);
	put("mounts", mounts);
	room = cgroup_room_of("membership", "mounts");
	assert_int_equal(room.limit, limit);
	assert_int_equal(room.available, available);
}

#define TWO(root, point)                                                                           \
	"1 0 8:1 / / rw - ext4 none rw\n3 1 0:2 " root " " point " rw shared:4 - cgroup2 none rw\n"

TEST(version_2_goes_by_the_group_with_the_least_left)
{
	put("v 2/job/memory.max", "1000\n");
	put("v 2/job/memory.current", "900\n");
	put("v 2/job/memory.stat",
	    "anon 500\nfile 390\nshmem 90\ninactive_file 200\nactive_file 100\nslab_reclaimable 10\n");
	put("v 2/job/step/memory.max", "max\n");
	put("v 2/job/step/memory.current", "800\n");
	put("v 2/job/step/a:b/memory.max", "600\n");
	put("v 2/job/step/a:b/memory.current", "100\n");
	check_room("0::/job/step/a:b\n", TWO("/", "v\\0402"), 1000, 410);
	put("v 2/job/step/a:b/memory.current", "700\n");
	check_room("0::/job/step/a:b\n", TWO("/", "v\\0402"), 600, 0);
	check_room("0::/\n", TWO("/", "v\\0402"), 0, 0);
	/* In a container: with a cgroup namespace, and with only its own group mounted. */
	check_room("0::/\n", TWO("/", "v\\0402/job"), 1000, 410);
	check_room("0::/pods/x/step\n", TWO("/pods/x", "v\\0402/job"), 1000, 410);
	check_room("0::/pods/xy\n", TWO("/pods/x", "v\\0402/job"), 0, 0);
	check_room("0::/../job\n", TWO("/", "v\\0402/job"), 0, 0);
	check_room("", "", 0, 0);
	check_room("0\n:\n0::\n0::x", " - \n - cgroup2\n" TWO("/", "none"), 0, 0);
}

#define ONE(root, point)                                                                           \
	TWO("/", "v2")                                                                             \
	"4 1 0:3 / cpu rw - cgroup none rw,cpu\n5 1 0:4 " root " " point                           \
	" rw - cgroup none rw,blkio,memory\n"

TEST(version_1_has_memory_where_both_are_mounted)
{
	put("v1/memory.limit_in_bytes", "9223372036854771712\n");
	put("v1/memory.usage_in_bytes", "5000\n");
	put("v1/job/memory.limit_in_bytes", "1000\n");
	put("v1/job/memory.usage_in_bytes", "900\n");
	put("v1/job/memory.stat",
	    "inactive_file 1\ntotal_inactive_file 200\ntotal_active_file 100\n");
	put("v1/job/task/memory.limit_in_bytes", "9223372036854771712\n");
	put("v1/job/task/memory.usage_in_bytes", "300\n");
	put("v1/job/task/memory.stat", "hierarchical_memory_limit 1000\n");
	check_room("5:cpu:/\n4:blkio,memory:/job/task\n0::/\n", ONE("/", "v1"), 1000, 400);
	check_room("4:blkio,memory:/job/task\n", ONE("/job/task", "v1/job/task"), 1000, 700);
	check_room("4:blkio,memory:/\n", ONE("/", "v1"), 0, 0);
}

static void discard(void *context, const struct event *events, size_t count)
{
	(void)context;
	(void)events;
	(void)count;
}

static const struct record *object(uint64_t key)
{
	static union record_buffer buffer = {.record.kind = RECORD_OBJECT};
	struct {
		uint64_t key;
		uint8_t build_id[32];
		char path[8];
	} payload = {key, {0}, "object"};

	record_set_text(&buffer, &payload, sizeof(payload));
	return &buffer.record;
}

static int open_descriptors(void)
{
	DIR *all = opendir("/proc/self/fd");
	int count = 0;

	while (all && readdir(all))
		count++;
	assert_true(all && !closedir(all));
	return count;
}

TEST(libraries_without_end_do_not_use_up_the_descriptors)
{
	struct namer *namer = namer_create();
	int before = open_descriptors();

	put("object", "");
	for (uint64_t key = 1; key <= 70000; key++) {
		namer_see(namer, object(key));
		while (key % 500 == 0 &&
		       namer_send(namer, (struct event_sink){discard, NULL}, 0, SECOND))
			;
	}
	assert_int_equal(open_descriptors() - before, 256);
	namer_destroy(namer);
	assert_int_equal(open_descriptors(), before);
}

RUN_TESTS(cmocka_unit_test(a_week_of_a_time_servers_changes_adds_up_to_nothing),
	  cmocka_unit_test(the_rate_outlasts_a_stop_and_a_suspend),
	  cmocka_unit_test(version_2_goes_by_the_group_with_the_least_left),
	  cmocka_unit_test(version_1_has_memory_where_both_are_mounted),
	  cmocka_unit_test(libraries_without_end_do_not_use_up_the_descriptors))
