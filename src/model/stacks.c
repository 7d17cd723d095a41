#include "model/stacks.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/prefix.h"

#define MOST_RUNTIME_FRAMES 16

struct script {
	char *label; /* Or NULL. */
	LIST(struct frame *) frames;
};

static void define_object(struct stacks *stacks, const struct record_object *record)
{
	struct object_file *object;

	if (map_get(&stacks->objects, record->key, 0))
		return;
	object = memory_zeroed(1, sizeof(*object));
	object->path = memory_string(record->path, strlen(record->path));
	object->name = basename(object->path);
	object->origin = origin_of_object(object->path);
	object->pool = pool_of_object(object->path);
	map_put(&stacks->objects, record->key, 0, object);
}

static struct frame *frame_of(struct stacks *stacks, uint64_t key)
{
	return map_get_or_add(&stacks->frames, key, 0, sizeof(struct frame));
}

static void define_frame(struct stacks *stacks, const struct record_frame *record)
{
	struct frame *frame = frame_of(stacks, record->key);

	frame->native = true;
	frame->object = map_get(&stacks->objects, record->object, 0);
	frame->offset = record->offset;
}

static char *copy_unless_empty(const char *string)
{
	return *string ? memory_string(string, strlen(string)) : NULL;
}

static struct script *script_of(struct stacks *stacks, const char *file)
{
	return map_get_or_add(&stacks->scripts, hash_string(0, file), 0, sizeof(struct script));
}

/* Its hashes and its origin stay those of the file. */
static void relabel(struct frame *frame, const char *label)
{
	free(frame->places->file);
	frame->places->file = copy_unless_empty(label);
}

static void define_label(struct stacks *stacks, const struct record *record)
{
	struct script *script = script_of(stacks, (const char *)(record->payload + 1));

	free(script->label);
	script->label = copy_unless_empty(record_second_string(record));
	for (size_t i = 0; script->label && i < script->frames.count; i++)
		relabel(script->frames.items[i], script->label);
}

static void add_to_script(struct stacks *stacks, struct frame *frame)
{
	struct script *script = script_of(stacks, frame->places->file);

	*list_push(&script->frames) = frame;
	if (script->label)
		relabel(frame, script->label);
}

static void define_place(struct stacks *stacks, const struct record *record)
{
	const struct record_place *names = (const void *)record->payload;
	struct frame *frame = frame_of(stacks, names->frame);
	struct place place;

	if (record->function != frame->place_count)
		return;
	place = (struct place){.function = copy_unless_empty(names->function_and_file),
			       .file = copy_unless_empty(record_second_string(record)),
			       .line = record->result,
			       .origin = frame->object ? frame->object->origin : ORIGIN_PACKAGE};
	/* Of code that is made at run time, only Julia's has places. */
	place.julia = frame->native && (!frame->object || file_is_julia(place.file));
	place.function_hash = hash_string(hash_string(0, place.function), place.file);
	place.hash = hash_word(place.function_hash, place.line);
	if (!frame->native)
		place.origin = origin_of_python(place.file);
	else if (place.julia)
		place.origin = origin_of_julia(place.file, place.line);
	else if (place.origin == ORIGIN_USER)
		place.origin = origin_of_code(place.function, place.file);
	frame->places = memory_check(
		reallocarray(frame->places, frame->place_count + 1, sizeof(*frame->places)));
	frame->places[frame->place_count++] = place;
	if (!frame->native && frame->place_count == 1 && place.file)
		add_to_script(stacks, frame);
}

static void sum_up(struct stack *stack)
{
	const struct frame *frames[STACK_MAX_FRAMES];
	size_t count = stack_frames(stack, frames, ARRAY_SIZE(frames));
	uint64_t shape = count ? (uintptr_t)frames[0] : 0;

	for (size_t i = 0; i < count; i++) {
		if (frames[i]->last_stack != stack->key)
			shape += hash_word(0, (uintptr_t)frames[i]);
		((struct frame *)frames[i])->last_stack = stack->key;
		stack->has_python |= !frames[i]->native;
	}
	stack->shape = shape;
}

static void define_stack(struct stacks *stacks, const struct record *record)
{
	const struct record_stack *definition = (const void *)record->payload;
	const struct stack *base = stacks_find(stacks, definition->base);
	size_t count = LEAST(record->words - 2U, STACK_MAX_FRAMES);
	struct stack *stack;

	if (!definition->key || stacks_find(stacks, definition->key))
		return;
	stack = memory_zeroed(1, sizeof(*stack) + count * sizeof(const struct frame *));
	if (base && record->function <= base->count + base->shared)
		stack->shared = record->function;
	/* So that each link in the chain gives at least one frame. */
	while (base && stack->shared && stack->shared <= base->shared)
		base = base->base;
	stack->base = stack->shared ? base : NULL;
	for (; stack->count < count; stack->count++)
		stack->frames[stack->count] = frame_of(stacks, definition->frames[stack->count]);
	stack->key = definition->key;
	sum_up(stack);
	map_put(&stacks->stacks, definition->key, 0, stack);
}

size_t stack_frames(const struct stack *stack, const struct frame **frames, size_t limit)
{
	size_t count = 0;

	for (size_t left = stack ? stack->count + stack->shared : 0; stack && count < limit;
	     stack = stack->base)
		for (; left > stack->shared && count < limit; left--)
			frames[count++] = stack->frames[stack->count + stack->shared - left];
	return count;
}

void stacks_define(struct stacks *stacks, const struct record *definition)
{
	if (definition->kind == RECORD_OBJECT)
		define_object(stacks, (const void *)definition->payload);
	else if (definition->kind == RECORD_FRAME)
		define_frame(stacks, (const void *)definition->payload);
	else if (definition->kind == RECORD_PLACE)
		define_place(stacks, definition);
	else if (definition->kind == RECORD_STACK)
		define_stack(stacks, definition);
	else if (definition->kind == RECORD_LABEL)
		define_label(stacks, definition);
}

const struct pool *stack_pool(const struct stack *stack)
{
	const struct frame *frames[MOST_RUNTIME_FRAMES];
	size_t count = stack_frames(stack, frames, ARRAY_SIZE(frames));

	for (size_t i = 0; i < count && frames[i]->object; i++)
		if (frames[i]->object->origin != ORIGIN_RUNTIME)
			return frames[i]->object->pool;
	return NULL;
}

bool stack_enters(const struct stack *stack, const char *name)
{
	const struct frame *frames[MOST_RUNTIME_FRAMES];
	size_t count = stack_frames(stack, frames, ARRAY_SIZE(frames));

	for (size_t i = 0; i < count; i++)
		if (frames[i]->object && starts_with(frames[i]->object->name, name))
			return true;
	return false;
}

static void free_object(void *object)
{
	free(((struct object_file *)object)->path);
	free(object);
}

static void free_frame(void *context)
{
	struct frame *frame = context;

	for (size_t i = 0; i < frame->place_count; i++) {
		free(frame->places[i].function);
		free(frame->places[i].file);
	}
	free(frame->places);
	free(frame);
}

static void free_script(void *context)
{
	struct script *script = context;

	free(script->label);
	free(script->frames.items);
	free(script);
}

void stacks_free(struct stacks *stacks)
{
	map_free(&stacks->scripts, free_script);
	map_free(&stacks->objects, free_object);
	map_free(&stacks->frames, free_frame);
	map_free(&stacks->stacks, free);
}
