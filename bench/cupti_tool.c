/*
 * A CUPTI subscriber to the driver API, loaded through CUDA_INJECTION64_PATH. Its callback is
 * empty, as a peer for the benchmarks; or, with CUPTI_TOOL_COUNTS=FILE, it counts each function's
 * calls between two markers, as an oracle for the tests. CUPTI_TOOL_LIBRARY is CUPTI's path.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARKER "cuDeviceGetTexture1DLinearMaxWidth"

/* From cupti_callbacks.h. */
#define DOMAIN_DRIVER_API 1
#define SITE_ENTER 0
#define MAX_CALLBACK_ID 2048

struct callback_data {
	int site;
	const char *function;
};

typedef void callback(void *user, int domain, uint32_t id, const struct callback_data *data);

int InitializeInjection(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int markers;
static struct {
	const char *function;
	unsigned long calls;
} counts[MAX_CALLBACK_ID];

static void do_nothing(void *user, int domain, uint32_t id, const struct callback_data *data)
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

static void count(void *path, int domain, uint32_t id, const struct callback_data *data)
{
	if (domain != DOMAIN_DRIVER_API || data->site != SITE_ENTER)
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

int InitializeInjection(void)
{
	void *cupti = dlopen(getenv("CUPTI_TOOL_LIBRARY"), RTLD_NOW), *subscriber;
	int (*subscribe)(void **, callback *, void *) =
		cupti ? dlsym(cupti, "cuptiSubscribe") : NULL;
	int (*enable)(uint32_t, void *, int) = cupti ? dlsym(cupti, "cuptiEnableDomain") : NULL;
	char *path = getenv("CUPTI_TOOL_COUNTS");

	if (!subscribe || !enable || subscribe(&subscriber, path ? count : do_nothing, path) ||
	    enable(1, subscriber, DOMAIN_DRIVER_API)) {
		fputs("cupti_tool: cannot subscribe\n", stderr);
		abort();
	}
	return 1;
}
