/*
 * NVTX's ranges and marks. Each copy of NVTX in the program loads the tool that
 * NVTX_INJECTION64_PATH names, and lets it fill in tables of functions: see nvtxTypes.h.
 */
#include <errno.h>

#include "agent/nvtx_names.h"
#include "agent/thread.h"

#define TABLE_OF_CALLBACKS 1
#define MODULE_CORE 1
#define MODULE_DOMAINS 5
/* What a push and a pop return when no tool is there. */
#define DEPTH_NOT_TRACKED (-2)
#define MAX_DOMAIN 100

enum message_type {
	MESSAGE_NARROW = 1,
	MESSAGE_WIDE = 2,
	MESSAGE_REGISTERED = 3,
};

struct attributes {
	uint16_t version, size;
	uint32_t unused[7];
	int32_t message_type;
	const void *message;
};

struct callbacks {
	size_t size;
	int (*get_table)(int module, void ****table, unsigned *last);
};

__attribute__((visibility("default"))) int InitializeInjectionNvtx2(const void *(*get)(uint32_t));

static void publish(enum range_event event, uint64_t id, const void *domain, const char *name)
{
	struct {
		uint64_t id;
		char domain[MAX_DOMAIN + 1];
	} head = {id, ""};
	size_t length = strnlen(nvtx_registered(domain), MAX_DOMAIN);
	bool attached = thread_enter();

	memcpy(head.domain, nvtx_registered(domain), length);
	if (!thread_can_record() ||
	    !thread_publish_text(&(struct record){.kind = RECORD_RANGE, .function = event},
				 image_now(false), &head, sizeof(id) + length + 1, name ? name : "",
				 name ? strnlen(name, RANGE_MAX_NAME) : 0))
		thread_count_drop();
	thread_leave(attached);
}

/* Returns the id of a range that is started. */
static uint64_t open_narrow(enum range_event event, const void *domain, const char *name)
{
	static _Atomic uint64_t started;
	uint64_t id = event == RANGE_START ? ++started : 0;

	publish(event, id, domain, name);
	return event == RANGE_PUSH ? (uint64_t)DEPTH_NOT_TRACKED : id;
}

static uint64_t open_wide(enum range_event event, const void *domain, const wchar_t *name)
{
	char narrow[RANGE_MAX_NAME];

	return open_narrow(event, domain, nvtx_narrow(narrow, name));
}

static uint64_t open_described(enum range_event event, const void *domain,
			       const struct attributes *attributes)
{
	int32_t type = attributes ? attributes->message_type : 0;

	if (type == MESSAGE_WIDE)
		return open_wide(event, domain, attributes->message);
	if (type == MESSAGE_REGISTERED)
		return open_narrow(event, domain, nvtx_registered(attributes->message));
	return open_narrow(event, domain, type == MESSAGE_NARROW ? attributes->message : NULL);
}

/* A mark returns nothing and a push an int, so one type of result serves all three. */
#define OPENERS(verb, event)                                                                       \
	static uint64_t verb##_narrow(const char *name)                                            \
	{                                                                                          \
		return open_narrow(event, NULL, name);                                             \
	}                                                                                          \
	static uint64_t verb##_wide(const wchar_t *name)                                           \
	{                                                                                          \
		return open_wide(event, NULL, name);                                               \
	}                                                                                          \
	static uint64_t verb##_described(const struct attributes *attributes)                      \
	{                                                                                          \
		return open_described(event, NULL, attributes);                                    \
	}                                                                                          \
	static uint64_t verb##_in(const void *domain, const struct attributes *attributes)         \
	{                                                                                          \
		return open_described(event, domain, attributes);                                  \
	}
OPENERS(mark, RANGE_MARK)
OPENERS(start, RANGE_START)
OPENERS(push, RANGE_PUSH)

static void end_in(const void *domain, uint64_t id)
{
	publish(RANGE_END, id, domain, NULL);
}

static void end(uint64_t id)
{
	end_in(NULL, id);
}

static int pop_in(const void *domain)
{
	publish(RANGE_POP, 0, domain, NULL);
	return DEPTH_NOT_TRACKED;
}

static int pop(void)
{
	return pop_in(NULL);
}

static void name_thread_narrow(uint32_t tid, const char *name)
{
	publish(RANGE_NAME_THREAD, tid, NULL, name);
}

static void name_thread_wide(uint32_t tid, const wchar_t *name)
{
	char narrow[RANGE_MAX_NAME];

	name_thread_narrow(tid, nvtx_narrow(narrow, name));
}

static const void *create_narrow(const char *name)
{
	int error = errno;
	const void *handle = nvtx_register(name ? name : "");

	errno = error;
	return handle;
}

static const void *create_wide(const wchar_t *name)
{
	char narrow[RANGE_MAX_NAME];

	return create_narrow(nvtx_narrow(narrow, name));
}

static const void *register_narrow(const void *domain, const char *text)
{
	(void)domain;
	return create_narrow(text);
}

static const void *register_wide(const void *domain, const wchar_t *text)
{
	(void)domain;
	return create_wide(text);
}

/* By NVTX's callback ids. It makes those that are left out do nothing. */
static void *const core[] = {
	[1] = mark_described, mark_narrow, mark_wide, start_described,
	start_narrow,	      start_wide,  end,	      push_described,
	push_narrow,	      push_wide,   pop,	      [14] = name_thread_narrow,
	name_thread_wide,
};
static void *const domains[] = {
	[1] = mark_in,		start_in,      end_in,	      push_in,	   pop_in,
	[10] = register_narrow, register_wide, create_narrow, create_wide,
};

static void fill(const struct callbacks *callbacks, int module, void *const *functions,
		 size_t count)
{
	void ***table = NULL;
	unsigned size = 0;

	if (!callbacks->get_table(module, &table, &size) || !table)
		return;
	for (size_t id = 0; id < LEAST(count, size); id++)
		if (functions[id] && table[id])
			*table[id] = functions[id];
}

int InitializeInjectionNvtx2(const void *(*get)(uint32_t))
{
	const struct callbacks *callbacks = get(TABLE_OF_CALLBACKS);

	/* Failing would only have NVTX unload the agent, which cannot be done. */
	if (callbacks && callbacks->size >= sizeof(*callbacks)) {
		fill(callbacks, MODULE_CORE, core, ARRAY_SIZE(core));
		fill(callbacks, MODULE_DOMAINS, domains, ARRAY_SIZE(domains));
	}
	return 1;
}
