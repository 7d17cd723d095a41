/* The host's memory: leaks, growth and bad frees, and what must not be taken for them. */
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/programs/program.h"

#define PAGE (4 * KIB)
#define THREADS 8
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static CUfunction kernel;
static void *volatile sink;

static void start(void)
{
	start_cuda();
	kernel = load_function("empty");
}

static void work(void)
{
	OK(launch_one(kernel, NULL, NULL));
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): these faults are the point. */
static void family(long count)
{
	for (start(); count--; work()) {
		void *aligned;

		sink = malloc(1);			    /* site: malloc */
		sink = calloc(2, 10);			    /* site: calloc */
		sink = realloc(malloc(5), 300);		    /* site: realloc */
		sink = aligned_alloc(64, 4 * KIB);	    /* site: aligned_alloc */
		sink = memalign(64, 50);		    /* site: memalign */
		sink = strdup("seven..");		    /* site: strdup */
		REQUIRE(!posix_memalign(&aligned, 64, 70)); /* site: posix_memalign */
		free(realloc(calloc(1, 100), 100000));
	}
}

/* Of each mapping, two pages are left. Files and reservations are no memory. */
static void mappings(long count)
{
	FILE *file = tmpfile();

	REQUIRE(file && !ftruncate(fileno(file), 2 * PAGE));
	for (start(); count--; work()) {
		char *cut = mmap(NULL, 5 * PAGE, PROT_WRITE, ANONYMOUS, -1, 0); /* site: mmap */
		void *moved = mmap(NULL, PAGE, PROT_WRITE, ANONYMOUS, -1, 0);
		void *of_file = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fileno(file), 0);

		REQUIRE(!munmap(cut, PAGE) && !munmap(cut + 3 * PAGE, 2 * PAGE));
		REQUIRE(!munmap(mremap(moved, PAGE, 9 * PAGE, MREMAP_MAYMOVE), 9 * PAGE));
		REQUIRE(mremap(of_file, PAGE, 2 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
		sink = mmap(NULL, MIB, PROT_NONE, ANONYMOUS, -1, 0);
	}
}

static void free_twice(long unused)
{
	(void)unused;
	start();
	sink = malloc(40); /* site: twice-allocation */
	free(sink);	   /* site: twice-first */
	free(sink);	   /* site: twice-second */
	exit(0);
}

static void realloc_after_free(long unused)
{
	(void)unused;
	start();
	sink = malloc(4000);
	REQUIRE(malloc(4000));
	free(sink);
	sink = realloc(sink, 90000); /* site: late-realloc */
	abort();
}

static void unregister_twice(long unused)
{
	(void)unused;
	start();
	sink = valloc(PAGE);
	OK(cuMemHostRegister_v2(sink, PAGE, 0));
	OK(cuMemHostUnregister(sink));
	REQUIRE(cuMemHostUnregister(sink)); /* site: unregister */
}

static void free_interior(long unused)
{
	(void)unused;
	start();
	sink = calloc(1, 400);	 /* site: interior-allocation */
	free((char *)sink + 32); /* site: interior-free */
	exit(0);
}

static void free_on_the_device(long unused)
{
	(void)unused;
	start();
	sink = malloc(400); /* site: wrong-allocation */
	REQUIRE(cuMemFree_v2((uintptr_t)sink));
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

struct message {
	struct message *next;
	char text[256 * KIB];
};

/* A log queue, which is drained only at exit; or each time it has `limit` messages. */
static void queue(long limit)
{
	struct message *first = NULL;

	start();
	for (long step = 1, steps = 300; step <= steps; step++) {
		struct message *message = malloc(sizeof(*message)); /* site: message */

		REQUIRE(message);
		memset(message->text, 'x', sizeof(message->text));
		message->next = first;
		first = message;
		work();
		clock_sleep(8 * MILLISECOND);
		while (first && (step == steps || (limit && step % limit == 0))) {
			message = first->next;
			free(first);
			first = message;
		}
	}
}

/* It launches nothing, and stands still once, as a notebook does. */
static void paused_queue(long pause_at)
{
	start_cuda();
	for (long step = 1; step <= 300; step++) {
		REQUIRE(sink = malloc(sizeof(struct message)));
		memset(sink, 'x', sizeof(struct message));
		OK(cuCtxSynchronize());
		clock_sleep(6 * MILLISECOND);
		/* Even then its memory moves a little, and it makes the odd call. */
		for (int i = 0; step == pause_at && i < 4; i++) {
			clock_sleep(SECOND / 2);
			REQUIRE(sink = malloc(8 * KIB));
			memset(sink, 'x', 8 * KIB);
			OK(cuCtxSynchronize());
		}
	}
}

/* A buffer that is written to once in each epoch, and doubles when it is full. */
static void epochs(long count)
{
	size_t used = 0, capacity = 0, each = 16 * MIB;
	char *items = NULL;

	for (start(); count--; used += each) {
		for (int step = 0; step < 100; step++, work())
			clock_sleep(4 * MILLISECOND);
		if (used == capacity) {
			capacity = MOST(2 * capacity, each);
			sink = realloc(items, capacity); /* site: doubling */
			items = sink;
		}
		memset(items + used, 'x', each);
	}
	free(items);
}

static void vector(long count)
{
	char *items = NULL;

	start();
	for (long step = 1; step <= count; step++, work()) {
		char *larger = realloc(items, step * 8 * KIB); /* site: vector */

		REQUIRE(larger);
		items = larger;
	}
	free(items);
}

/* Blocks go from thread to thread, so that each address is soon another's. */
static void *churn(void *count)
{
	static void *_Atomic passed;

	for (long left = (long)count; left--;) {
		void *block = atomic_exchange(&passed, left ? malloc(48) : NULL);

		free(left % 3 ? block : realloc(block, 2000));
		if (left % 64 == 0)
			munmap(mmap(NULL, PAGE, PROT_WRITE, ANONYMOUS, -1, 0), PAGE);
	}
	return NULL;
}

static void race(long count)
{
	pthread_t threads[THREADS];

	start();
	for (int i = 0; i < THREADS; i++)
		REQUIRE(!pthread_create(&threads[i], NULL, churn, (void *)count));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void *idle(void *unused)
{
	return unused;
}

/* libc frees a detached thread's memory after the last destructor has run. */
static void short_threads(long count)
{
	start();
	while (count--) {
		pthread_t thread;

		REQUIRE(!pthread_create(&thread, NULL, count % 2 ? churn : idle, (void *)3));
		pthread_detach(thread);
		clock_sleep(50 * MICROSECOND);
	}
	clock_sleep(100 * MILLISECOND);
}

static int hold_the_loaders_lock(struct dl_phdr_info *info, size_t size, void *stage)
{
	(void)info, (void)size;
	for (*(_Atomic int *)stage = 1; *(_Atomic int *)stage == 1;)
		clock_sleep(MILLISECOND);
	return 1;
}

static void *list_libraries(void *stage)
{
	dl_iterate_phdr(hold_the_loaders_lock, stage);
	return NULL;
}

/* As in Python, where that callback waits for the GIL. */
static void allocate_while_the_loader_waits(long unused)
{
	_Atomic int stage = (int)unused;
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, list_libraries, &stage));
	while (!stage)
		clock_sleep(MILLISECOND);
	sink = strndup("a new stack", 5);
	stage = 2;
	pthread_join(thread, NULL);
}

static void forks(long count)
{
	start();
	while (count--) {
		int status;

		if (!fork())
			exit(churn((void *)100) != NULL);
		REQUIRE(wait(&status) > 0 && status == 0);
	}
}

static const struct scenario scenarios[] = {
	{"family", family},
	{"mappings", mappings},
	{"free-twice", free_twice},
	{"free-interior", free_interior},
	{"free-on-the-device", free_on_the_device},
	{"realloc-after-free", realloc_after_free},
	{"unregister-twice", unregister_twice},
	{"epochs", epochs},
	{"allocate-while-the-loader-waits", allocate_while_the_loader_waits},
	{"queue", queue},
	{"paused-queue", paused_queue},
	{"vector", vector},
	{"race", race},
	{"short-threads", short_threads},
	{"forks", forks},
};

SCENARIO_MAIN(scenarios)
