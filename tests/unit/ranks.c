#include "views/ranks.h"

#include "checks/checks.h"
#include "tests/unit/unit.h"
#include "views/memory.h"

#define COMMUNICATOR 0x1000

static uint32_t row_of(const char *name)
{
	uint32_t row = 0;

	while (strcmp(api_function_name(&api_builtin, row), name) != 0)
		row++;
	return row;
}

struct argument {
	const char *name;
	uint64_t value;
};

/* The first parameter of an ncclCommInitRank is given COMMUNICATOR. */
static void call(struct model *model, uint64_t ns, const char *name,
		 const struct argument *arguments)
{
	static union record_buffer buffer;
	const struct api_function *function = &api_builtin.functions[row_of(name)];
	uint32_t words = api_function_words(function);

	memset(&buffer, 0, 512);
	buffer.record =
		(struct record){RECORD_CALL, .function = row_of(name), .words = words, .tid = 1};
	for (; arguments->name; arguments++) {
		const struct api_member *member = &api_builtin.members[function->first_param];

		while (strcmp(api_text(&api_builtin, member->name), arguments->name) != 0)
			member++;
		buffer.record.payload[member->offset / 8] = arguments->value;
	}
	if (!strcmp(name, "ncclCommInitRank")) {
		*(struct capture *)&buffer.record.payload[words] =
			(struct capture){function->first_param, .size = 8};
		buffer.record.payload[words + 1] = COMMUNICATOR;
		buffer.record.words += 2;
	}
	event_send(model_sink(model), &(struct event){&buffer.record, ns, 1, 1});
}

#define CALL(model, ns, name, ...) call(model, ns, name, (struct argument[]){__VA_ARGS__, {0}})

static void send(struct model *model, uint64_t ns, const struct record *record)
{
	event_send(model_sink(model),
		   &(struct event){record, ns, 0, record->kind != RECORD_FINISH});
}

static struct model *join(uint32_t rank, uint32_t size)
{
	struct model *model = model_create(&api_builtin, (struct observer){0});

	model_keep_holdings(model, (struct scope){0});
	CALL(model, 1, "ncclCommInitRank", {"comm", 8}, {"nranks", size}, {"rank", rank});
	return model;
}

static void reduce(struct model *model, uint64_t ns, uint64_t count)
{
	CALL(model, ns, "ncclAllReduce", {"comm", COMMUNICATOR}, {"count", count});
}

static void end(struct model *model, uint64_t ns, enum ending ending, int status)
{
	send(model, ns, &(struct record){RECORD_PROCESS_END, .function = ending, .result = status});
	send(model, ns, &(struct record){.kind = RECORD_FINISH});
	model_finish(model);
}

/* Returns the blamed ranks as text, which the caller frees; and destroys the models. */
static struct text blamed_in(struct recording *recordings, size_t count)
{
	struct verdicts verdicts = checks_run_all(recordings, count, &(struct check_options){0});
	struct text blamed = {0}, views = {0};

	for (size_t i = 0; i < verdicts.findings.list.count; i++)
		if (verdicts.findings.list.items[i]->rule == RULE_HANG)
			rank_set_text(&blamed, &verdicts.findings.list.items[i]->blamed.ranks);
	report_text(&views, recordings, count, &verdicts, false, false);
	report_json(&views, recordings, count, &verdicts, false);
	memory_text(&views, recordings, count, NULL, false);
	verdicts_free(&verdicts);
	text_free(&views);
	for (size_t i = 0; i < count; i++)
		model_destroy((struct model *)recordings[i].model);
	text_string(&blamed);
	return blamed;
}

/* Steps take from a millisecond to ten minutes, and in each some rank is the last by far. */
TEST(a_job_is_not_blamed_wherever_it_is_stopped_unless_a_rank_had_stalled)
{
	uint64_t seed = 3;

	for (int round = 0; round < 60; round++) {
		uint32_t size = 2 + random_below(&seed, 6), culprit = random_below(&seed, size);
		uint64_t step_ns = MILLISECOND << random_below(&seed, 20),
			 steps = 3 + random_below(&seed, 90);
		uint64_t end_ns = steps * step_ns + random_below(&seed, step_ns);
		bool stalls = round % 2;
		struct text blamed, expected = {0};
		struct recording recordings[8];

		end_ns += stalls ? 61 * SECOND + 5 * step_ns : 0;
		for (uint32_t rank = 0; rank < size; rank++) {
			struct model *model = join(rank, size);

			for (uint64_t step = 1; step <= steps - (stalls && rank == culprit);
			     step++) {
				uint64_t ns = step * step_ns + random_below(&seed, step_ns);

				if (ns < end_ns)
					reduce(model, ns, step);
			}
			end(model, end_ns, ENDING_KILLED, round % 4 < 2 ? SIGTERM : SIGKILL);
			recordings[rank] = (struct recording){"x", .model = model};
		}
		if (stalls)
			text_format(&expected, "rank %u", culprit);
		blamed = blamed_in(recordings, size);
		assert_string_equal(blamed.bytes, text_string(&expected));
		text_free(&blamed);
		text_free(&expected);
	}
}

/* How a rank ends, in seconds. Without an ending, its recording just stops there. */
struct fate {
	uint64_t at;
	enum ending ending;
	int status;
	const char *last_call; /* On its communicator, a millisecond before. */
};

/* Both enter a collective at 1 s. At 2 s rank 1 enters another, and blocks. Rank 0 is late. */
struct story {
	const char *name, *verdict;
	struct fate late, waiter;
	int skew; /* Of the late rank's host. */
	bool is_growing;
	const char *blocks_after; /* The late rank does, after this call. */
	uint32_t unrecorded;	  /* Further ranks. */
	bool waiter_goes_on;	  /* With a collective each second. */
};

/* clang-format off */
#define KILLED(second, signal) {second, ENDING_KILLED, .status = (signal)}
#define EXITED(second, code) {second, ENDING_EXITED, .status = (code)}
/* clang-format on */
#define ABORT "ncclCommAbort"
#define DESTROY "ncclCommDestroy"

static const struct story stories[] = {
	{"a first checkpoint", .verdict = "behind", KILLED(50, SIGTERM), KILLED(50, SIGTERM)},
	{"a stall", .verdict = "warning", KILLED(70, SIGTERM), KILLED(70, SIGTERM)},
	{"a long checkpoint so far",
	 .verdict = "behind",
	 {.at = 500},
	 {.at = 500},
	 .is_growing = true},
	{"a stall so far", .verdict = "warning", {.at = 700}, {.at = 700}, .is_growing = true},
	{"a watchdog", .verdict = "error died-first", KILLED(32, SIGTERM), KILLED(30, SIGABRT)},
	{"a timer", .verdict = "error died-first", KILLED(28, SIGTERM), EXITED(27, 1)},
	{"handlers that fail", .verdict = "behind", EXITED(27, 1), EXITED(27, 1)},
	{"a handler that aborts",
	 .verdict = "behind",
	 EXITED(9, 143),
	 {9, ENDING_EXITED, 143, ABORT}},
	{"one handler", .verdict = "behind died-first", EXITED(3, 143), KILLED(33, SIGKILL)},
	{"one handler that destroys",
	 .verdict = "behind died-first",
	 {3, ENDING_EXITED, 130, DESTROY},
	 KILLED(33, SIGKILL)},
	{"all stopped as it destroys",
	 .verdict = "behind",
	 {9, ENDING_EXITED, 0, DESTROY},
	 KILLED(9, SIGINT)},
	{"it destroys", .verdict = "error", {3, ENDING_EXITED, 0, DESTROY}, KILLED(9, SIGINT)},

	{"behind a receive", .verdict = "", KILLED(70, SIGTERM), KILLED(70, SIGTERM),
	 .blocks_after = "ncclRecv"},
	{"behind an unseen rank", .verdict = "missing", KILLED(70, SIGTERM), KILLED(70, SIGTERM),
	 .blocks_after = "ncclGroupEnd", .unrecorded = 1},
	{"behind its own kernel", .verdict = "warning", KILLED(70, SIGTERM), KILLED(70, SIGTERM),
	 .blocks_after = "ncclGroupEnd"},
	{"asleep, with an unseen rank", .verdict = "warning missing", KILLED(70, SIGTERM),
	 KILLED(70, SIGTERM), .unrecorded = 1},

	{"a recorder is killed",
	 .verdict = "",
	 {.at = 2},
	 {40, ENDING_EXITED, 0, ABORT},
	 .waiter_goes_on = true},
	{"and later the job",
	 .verdict = "",
	 {.at = 2},
	 KILLED(40, SIGTERM),
	 .waiter_goes_on = true},
	{"copies", .verdict = "", {.at = 2}, {.at = 40}, .waiter_goes_on = true},
	{"a slow report",
	 .verdict = "",
	 {.at = 2},
	 {.at = 700},
	 .is_growing = true,
	 .waiter_goes_on = true},
	{"a host is lost", .verdict = "died-first", {.at = 2}, KILLED(600, SIGABRT)},

	{"a slow clock", .verdict = "behind", KILLED(9, SIGTERM), KILLED(9, SIGTERM), .skew = -5},
	{"and SIGKILL", .verdict = "behind", KILLED(9, SIGKILL), KILLED(9, SIGKILL), .skew = -5},
	{"a fast clock", .verdict = "behind", KILLED(9, SIGKILL), KILLED(9, SIGKILL), .skew = 5},
	{"a crash all the same", .verdict = "error died-first", KILLED(3, SIGSEGV),
	 KILLED(9, SIGTERM), .skew = -5},
};

static void block(struct model *model, uint64_t ns)
{
	static union record_buffer buffer;
	uint32_t row = row_of("cuStreamSynchronize");

	buffer.record = (struct record){RECORD_OPEN, .function = row, .tid = 2,
					.words = api_function_words(&api_builtin.functions[row])};
	event_send(model_sink(model), &(struct event){&buffer.record, ns, 0, 1});
}

static void meet_fate(struct model *model, const struct fate *fate)
{
	uint64_t ns = fate->at * SECOND + 10 * MILLISECOND;

	if (fate->last_call)
		CALL(model, ns - MILLISECOND, fate->last_call, {"comm", COMMUNICATOR});
	if (fate->ending) {
		end(model, ns, fate->ending, fate->status);
		return;
	}
	send(model, ns, &(struct record){.kind = RECORD_MARK});
	model_finish(model);
}

static void tell(const struct story *story, struct model *late, struct model *waiter)
{
	reduce(late, SECOND, 1);
	if (story->blocks_after) {
		call(late, 2 * SECOND, story->blocks_after, &(struct argument){0});
		block(late, 2 * SECOND);
	}
	meet_fate(late, &story->late);
	for (uint64_t at = 1; at < (story->waiter_goes_on ? story->waiter.at : 3); at++)
		reduce(waiter, at * SECOND, 1);
	if (!story->waiter_goes_on)
		block(waiter, 2 * SECOND);
	meet_fate(waiter, &story->waiter);
}

static void add_verdict(struct text *out, const struct verdicts *verdicts)
{
	static const char *const kinds[] = {"behind", "died-first", "missing"};

	for (size_t i = 0; i < verdicts->findings.list.count; i++) {
		const struct finding *finding = verdicts->findings.list.items[i];

		if (finding->rule == RULE_HANG)
			text_add(out, finding->severity == SEVERITY_ERROR ? " error" : " warning");
	}
	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++)
		for (size_t i = 0; i < verdicts->roll.oddities.count; i++)
			if (!strcmp(verdicts->roll.oddities.items[i].kind, kinds[kind]))
				text_format(out, " %s", kinds[kind]);
}

TEST(a_late_rank_is_blamed_only_as_far_as_is_proven)
{
	for (const struct story *story = stories; story < stories + ARRAY_SIZE(stories); story++) {
		struct model *late = join(0, 2 + story->unrecorded);
		struct model *waiter = join(1, 2 + story->unrecorded);
		struct recording recordings[] = {
			{"a", late, (1000 + story->skew) * SECOND, .is_growing = story->is_growing},
			{"b", waiter, 1000 * SECOND, .is_growing = story->is_growing},
		};
		struct text found = {0}, expected = {0};
		struct verdicts verdicts;

		tell(story, late, waiter);
		verdicts = checks_run_all(recordings, 2, &(struct check_options){0});
		text_format(&found, "%s:", story->name);
		add_verdict(&found, &verdicts);
		text_format(&expected, "%s:%s%s", story->name, *story->verdict ? " " : "",
			    story->verdict);
		assert_string_equal(text_string(&found), text_string(&expected));
		verdicts_free(&verdicts);
		text_free(&found);
		text_free(&expected);
		model_destroy(late);
		model_destroy(waiter);
	}
}

TEST(times_on_two_hosts_are_compared_only_by_a_shared_moment)
{
	static struct model here = {.host = "a"}, there = {.host = "b"};
	struct recording a = {.model = &here, 100}, neighbour = a, b = {.model = &there, 150};

	assert_true(instant_lead((struct instant){&a, 10, 0},
				 (struct instant){&neighbour, 30, 0}) == 20);
	assert_true(instant_lead((struct instant){&a, 10, 0}, (struct instant){&b, 30, 0}) ==
		    LEAD_UNKNOWN);
	assert_true(instant_lead((struct instant){&a, 10, 1}, (struct instant){&b, 30, 5}) == 16);
}

TEST(a_launchers_rank_is_kept_if_a_communicator_bears_it_out)
{
	for (int is_first = 0; is_first < 2; is_first++) {
		struct process process = {0};

		process_set_rank(&process, (struct rank){"torchrun", 1, .size = 2});
		for (int i = 0; i < 2; i++) {
			bool is_own = i != is_first;

			communicators_add(&process.communicators,
					  &(struct communicator){.origin = i,
								 .size = is_own ? 2 : 8,
								 .rank = is_own ? 1 : 5});
			process_rank_by_nccl(&process);
			assert_int_equal(process.rank.number, i || is_own ? 1 : 5);
		}
		assert_string_equal(process.rank.launcher, "torchrun");
		communicators_free(&process.communicators);
	}
}

TEST(ranks_are_written_as_runs_and_a_long_list_is_cut)
{
	struct rank_set set = {0};

	rank_set_add(&set, 0);
	assert_writes("rank 0", rank_set_text, &set);
	rank_set_add_run(&set, 0, 6);
	rank_set_add(&set, 3);
	rank_set_add(&set, 9);
	assert_writes("ranks 0-6, 9", rank_set_text, &set);
	for (uint32_t rank = 11; rank < 1024; rank += 2)
		rank_set_add(&set, rank);
	assert_writes("ranks 0-6, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29 and 497 more",
		      rank_set_text, &set);
	rank_set_free(&set);
}

RUN_TESTS(cmocka_unit_test(a_job_is_not_blamed_wherever_it_is_stopped_unless_a_rank_had_stalled),
	  cmocka_unit_test(a_late_rank_is_blamed_only_as_far_as_is_proven),
	  cmocka_unit_test(times_on_two_hosts_are_compared_only_by_a_shared_moment),
	  cmocka_unit_test(a_launchers_rank_is_kept_if_a_communicator_bears_it_out),
	  cmocka_unit_test(ranks_are_written_as_runs_and_a_long_list_is_cut))
