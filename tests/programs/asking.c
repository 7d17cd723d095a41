/* Marks and questions through libculens. Each answer is printed as fields that end with \f. */
#include <errno.h>

#include "include/culens.h"
#include "tests/programs/program.h"

static void ask(const char *since, uint64_t flags)
{
	struct culens_report_options options = {sizeof(options), since, flags};
	struct culens_answer *answer;
	int rc = culens_report(since || flags ? &options : NULL, &answer);

	REQUIRE(answer);
	printf("%d\f%zu\f%zu\f%s\f%s\f", rc, answer->findings, answer->held, answer->text,
	       answer->json ? answer->json : "null");
	culens_answer_destroy(answer);
}

static void epochs(long traced)
{
	CUdeviceptr kept, freed;

	errno = EDOM;
	REQUIRE(culens_mark("start") == traced && errno == EDOM);
	start_cuda();
	OK(cuMemAlloc_v2(&freed, 100));
	OK(cuMemFree_v2(freed));
	ask(NULL, 0);
	REQUIRE(cuMemFree_v2(freed) != CUDA_SUCCESS); /* site: twice */
	culens_mark("époque \"2\"");
	OK(cuMemAlloc_v2(&kept, 4096)); /* site: kept */
	ask(NULL, 0);
	ask("époque \"2\"", 0);
	ask("never made", 0);
}

static void notes(long unused)
{
	CUdeviceptr kept;

	(void)unused;
	start_cuda();
	REQUIRE(cuMemAlloc_v2(&kept, (size_t)1 << 50) != CUDA_SUCCESS);
	OK(cuMemAlloc_v2(&kept, 4096));
	ask(NULL, 0);
	ask(NULL, CULENS_REPORT_ALL);
}

static void misuse(long unused)
{
	struct culens_report_options unsized = {0}, newer = {sizeof(newer), NULL, 1 << 9};
	struct culens_answer stale, *answer = &stale;

	(void)unused;
	REQUIRE(culens_mark(NULL) == -EINVAL);
	REQUIRE(culens_report(NULL, NULL) == -EINVAL);
	REQUIRE(culens_report(&unsized, &answer) == -EINVAL && !answer);
	REQUIRE(culens_report(&newer, &answer) == -E2BIG && !answer);
	culens_answer_destroy(NULL);
	puts("refused");
}

static const struct scenario scenarios[] = {
	{"epochs", epochs},
	{"notes", notes},
	{"misuse", misuse},
};

SCENARIO_MAIN(scenarios)
