/* Processes and threads that start, block, fork and die in every way. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/programs/program.h"

static CUcontext context;

/* Each round is one recorded call and one query. */
static void *work(void *count)
{
	CUdevice device;

	for (long i = 0; i < (long)count; i++) {
		OK(cuCtxSetCurrent(context));
		OK(cuCtxGetDevice(&device));
	}
	return NULL;
}

static void calls(long count)
{
	context = start_cuda();
	work((void *)count);
}

static void halves(long count)
{
	calls(count);
	pause_for_input("half");
	work((void *)count);
	puts("done");
}

static void wait_in_stream(void *unused)
{
	(void)unused;
	pause_for_input("blocked");
}

static void block(long count)
{
	calls(count);
	OK(cuLaunchHostFunc(NULL, wait_in_stream, NULL));
	OK(cuStreamSynchronize(NULL));
	puts("done");
}

/* Once the main thread is surely inside its call. */
static void kill_self(void *signal)
{
	clock_sleep(20 * MILLISECOND);
	kill(getpid(), (int)(long)signal);
	pause();
}

static void die_in_call(long signal)
{
	calls(1000);
	OK(cuLaunchHostFunc(NULL, kill_self, (void *)signal));
	cuStreamSynchronize(NULL);
}

static void crash_in_query(long unused)
{
	(void)unused;
	calls(10);
	cuCtxGetDevice((CUdevice *)8);
}

static void exit_at_once(long status)
{
	calls(1000);
	_exit((int)status);
}

static void print_memory(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[200];

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, "VmRSS:", 6))
			printf("%ld\n", strtol(line + 6, NULL, 10));
	if (status)
		fclose(status);
}

static void run_together(int count, void *(*run)(void *), long rounds)
{
	pthread_t threads[16];

	for (int i = 0; i < count; i++)
		REQUIRE(!pthread_create(&threads[i], NULL, run, (void *)rounds));
	for (int i = 0; i < count; i++)
		REQUIRE(!pthread_join(threads[i], NULL));
}

static pthread_barrier_t barrier;

/* All hold a ring at once, so the number of rings does not depend on the scheduler. */
static void *work_together(void *count)
{
	work((void *)1);
	pthread_barrier_wait(&barrier);
	return work((char *)count - 1);
}

/* Both of these print their memory in KiB after each tenth of the work, and wait to be measured. */
static void sixteen_threads(long rounds)
{
	calls(0);
	pthread_barrier_init(&barrier, NULL, 16);
	for (int tenth = 0; tenth < 10; tenth++) {
		run_together(16, work_together, rounds / 10);
		print_memory();
		pause_for_input("measure");
	}
}

static void short_threads(long count)
{
	calls(0);
	pthread_barrier_init(&barrier, NULL, 4);
	for (long done = 4; done <= count; done += 4) {
		run_together(4, work_together, 3);
		if (done % (count / 10) == 0) {
			print_memory();
			pause_for_input("measure");
		}
	}
}

static pthread_key_t late_key;

static void call_at_thread_exit(void *again)
{
	work((void *)1);
	pthread_setspecific(late_key, again);
}

static void *exit_late(void *count)
{
	pthread_setspecific(late_key, &late_key);
	return work(count);
}

/* The destructor comes after the agent's, and runs in each of glibc's four rounds. */
static void calls_in_destructors(long count)
{
	calls(0);
	REQUIRE(!pthread_key_create(&late_key, call_at_thread_exit));
	for (long i = 0; i < count; i++)
		run_together(1, exit_late, 1);
}

static void query_version(int count)
{
	int version;

	while (count--)
		OK(cuDriverGetVersion(&version));
}

/* With `raw`, no atfork handler runs. */
static void forks(long raw)
{
	calls(0);
	query_version(1);
	for (int child = 1; child <= 3; child++) {
		if ((raw ? syscall(SYS_fork) : fork()) == 0) {
			query_version(child * 100);
			_exit(child);
		}
	}
	query_version(9);
	while (wait(NULL) > 0)
		;
}

static void child_is_killed(long unused)
{
	(void)unused;
	if (fork() == 0) {
		query_version(5);
		clock_sleep(200 * MILLISECOND);
		raise(SIGKILL);
	}
	clock_sleep(600 * MILLISECOND);
	wait(NULL);
}

static void exec_again(long count)
{
	query_version(7);
	if (count)
		execl("/proc/self/exe", "lives", "exec", count == 2 ? "1" : "0", NULL);
}

static void outlive(long unused)
{
	int ready[2];
	char byte;

	(void)unused;
	REQUIRE(!pipe(ready));
	if (fork()) {
		REQUIRE(read(ready[0], &byte, 1) == 1);
		return;
	}
	close(STDERR_FILENO);
	calls(5);
	REQUIRE(write(ready[1], "", 1) == 1);
	pause_for_input("alone");
	work((void *)100000);
	puts("done");
}

static void daemonise(long count)
{
	REQUIRE(!chdir("/") && !clearenv());
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	calls(count);
	run_together(1, work, count);
}

static void keep_errno(long unused)
{
	const char *name;
	CUdevice device;
	int version;

	(void)unused;
	errno = EDOM;
	OK(cuDriverGetVersion(&version));
	REQUIRE(errno == EDOM);
	REQUIRE(cuGetErrorName(12345, &name) && cuDeviceGet(&device, 0) && errno == EDOM);
	for (int i = 0; i < 200000; i++)
		REQUIRE(cuCtxSetCurrent(NULL) && errno == EDOM);
	REQUIRE(cuModuleGetFunction(NULL, NULL, (const char *)4096) && errno == EDOM);
}

static void let_finish(void *released)
{
	while (!*(_Atomic int *)released)
		clock_sleep(MILLISECOND);
}

static void polls(long count)
{
	static _Atomic int released;
	CUevent event;

	calls(0);
	OK(cuEventCreate(&event, 0));
	for (int round = 0; round < 2; round++) {
		released = 0;
		OK(cuLaunchHostFunc(NULL, let_finish, &released));
		OK(cuEventRecord(event, NULL));
		for (long i = 0; i < count; i++)
			REQUIRE(cuEventQuery(event) == CUDA_ERROR_NOT_READY);
		released = 1;
		OK(cuEventSynchronize(event));
		for (long i = 0; i < count; i++)
			OK(cuEventQuery(event));
	}
}

static volatile sig_atomic_t interruptions;

static void call_in_handler(int signal)
{
	(void)signal;
	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): the point of the test. */
	cuStreamSynchronize(NULL);
	interruptions++;
}

static void work_amid_signals(void (*handler)(int), long count)
{
	struct itimerspec period = {clock_span(50 * MICROSECOND), clock_span(50 * MICROSECOND)};
	timer_t timer;

	signal(SIGALRM, handler);
	REQUIRE(!timer_create(CLOCK_MONOTONIC, NULL, &timer) &&
		!timer_settime(timer, 0, &period, NULL));
	work((void *)count);
	timer_delete(timer);
}

static void interrupted(long count)
{
	calls(0);
	work_amid_signals(call_in_handler, count);
	printf("%d\n", interruptions);
}

static void do_nothing(int signal)
{
	(void)signal;
}

static void interrupted_later(long count)
{
	calls(0);
	pause_for_input("ready");
	work_amid_signals(do_nothing, count);
	puts("done");
}

static const struct scenario scenarios[] = {
	{"calls", calls},
	{"halves", halves},
	{"block", block},
	{"die_in_call", die_in_call},
	{"crash_in_query", crash_in_query},
	{"exit_at_once", exit_at_once},
	{"sixteen_threads", sixteen_threads},
	{"short_threads", short_threads},
	{"calls_in_destructors", calls_in_destructors},
	{"forks", forks},
	{"child_is_killed", child_is_killed},
	{"exec", exec_again},
	{"outlive", outlive},
	{"daemonise", daemonise},
	{"keep_errno", keep_errno},
	{"polls", polls},
	{"interrupted", interrupted},
	{"interrupted_later", interrupted_later},
};

SCENARIO_MAIN(scenarios)
