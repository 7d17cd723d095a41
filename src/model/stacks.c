#include "model/stacks.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"

static void define_object(struct stacks *stacks, const struct record_object *record)
{
	struct object_file *object;
	const char *slash;

	if (map_get(&stacks->objects, record->key, 0))
		return;
	object = memory_zeroed(1, sizeof(*object));
	object->path = memory_string(record->path, strlen(record->path));
	slash = strrchr(object->path, '/');
	object->name = slash ? slash + 1 : object->path;
	object->origin = origin_of_object(object->path);
	object->pool = pool_of_object(object->path);
	map_put(&stacks->objects, record->key, 0, object);
}

static struct frame *frame_of(struct stacks *stacks, uint64_t key)
{
	struct frame *frame = map_get(&stacks->frames, key, 0);

	if (!frame) {
		frame = memory_zeroed(1, sizeof(*frame));
		map_put(&stacks->frames, key, 0, frame);
	}
	return frame;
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

static void define_place(struct stacks *stacks, const struct record *record)
{
	const struct record_place *names = (const void *)record->payload;
	struct frame *frame = frame_of(stacks, names->frame);
	struct place place;

	if (record->function != frame->place_count)
		return;
	place = (struct place){copy_unless_empty(names->function_and_file),
			       copy_unless_empty(record_place_file(record)), record->result,
			       frame->object ? frame->object->origin : ORIGIN_PACKAGE, 0};
	place.hash = hash_string(hash_string(place.line, place.function), place.file);
	if (!frame->native)
		place.origin = origin_of_python(place.file);
	else if (place.origin == ORIGIN_USER)
		place.origin = origin_of_code(place.function, place.file);
	frame->places = memory_check(
		reallocarray(frame->places, frame->place_count + 1, sizeof(*frame->places)));
	frame->places[frame->place_count++] = place;
}

static void define_stack(struct stacks *stacks, const struct record *record)
{
	size_t count = LEAST(record->words - 1U, STACK_MAX_FRAMES);
	struct stack *stack;

	if (!record->payload[0] || stacks_find(stacks, record->payload[0]))
		return;
	stack = memory_zeroed(1, sizeof(*stack) + count * sizeof(const struct frame *));
	stack->key = record->payload[0];
	for (; stack->count < count; stack->count++)
		stack->frames[stack->count] = frame_of(stacks, record->payload[1 + stack->count]);
	map_put(&stacks->stacks, stack->key, 0, stack);
}

void stacks_define(struct stacks *stacks, const struct record *definition)
{
	if (definition->kind == RECORD_OBJECT)
		define_object(stacks, (const void *)definition->payload);
	else if (definition->kind == RECORD_FRAME)
		define_frame(stacks, (const void *)definition->payload);
	else if (definition->kind == RECORD_PLACE)
		define_place(stacks, definition);
	else
		define_stack(stacks, definition);
}

const struct pool *stack_pool(const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->count && stack->frames[i]->object; i++)
		if (stack->frames[i]->object->origin != ORIGIN_RUNTIME)
			return stack->frames[i]->object->pool;
	return NULL;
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

void stacks_free(struct stacks *stacks)
{
	map_free(&stacks->objects, free_object);
	map_free(&stacks->frames, free_frame);
	map_free(&stacks->stacks, free);
}
