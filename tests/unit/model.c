#include "format/tables.h"
#include "tests/unit/unit.h"
#include "views/lines.h"
#include "views/memory.h"

static void assert_named(const char *symbol, const char *name)
{
	struct kernel *kernel = kernel_create(symbol, strlen(symbol), NULL);

	assert_string_equal(kernel->name, name);
	kernel_destroy(kernel);
}

TEST(kernels_get_the_names_that_people_wrote)
{
	struct text symbol = {0};

	assert_named("f", "f");
	assert_named("_Z5saxpyifPKfPf", "saxpy");
	assert_named("_Z4fillIfEvPT_S0_", "fill<float>");
	assert_named("_ZN2ns12_GLOBAL__N_11kEPFviE", "ns::(anonymous namespace)::k");
	assert_named("_Z999", "_Z999");
	text_add(&symbol, "_ZN2at6native6kernelI");
	for (int i = 0; i < 2000; i++)
		text_add(&symbol, "Li1E");
	text_add(&symbol, "EEvv");
	assert_named(text_string(&symbol), "at::native::kernel<...>");
	text_free(&symbol);
}

TEST(a_racing_release_names_the_handle_that_it_freed)
{
	struct handles handles = {0};
	struct handle stream = {1, 0x1000};

	assert_int_equal(handles_acquire(&handles, stream, 5), 1);
	/* A creation runs from 10 to 13, and gets the address that is destroyed at 11. */
	assert_int_equal(handles_acquire(&handles, stream, 13), 2);
	assert_int_equal(handles_find(&handles, stream, 11), 1);
	handles_release(&handles, stream, 11);
	for (uint64_t value = 1; value <= 100000; value++) {
		handles_acquire(&handles, (struct handle){2, value}, 14);
		handles_release(&handles, (struct handle){2, value}, 15);
	}
	assert_int_equal(handles_find(&handles, stream, 20), 2);
	assert_in_range(handles.entries.count, 2, 5000);
	handles_free(&handles);
}

static void print_call(void *api, const struct call *call)
{
	for (int json = 0; json < 2; json++) {
		struct text line = {0};

		line_for_call(&line, &(struct line_style){api, json, true, json, true, false, true},
			      call, false);
		assert_ptr_equal(memchr(line.bytes, '\n', line.length),
				 line.bytes + line.length - 1);
		text_free(&line);
	}
}

/* Mostly small numbers, which pass for lengths and cases; and captures of the call's members. */
static void fill_at_random(uint64_t *seed, const struct api_tables *api, struct record *record)
{
	const struct api_function *function;

	*record = (struct record){.kind = random_below(seed, 4) ? RECORD_CALL
								: random_below(seed, 25),
				  .flags = random_below(seed, 2) * RECORD_STACKED};
	record->function =
		random_below(seed, record->kind < RECORD_OBJECT ? api->function_count : 6);
	record->result = (int32_t)random_below(seed, 2);
	function = &api->functions[record->function];
	record->words = LEAST(api_function_words(function), 50) + random_below(seed, 80);
	for (int i = 0; i < record->words; i++)
		record->payload[i] = random_below(seed, random_below(seed, 4) ? 4 : UINT64_MAX);
	for (uint32_t at = api_function_words(function); at < record->words;) {
		struct capture *capture = (struct capture *)&record->payload[at];

		*capture = (struct capture){
			function->first_param + random_below(seed, function->param_count + 1ULL),
			random_below(seed, 300), 0, 0};
		at += capture_span(capture->size) / 8;
	}
}

/* Returns how many calls the model took in. */
static uint64_t replay_random_records(uint64_t *seed, const struct api_tables *api, int count)
{
	static union record_buffer buffer;
	struct model *model = model_create(api, (struct observer){(void *)api, print_call, NULL});
	struct recording recording = {.path = "random", .model = model};
	struct text report = {0};
	struct verdicts verdicts = {0};
	uint64_t calls = 0, ns = 0;

	model_keep_holdings(model, (struct scope){0});
	while (count--) {
		struct record *exact;

		fill_at_random(seed, api, &buffer.record);
		/* On the heap, so that a sanitizer sees any read past its end. */
		exact = memory_copy(&buffer, record_size(&buffer.record));
		if (record_is_valid(api, exact)) {
			event_send(model_sink(model), &(struct event){exact, ns += MILLISECOND, 1,
								      random_below(seed, 3)});
			calls += exact->kind == RECORD_CALL;
		}
		free(exact);
	}
	model_finish(model);
	checks_run(&verdicts, model, false, &(struct check_options){0});
	checks_finish(&verdicts);
	report_text(&report, &recording, 1, &verdicts, true, false);
	report_json(&report, &recording, 1, &verdicts, true);
	memory_text(&report, &recording, 1, NULL, true);
	memory_json(&report, &recording, 1, &recording);
	findings_free(&verdicts.findings);
	text_free(&report);
	model_destroy(model);
	return calls;
}

TEST(any_valid_record_makes_one_line)
{
	uint64_t seed = 7;

	assert_true(replay_random_records(&seed, &api_builtin, 40000) > 20000);
}

TEST(damaged_tables_are_refused_or_safe_to_use)
{
	struct text packed = {0};
	uint64_t seed = 8;
	int refused = 0;

	tables_pack(&api_builtin, &packed);
	for (int round = 0; round < 400; round++) {
		uint32_t *words = memory_copy(packed.bytes, packed.length);
		struct api_tables *api;

		for (int i = 0; i < 3; i++)
			words[random_below(&seed, packed.length / 4)] =
				random_below(&seed, round % 2 ? 20 : UINT32_MAX);
		api = tables_unpack(words, packed.length);
		if (api)
			replay_random_records(&seed, api, 1500);
		refused += !api;
		free(api);
		free(words);
	}
	assert_in_range(refused, 50, 390);
	text_free(&packed);
}

RUN_TESTS(cmocka_unit_test(kernels_get_the_names_that_people_wrote),
	  cmocka_unit_test(a_racing_release_names_the_handle_that_it_freed),
	  cmocka_unit_test(any_valid_record_makes_one_line),
	  cmocka_unit_test(damaged_tables_are_refused_or_safe_to_use))
