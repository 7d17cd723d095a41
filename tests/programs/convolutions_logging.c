/* cuDNN's log. Only descriptor calls are made, which need neither a handle nor a driver. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/programs/convolutions.h"

struct queued {
	struct queued *next;
	char text[];
};

static struct queued *queue;
static int cookie;

static ALWAYS_INLINE cudnnStatus_t set_tensor(cudnnTensorDescriptor_t tensor, int n)
{
	cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW;
	cudnnDataType_t type = CUDNN_DATA_FLOAT;

	return cudnnSetTensor4dDescriptor(tensor, format, type, n, 2, 3, 4); /* site: tensor */
}

static void enqueue(cudnnSeverity_t severity, void *data, const cudnnDebug_t *details,
		    const char *message)
{
	struct queued *copy;
	size_t size = 0;

	(void)severity, (void)data, (void)details;
	while (message[size])
		size += strlen(message + size) + 1;
	copy = malloc(sizeof(*copy) + size + 1); /* site: queues */
	REQUIRE(copy);
	memcpy(copy->text, message, size + 1);
	copy->next = queue;
	queue = copy;
}

/* However many steps there are, it pauses about 400 times. */
static void describe_once(long step, long steps)
{
	cudnnTensorDescriptor_t tensor;

	CHECK(cudnnCreateTensorDescriptor(&tensor));
	CHECK(set_tensor(tensor, 1));
	CHECK(cudnnDestroyTensorDescriptor(tensor));
	if (step % MOST(steps / 400, 1) == 0)
		clock_sleep(MILLISECOND);
}

void log_queue(long steps)
{
	size_t messages = 0;

	CHECK(cudnnSetCallback(CUDNN_SEV_INFO_EN, NULL, enqueue)); /* site: enables */
	for (long i = 0; i < steps; i++)
		describe_once(i, steps);
	for (const struct queued *at = queue; at; at = at->next)
		messages++;
	printf("%zu messages\n", messages);
}

/* It keeps about as much as the log says, but none of the log. */
static void describe_and_keep(long steps)
{
	char text[1000] = "";

	memset(text, 'x', sizeof(text) - 2);
	for (long i = 0; i < steps; i++) {
		enqueue(0, NULL, NULL, text);
		describe_once(i, steps);
	}
}

/* Meanwhile pages of a file come in, as those of a library do when it is first used. */
void log_queue_while_loading(long rounds)
{
	const long each = 4 * MIB;
	FILE *file = tmpfile();
	volatile const char *code;

	REQUIRE(file && !ftruncate(fileno(file), rounds * each));
	code = mmap(NULL, rounds * each, PROT_READ, MAP_SHARED, fileno(file), 0);
	REQUIRE(code != MAP_FAILED);
	for (long at = 0; at < rounds * each; at += 4 * KIB) {
		if (at % each == 0)
			(getenv("CUDNN_LOGLEVEL_DBG") ? describe_and_keep : log_queue)(10000);
		REQUIRE(!code[at]);
	}
	fclose(file);
}

static void print_message(cudnnSeverity_t severity, void *data, const cudnnDebug_t *details,
			  const char *message)
{
	REQUIRE(data == &cookie);
	printf("message %d status %d: %s\n", severity, details->cudnnStatus, message);
}

static void print_settings(const char *when)
{
	cudnnCallback_t callback = NULL;
	unsigned mask = 0;
	void *data = NULL;

	CHECK(cudnnGetCallback(&mask, &data, &callback));
	printf("%s: mask %u, data %s, callback %s\n", when, mask,
	       data == &cookie ? "ours"
	       : data	       ? "foreign"
			       : "none",
	       callback == print_message ? "ours"
	       : callback		 ? "foreign"
					 : "none");
}

static void print_last_error(void)
{
	char reason[256] = "";

	cudnnGetLastErrorString(reason, sizeof(reason));
	printf("last error: [%s]\n", reason);
}

/* Reading the last error clears it, so the second reading is empty. */
static void good_and_bad_calls(void)
{
	cudnnTensorDescriptor_t tensor;
	cudnnFilterDescriptor_t filter;

	CHECK(cudnnCreateTensorDescriptor(&tensor));
	CHECK(set_tensor(tensor, 1));
	REQUIRE(set_tensor(tensor, -1) == CUDNN_STATUS_BAD_PARAM);
	print_last_error();
	print_last_error();
	CHECK(cudnnDestroyTensorDescriptor(tensor));

	CHECK(cudnnCreateFilterDescriptor(&filter));
	REQUIRE(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 0, 1,
					   1) == CUDNN_STATUS_BAD_PARAM);
	CHECK(cudnnDestroyFilterDescriptor(filter));
	print_last_error();
}

/* Turning the callback off leaves errors on, so the last two go to cuDNN's own destination. */
void log_count(long mask)
{
	print_settings("before");
	CHECK(cudnnSetCallback(mask, &cookie, print_message)); /* site: sets */
	print_settings("during");
	good_and_bad_calls();
	CHECK(cudnnSetCallback(0, NULL, NULL));
	print_settings("after");
	good_and_bad_calls();
}

void log_none(void)
{
	print_settings("before");
	good_and_bad_calls();
	print_settings("after");
}

void bad_calls(long count)
{
	cudnnTensorDescriptor_t tensor;
	long failed = 0;

	CHECK(cudnnCreateTensorDescriptor(&tensor));
	for (long i = 0; i < count; i++)
		failed += set_tensor(tensor, -1) == CUDNN_STATUS_BAD_PARAM;
	CHECK(cudnnDestroyTensorDescriptor(tensor));
	printf("%ld failed\n", failed);
}
