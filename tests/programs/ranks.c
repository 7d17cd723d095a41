/*
 * One rank of a job, on the stand-in NCCL. Usage: ranks STEP...
 * A step is NAME or NAME=NUMBER. After "3:" only rank 3 takes it, and after "^3:" all others.
 * TEST_PLACE is "RANK SIZE" where Open MPI has not said that, and TEST_ID makes the unique id.
 */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "program.h"
#include "standin/nccl/nccl_api.h"

#define NCCL(call) REQUIRE((call) == ncclSuccess)

static int rank, size = 1, comm_count;
static ncclComm_t comms[8], comm;
static CUcontext context;
static CUstream stream;

static ncclUniqueId next_id(void)
{
	ncclUniqueId id = {{0}};

	snprintf(id.internal, sizeof(id.internal), "%s %d",
		 getenv("TEST_ID") ? getenv("TEST_ID") : "", comm_count);
	return id;
}

static void start(long unused)
{
	(void)unused;
	context = start_cuda();
	OK(cuStreamCreate(&stream, 0));
}

static void join(long is_scalable)
{
	ncclUniqueId id = next_id();

	if (is_scalable)
		NCCL(ncclCommInitRankScalable(&comm, size, rank, 1, &id, NULL));
	else
		NCCL(ncclCommInitRank(&comm, size, id, rank)); /* site: join */
	comms[comm_count++] = comm;
}

static void split_with(int color)
{
	NCCL(ncclCommSplit(comms[0], color, rank, &comm, NULL));
	comms[comm_count++] = comm;
}

static void rows(long width)
{
	split_with(rank / (int)width);
}

static void columns(long width)
{
	split_with(rank % (int)width);
}

static void use(long index)
{
	comm = comms[index];
}

static void reduce(long count)
{
	NCCL(ncclAllReduce(NULL, NULL, count, ncclFloat32, ncclSum, comm, stream));
}

static void gather(long count)
{
	NCCL(ncclAllGather(NULL, NULL, count, ncclFloat32, comm, stream));
}

static void broadcast(long root)
{
	NCCL(ncclBroadcast(NULL, NULL, 8, ncclFloat32, (int)root, comm, stream));
}

static void bcast(long root)
{
	NCCL(ncclBcast(NULL, 16, ncclFloat16, (int)root, comm, stream));
}

static void synchronize(long unused)
{
	(void)unused;
	OK(cuStreamSynchronize(stream)); /* site: sync */
}

static void *reduce_in_thread(void *count)
{
	OK(cuCtxSetCurrent(context));
	reduce((long)count);
	return NULL;
}

/* As in a backward pass, every other collective is another thread's. */
static void train(long steps)
{
	for (long step = 0; step < steps; step++) {
		pthread_t thread;

		gather(step + 1);
		REQUIRE(!pthread_create(&thread, NULL, reduce_in_thread, (void *)(step + 1)));
		pthread_join(thread, NULL);
		synchronize(0);
	}
}

/* Gives up after so many milliseconds. */
static void watch(long limit)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + limit * MILLISECOND;

	while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY &&
	       clock_ns(CLOCK_MONOTONIC) < deadline)
		clock_sleep(10 * MILLISECOND);
	NCCL(ncclCommAbort(comm));
}

static void destroy(long unused)
{
	(void)unused;
	NCCL(ncclCommDestroy(comm));
}

static void leak(long count)
{
	CUfunction kernel = load_function("empty");
	CUdeviceptr block;

	for (long i = 0; i < count; i++) {
		OK(cuMemAlloc_v2(&block, 4096)); /* site: leak */
		OK(launch_one(kernel, stream, NULL));
	}
}

static void hold(long mebibytes)
{
	CUdeviceptr block;

	OK(cuMemAlloc_v2(&block, mebibytes * MIB));
	OK(cuMemFree_v2(block));
}

static void compute(long blocks)
{
	OK(cuLaunchKernel(load_function("empty"), blocks, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
	synchronize(0);
}

static void rest(long milliseconds)
{
	clock_sleep(milliseconds * MILLISECOND);
}

static void say(long unused)
{
	(void)unused;
	puts("here");
}

static void quit(long status)
{
	exit((int)status);
}

static void die(long signal)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	raise((int)signal);
}

/* A child that inherits the rank's variables, and leaks so many blocks. */
static void helper(long count)
{
	char step[32];

	snprintf(step, sizeof(step), "leak=%ld", count);
	if (!fork())
		execl("/proc/self/exe", "helper", "start", step, NULL);
	wait(NULL);
}

static const struct scenario steps[] = {
	{"start", start},     {"join", join},	     {"rows", rows},	 {"columns", columns},
	{"use", use},	      {"reduce", reduce},    {"gather", gather}, {"broadcast", broadcast},
	{"bcast", bcast},     {"sync", synchronize}, {"train", train},	 {"watch", watch},
	{"destroy", destroy}, {"leak", leak},	     {"hold", hold},	 {"compute", compute},
	{"rest", rest},	      {"say", say},	     {"quit", quit},	 {"die", die},
	{"helper", helper},
};

static void take(const char *word)
{
	const char *name = strchr(word, ':') ? strchr(word, ':') + 1 : word;
	size_t length = strcspn(name, "="), row = 0;
	bool is_inverse = *word == '^';

	if (name != word && (strtol(word + is_inverse, NULL, 10) == rank) == is_inverse)
		return;
	while (row < ARRAY_SIZE(steps) &&
	       (strncmp(steps[row].name, name, length) != 0 || steps[row].name[length]))
		row++;
	REQUIRE(row < ARRAY_SIZE(steps));
	steps[row].run(name[length] ? strtol(name + length + 1, NULL, 10) : 0);
}

int main(int count, char **words)
{
	const char *own = getenv("OMPI_COMM_WORLD_RANK"), *all = getenv("OMPI_COMM_WORLD_SIZE");
	char *place = getenv("TEST_PLACE");

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (place) {
		rank = (int)strtol(place, &place, 10);
		size = (int)strtol(place, NULL, 10);
	} else if (own && all) {
		rank = (int)strtol(own, NULL, 10);
		size = (int)strtol(all, NULL, 10);
	}
	for (int i = 1; i < count; i++)
		take(words[i]);
	return 0;
}
