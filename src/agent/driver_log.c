#include "agent/driver_log.h"

#include "agent/call.h"
#include "agent/log_records.h"
#include "agent/thread.h"

#define MAX_LINE (4 * KIB)
#define MAX_LISTENERS 64

typedef void log_callback(void *user_data, int level, char *message, size_t length);

static struct listener {
	log_callback *callback;
	void *user_data;
} listeners[MAX_LISTENERS];
static _Atomic uint32_t listener_count;

static void record_line(void *unused, int level, char *message, size_t length)
{
	(void)unused;
	if (!self.own_calls && message)
		log_record_line(LIBRARY_DRIVER, level, message,
				strnlen(message, LEAST(length, MAX_LINE)));
}

void driver_log_subscribe(void)
{
	static atomic_flag subscribed = ATOMIC_FLAG_INIT;
	void *handle;

	if (image.epoch && !atomic_flag_test_and_set(&subscribed))
		call_own(API_cuLogsRegisterCallback, (uintptr_t)record_line, 0, (uintptr_t)&handle,
			 0);
}

static void pass_line(void *context, int level, char *message, size_t length)
{
	const struct listener *listener = context;

	if (!self.own_calls)
		listener->callback(listener->user_data, level, message, length);
}

void driver_log_shield(uint64_t *callback, uint64_t *user_data)
{
	uint32_t index;

	if (self.own_calls || !*callback || listener_count >= MAX_LISTENERS)
		return;
	index = listener_count++;
	if (index >= MAX_LISTENERS)
		return;
	listeners[index] = (struct listener){(log_callback *)*callback, (void *)*user_data};
	*callback = (uintptr_t)pass_line;
	*user_data = (uintptr_t)&listeners[index];
}
