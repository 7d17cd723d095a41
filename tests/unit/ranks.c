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

static void send(struct model *model, uint64_t ns, struct record record)
{
	event_send(model_sink(model),
		   &(struct event){&record, ns, 0, record.kind != RECORD_FINISH});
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
	send(model, ns, (struct record){RECORD_PROCESS_END, .function = ending, .result = status});
	send(model, ns, (struct record){.kind = RECORD_FINISH});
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

		end_ns += stalls ? 4 * SECOND + 5 * step_ns : 0;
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
	  cmocka_unit_test(ranks_are_written_as_runs_and_a_long_list_is_cut))
