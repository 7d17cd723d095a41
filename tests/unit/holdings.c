#include <math.h>

#include "checks/trend.h"
#include "model/ledger.h"
#include "model/mappings.h"
#include "tests/unit/unit.h"

#define THREADS 4
#define ADDRESSES 6
#define PAGE 4096L

static uint16_t function_named(const char *name)
{
	uint16_t row = 0;

	while (strcmp(api_function_name(&api_builtin, row), name) != 0)
		row++;
	return row;
}

/* A call begins, takes effect and returns, each at a step of its own. */
struct racer {
	int stage, address;
	bool frees;
	uint64_t start_ns;
};

static void send_call(struct ledger *ledger, const struct racer *racer, uint32_t tid, uint64_t ns)
{
	static union record_buffer buffer;
	struct record *call = &buffer.record;
	uint16_t function = function_named(racer->frees ? "cuMemFree_v2" : "cuMemAlloc_v2");
	uint64_t address = (racer->address + 1) * MIB;

	*call = (struct record){RECORD_CALL, .function = function, .words = racer->frees ? 1 : 4,
				.tid = tid};
	call->payload[0] = address;
	call->payload[1] = 100;
	*(struct capture *)&call->payload[2] =
		(struct capture){api_builtin.functions[function].first_param, 8, 0, 0};
	call->payload[3] = address;
	ledger_add(ledger, &(struct event){call, racer->start_ns, ns - racer->start_ns, 1});
}

/* Marks pass calls that are still open, as they do when one blocks. */
TEST(however_calls_race_what_is_live_at_the_end_is_exact)
{
	for (uint64_t round = 0, seed = 1; round < 200; round++) {
		struct stacks stacks = {0};
		struct ledger *ledger = ledger_create(&api_builtin, &stacks, 0);
		struct racer racers[THREADS] = {0};
		bool taken[ADDRESSES] = {0};
		uint64_t live = 0, busy = 0;

		for (uint64_t ns = 1; ns < 1000 || busy; ns++) {
			uint32_t tid = random_below(&seed, THREADS);
			struct racer *racer = &racers[tid];

			if (racer->stage == 0 && ns < 1000) {
				racer->start_ns = ns;
				racer->stage = 1;
				busy++;
			} else if (racer->stage == 1) {
				for (int i = ADDRESSES; !racer->frees && i--;)
					racer->address = taken[i] ? racer->address : i;
				taken[racer->address] = !racer->frees;
				racer->stage = 2;
			} else if (racer->stage == 2) {
				send_call(ledger, racer, tid + 1, ns);
				live += racer->frees ? -1 : 1;
				racer->frees = !racer->frees;
				racer->stage = 0;
				busy--;
			}
			if (!random_below(&seed, 5))
				ledger_add(ledger,
					   &(struct event){&(struct record){.kind = RECORD_MARK},
							   ns, 0, 0});
		}
		ledger_finish(ledger, 2000);
		assert_int_equal(ledger_holdings(ledger, 1)->sites.items[0]->live.count, live);
		assert_in_range(ledger_holdings(ledger, 1)->accounts.items[0]->most_total, 100,
				THREADS * 100);
		ledger_destroy(ledger);
	}
}

TEST(mappings_hold_what_a_map_of_pages_says)
{
	struct holdings holdings = {0};
	struct mappings mappings = {.holdings = &holdings};
	struct site *sites[3] = {0}, *owners[80] = {0};
	uint64_t seed = 2;

	for (int i = 1; i < 3; i++)
		sites[i] = holdings_site(&holdings, (struct actor){&"ab"[i], NULL}, KIND_MMAP,
					 DEVICE_HOST);
	for (int step = 0; step < 5000; step++) {
		uint64_t first = random_below(&seed, 64), count = 1 + random_below(&seed, 16);
		uint64_t size = count * PAGE - random_below(&seed, PAGE), pages = 0;
		struct site *site = sites[random_below(&seed, 3)];

		if (site)
			mappings_add(&mappings, site, first * PAGE, size, step, false);
		else
			mappings_remove(&mappings, first * PAGE, size, step);
		while (count--)
			owners[first + count] = site;
		for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
			pages += owners[i] == sites[1];
		assert_int_equal(sites[1]->live.bytes, pages * PAGE);
		assert_in_range(sites[1]->live.count, pages > 0, pages);
	}
	mappings_free(&mappings);
	holdings_free(&holdings);
}

/* `kept` of each thousand steps leave a block behind, under teeth of that length. */
static struct trend trend_of(uint64_t steps, uint64_t kept, uint64_t tooth)
{
	struct history history = {0};
	struct trend trend;

	for (uint64_t step = 0; step < steps; step++)
		history_add(&history, &(struct moment){{step, step}},
			    (struct amount){step * kept / 1000 + step % tooth, 0}, 32);
	trend = trend_between(&history, BY_LAUNCHES, 0, (double)steps - 1);
	assert_in_range(history.window_count, 16, 32);
	history_free(&history);
	return trend;
}

TEST(a_floor_rises_under_any_teeth_and_teeth_alone_do_not)
{
	for (uint64_t round = 0, seed = 3; round < 300; round++) {
		uint64_t steps = 1000 + random_below(&seed, 20000),
			 kept = 100 + random_below(&seed, 900);
		struct trend plain = trend_of(steps, kept, 1);

		assert_true(plain.in_count && plain.even);
		assert_true(fabs(plain.rise.count - TREND_SHARE * (double)(steps * kept) / 1000) <
			    3);
		assert_true(trend_of(steps, kept, 1 + random_below(&seed, steps / 40)).in_count);
		assert_false(trend_of(steps, 0, 1 + random_below(&seed, steps / 2)).in_count);
	}
}

RUN_TESTS(cmocka_unit_test(however_calls_race_what_is_live_at_the_end_is_exact),
	  cmocka_unit_test(mappings_hold_what_a_map_of_pages_says),
	  cmocka_unit_test(a_floor_rises_under_any_teeth_and_teeth_alone_do_not))
