/*
 * A CUPTI subscriber to the driver API, loaded through CUDA_INJECTION64_PATH. Its callback is
 * empty, as a peer for the benchmarks; or, with CUPTI_TOOL_COUNTS=FILE, it counts each function's
 * calls between two markers, as an oracle for the tests. With CUPTI_TOOL_KERNELS=1 it does not
 * subscribe, and only adds up the kernels' times: the least that a profiler can do.
 * CUPTI_TOOL_LIBRARY is CUPTI's path.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/cupti_api.h"

#define MARKER "cuDeviceGetTexture1DLinearMaxWidth"

#define MAX_CALLBACK_ID 2048
/* As in NVIDIA's samples. */
#define BUFFER_SIZE (8 << 20)

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define POINTER(name, parameters) static int(*name) parameters;
CUPTI_FUNCTIONS(POINTER)

int InitializeInjection(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile uint64_t total_ns;
static int markers;
static struct {
	const char *function;
	unsigned long calls;
} counts[MAX_CALLBACK_ID];

static void do_nothing(void *user, int domain, uint32_t id, const struct cupti_call *data)
{
	(void)user, (void)domain, (void)id, (void)data;
}

static void write_counts(const char *path)
{
	FILE *file = fopen(path, "w");

	if (!file)
		abort();
	for (int id = 0; id < MAX_CALLBACK_ID; id++)
		if (counts[id].calls)
			fprintf(file, "%s %lu\n", counts[id].function, counts[id].calls);
	fclose(file);
}

static void count(void *path, int domain, uint32_t id, const struct cupti_call *data)
{
	if (domain != CUPTI_DOMAIN_DRIVER || data->site != CUPTI_SITE_ENTER)
		return;
	if (id >= MAX_CALLBACK_ID)
		abort();
	pthread_mutex_lock(&lock);
	if (!strcmp(data->function, MARKER)) {
		if (++markers == 2)
			write_counts(path);
	} else if (markers == 1) {
		counts[id].function = data->function;
		counts[id].calls++;
	}
	pthread_mutex_unlock(&lock);
}

static void lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
	*buffer = malloc(BUFFER_SIZE);
	*size = BUFFER_SIZE;
	*most_records = 0;
}

static void add_up(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
	(void)context, (void)stream, (void)size;
	for (const void *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);)
		total_ns += ((const struct cupti_kernel *)record)->end -
			    ((const struct cupti_kernel *)record)->start;
	free(buffer);
}

static int start(void *cupti)
{
	int (*enable)(uint32_t, void *, int) = dlsym(cupti, "cuptiEnableDomain");
	char *path = getenv("CUPTI_TOOL_COUNTS");
	void *subscriber;

#define LOOK_UP(name, parameters) (name) = dlsym(cupti, #name);
	CUPTI_FUNCTIONS(LOOK_UP)
	if (getenv("CUPTI_TOOL_KERNELS"))
		return cuptiActivityRegisterCallbacks(lend, add_up) ||
		       cuptiActivityEnable(CUPTI_KERNEL);
	return cuptiSubscribe(&subscriber, path ? count : do_nothing, path) ||
	       enable(1, subscriber, CUPTI_DOMAIN_DRIVER);
}

int InitializeInjection(void)
{
	void *cupti = dlopen(getenv("CUPTI_TOOL_LIBRARY"), RTLD_NOW);

	if (!cupti || start(cupti)) {
		fputs("cupti_tool: cannot start\n", stderr);
		abort();
	}
	return 1;
}
