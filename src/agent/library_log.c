#include "agent/library_log.h"

#include <errno.h>

#include "agent/objects.h"
#include "agent/thread.h"

/* Bounded, since the thread that is adopting may be waiting for a lock that this one holds. */
#define ADOPTION_WAITS 2000

static const struct {
	log_adopter *adopt;
	log_caller *call;
} keepers[LIBRARIES] = {
	[LIBRARY_CUBLAS] = {cublas_log_adopt, cublas_log_call},
	[LIBRARY_CUBLASLT] = {cublas_lt_log_adopt, cublas_lt_log_call},
	[LIBRARY_CUDNN] = {cudnn_log_adopt, cudnn_log_call},
	[LIBRARY_NCCL] = {nccl_log_adopt, nccl_log_call},
};

struct library_log library_logs[LIBRARIES][LOG_COPIES];

static uint32_t library_of(const struct binding *binding)
{
	return api_builtin.functions[binding->function].library;
}

/* NULL where there are too many copies, or nothing is being recorded. */
static struct library_log *log_of(const struct binding *binding)
{
	struct library_log *log = library_logs[library_of(binding)], *end = log + LOG_COPIES;
	struct object object;
	int error = errno;

	if (!object_at(binding->real, &object))
		return NULL;
	while (log < end && log->anchor != object.dynamic)
		log++;
	for (struct library_log *slot = end - LOG_COPIES; log == end && slot < end; slot++) {
		const void *anchor = NULL;

		if (image.epoch &&
		    atomic_compare_exchange_strong(&slot->anchor, &anchor, object.dynamic)) {
			keepers[library_of(binding)].adopt(slot);
			slot->adopted = true;
		}
		if (slot->anchor == object.dynamic)
			log = slot;
	}
	for (int waits = 0; log < end && !log->adopted && waits < ADOPTION_WAITS; waits++)
		clock_sleep(MILLISECOND);
	errno = error;
	return log < end ? log : NULL;
}

void library_log_adopt(const struct binding *binding)
{
	struct library_log *log =
		self.own_calls || !keepers[library_of(binding)].adopt ? NULL : log_of(binding);
	int error = errno;

	if (log && atomic_exchange(&log->is_stale, false))
		keepers[library_of(binding)].adopt(log);
	errno = error;
}

int library_log_call(const struct binding *binding, void *real, struct cpu_arguments *arguments)
{
	struct library_log *log = log_of(binding);
	int result =
		log ? keepers[library_of(binding)].call(log, binding->function, real, arguments)
		    : cpu_call(real, arguments,
			       api_builtin.functions[binding->function].stack_words);

	/* It returns nothing. */
	return binding->function == API_cudnnGetLastErrorString ? 0 : result;
}

/* cuDNN's settings are in a sub-library that stays loaded, so the rest is kept for its return. */
void library_log_forget_unloaded(void)
{
	struct object object;

	for (size_t library = 0; library < LIBRARIES; library++) {
		for (size_t copy = 0; copy < LOG_COPIES; copy++) {
			struct library_log *log = &library_logs[library][copy];

			if (!log->anchor || object_at(log->anchor, &object))
				continue;
			if (library != LIBRARY_CUDNN)
				memset(log, 0, sizeof(*log));
			log->adopted = log->is_asked = false;
			log->anchor = NULL;
		}
	}
}
