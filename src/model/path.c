#include "model/path.h"

#include <limits.h>
#include <stdlib.h>

#include "base/globs.h"
#include "base/hash.h"
#include "base/prefix.h"

#define AUTOGRAD_NODE "torch::autograd::generated::"

static bool is_wrapper(const struct place *place)
{
	return !place->file && (place->julia || function_is_julia_wrapper(place->function));
}

/* Julia compiles some top-level statements. Those have a frame of their own, with a better line. */
static bool is_statement_again(const struct path *path, const struct frame *frame)
{
	const char *name = frame->place_count ? frame->places->function : NULL;

	if (!name || !frame->places->julia || frame->offset)
		return false;
	for (size_t i = 0; i < path->steps.count; i++) {
		const struct place *place = &path->steps.items[i].place;

		if (place->julia && place->function && !strcmp(place->function, name))
			return true;
	}
	return false;
}

static void add_steps(struct path *path, const struct frame *frame)
{
	enum origin origin = frame->object ? frame->object->origin : ORIGIN_PACKAGE;

	if (frame->native && !frame->place_count)
		*list_push(&path->steps) = (struct step){frame, {.origin = origin}, false};
	for (size_t i = 0; i < frame->place_count; i++)
		if (!is_wrapper(&frame->places[i]))
			*list_push(&path->steps) =
				(struct step){frame, frame->places[i], i + 1 < frame->place_count};
}

/* A static runtime's inner functions have no names, but lie inside one that has. */
static void mark_static_runtime(struct path *path)
{
	struct step *steps = path->steps.items;
	size_t end = 0;

	for (size_t i = 0; i < path->steps.count && !steps[i].place.file; i++)
		if (steps[i].place.origin == ORIGIN_RUNTIME)
			end = i;
	for (size_t i = 0; i < end; i++)
		if (steps[i].place.origin == ORIGIN_USER &&
		    steps[i].frame->object == steps[end].frame->object)
			steps[i].place.origin = ORIGIN_RUNTIME;
}

/* A stub's name has the kernel's symbol in it, and that the last part of its name. */
static bool names_kernel(const char *stub, const char *function)
{
	size_t end = strcspn(function, "<"), start = end;

	while (start && function[start - 1] != ':' && function[start - 1] != ' ')
		start--;
	return start < end && memmem(stub, strlen(stub), function + start, end - start);
}

/* Around its stub, nvcc makes a host function with the kernel's own name and line. */
static void mark_kernel_wrappers(struct path *path)
{
	for (size_t i = 1; i < path->steps.count; i++) {
		const char *inner = path->steps.items[i - 1].place.function;
		struct place *place = &path->steps.items[i].place;
		const char *name = place->function;

		if (inner && name && strstr(inner, "__device_stub_") && names_kernel(inner, name))
			place->origin = ORIGIN_RUNTIME;
	}
}

/* Lower is better. Among libraries, a line of Python or Julia says more than a native function. */
static int rank(const struct step *step)
{
	if (step->place.origin == ORIGIN_USER)
		return 0;
	if (!step_is_managed(step) && step->place.origin == ORIGIN_SYSTEM)
		return INT_MAX;
	/* PyTorch's backward pass has a thread of its own, and there only this names the operation.
	 */
	if (step->place.function && starts_with(step->place.function, AUTOGRAD_NODE) &&
	    strstr(step->place.function, "::apply"))
		return ORIGIN_INTERPRETER;
	return (step_is_managed(step) ? 0 : ORIGIN_INTERPRETER) + (int)step->place.origin;
}

void path_expand_stack(struct path *path, const struct stack *stack)
{
	const struct frame *frames[STACK_MAX_FRAMES];
	size_t count = stack_frames(stack, frames, ARRAY_SIZE(frames));

	path->steps.count = path->lead = path->inner = 0;
	for (size_t i = 0; i < count; i++)
		if (!is_statement_again(path, frames[i]))
			add_steps(path, frames[i]);
	mark_static_runtime(path);
	mark_kernel_wrappers(path);
	for (size_t i = 1; i < path->steps.count; i++)
		if (rank(&path->steps.items[i]) < rank(&path->steps.items[path->lead]))
			path->lead = i;
	for (size_t i = 0; i < path->lead; i++)
		path->inner |= 1U << path->steps.items[i].place.origin;
}

bool path_passes_object(const struct path *path, size_t end, const char *part)
{
	for (size_t i = 0; i < end; i++) {
		const struct object_file *object = path->steps.items[i].frame->object;

		if (object && strstr(object->path, part))
			return true;
	}
	return false;
}

bool path_passes_function(const struct path *path, size_t end, const char *globs)
{
	for (size_t i = 0; i < end; i++)
		if (path->steps.items[i].place.function &&
		    globs_match(globs, path->steps.items[i].place.function))
			return true;
	return false;
}

static uint64_t hash_step(const struct step *step)
{
	const struct object_file *object = step->frame->object;

	if (step->place.file)
		return step->place.hash;
	return hash_word(hash_string(0, object ? object->name : NULL), step->frame->offset);
}

/* Whether its function is also further in, so that this is a turn of a recursion. */
static bool recurs(const struct path *path, size_t index)
{
	const struct step *step = &path->steps.items[index];

	for (const struct step *inner = path->steps.items; inner < step; inner++)
		if (step->place.file ? inner->place.function_hash == step->place.function_hash
				     : inner->frame == step->frame)
			return true;
	return false;
}

uint64_t path_hash(const struct path *path, enum path_detail detail)
{
	uint64_t hash = detail;

	for (size_t i = 0; i < path->steps.count; i++) {
		bool counts = detail == DETAIL_ALL
				      ? path->steps.items[i].place.origin != ORIGIN_INTERPRETER
				      : detail == DETAIL_SHOWN && path_shows(path, i);

		if (i == path->lead || (counts && !recurs(path, i)))
			hash = hash_word(hash, hash_step(&path->steps.items[i]));
	}
	return hash;
}

void path_free(struct path *path)
{
	free(path->steps.items);
	*path = (struct path){0};
}
