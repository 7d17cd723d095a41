#include "model/contexts.h"

#include <stdlib.h>

static void push(struct contexts *contexts, uint32_t tid, uint64_t handle)
{
	struct context_stack *stack = map_get_or_add(&contexts->by_thread, tid, 0, sizeof(*stack));

	stack->handles[stack->depth++ % CONTEXT_STACK_DEPTH] = handle;
}

void contexts_forget_thread(struct contexts *contexts, uint32_t tid)
{
	free(map_remove(&contexts->by_thread, tid, 0));
}

static void pop(struct contexts *contexts, uint32_t tid)
{
	struct context_stack *stack = map_get(&contexts->by_thread, tid, 0);

	if (stack && !--stack->depth)
		contexts_forget_thread(contexts, tid);
}

uint64_t contexts_current(const struct contexts *contexts, uint32_t tid)
{
	const struct context_stack *stack = map_get(&contexts->by_thread, tid, 0);

	return stack ? stack->handles[(stack->depth - 1) % CONTEXT_STACK_DEPTH] : 0;
}

int contexts_device(const struct contexts *contexts, uint64_t context)
{
	const struct context *known = map_get(&contexts->by_handle, context, 0);

	return known ? known->device : contexts->latest_device;
}

static struct context *define(struct contexts *contexts, const struct deed *deed)
{
	struct context *context =
		map_get_or_add(&contexts->by_handle, deed->value, 0, sizeof(*context));

	context->handle = deed->value;
	context->device = contexts->latest_device = deed->device;
	return context;
}

uint64_t contexts_apply(struct contexts *contexts, const struct deed *deed)
{
	struct context *primary = map_get(&contexts->primary_by_device, deed->device, 0);

	switch (deed->action) {
	case ACTION_CREATE_CONTEXT:
		push(contexts, deed->tid, define(contexts, deed)->handle);
		return 0;
	case ACTION_DESTROY_CONTEXT:
		if (contexts_current(contexts, deed->tid) == deed->value)
			pop(contexts, deed->tid);
		return deed->value;
	case ACTION_SET_CONTEXT:
	case ACTION_POP_CONTEXT:
	case ACTION_PUSH_CONTEXT:
		if (deed->action != ACTION_PUSH_CONTEXT)
			pop(contexts, deed->tid);
		if (deed->value)
			push(contexts, deed->tid, deed->value);
		return 0;
	case ACTION_RETAIN_PRIMARY:
		primary = define(contexts, deed);
		primary->retains++;
		map_put(&contexts->primary_by_device, deed->device, 0, primary);
		return 0;
	case ACTION_RELEASE_PRIMARY:
		return primary && primary->retains && !--primary->retains ? primary->handle : 0;
	default:
		return primary ? primary->handle : 0;
	}
}

void contexts_free(struct contexts *contexts)
{
	map_free(&contexts->by_handle, free);
	map_free(&contexts->primary_by_device, NULL);
	map_free(&contexts->by_thread, free);
}
