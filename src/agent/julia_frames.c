/*
 * Only Julia has the debug information of what it compiles, and asking for it allocates and takes
 * a lock. So each frame is asked about once, and only where Julia's own stacktrace() could run.
 */
#include "agent/julia_frames.h"

#include <stdio.h>
#include <stdlib.h>

#include "agent/peek.h"
#include "agent/thread.h"
#include "agent/unwind.h"
#include "base/hash.h"
#include "base/prefix.h"

#define TOP_LEVEL "top-level scope"
#define MOST_INLINED 64

/* Another process may have other code at this address. */
static uint64_t key_of(uintptr_t resume)
{
	return hash_word(hash_word(RECORD_FRAME, image.epoch), resume) | 1;
}

static bool is_compiled(uintptr_t resume)
{
	struct object object;
	void *function;

	return !object_at((const void *)(resume - 1), &object) &&
	       julia_find_fde(resume - 1, &function);
}

uint64_t julia_define_frame(struct known *known, union frame_scratch *scratch,
			    struct julia_unnamed *unnamed, uintptr_t resume)
{
	uint64_t hash = hash_word(RECORD_FRAME, resume), key = known_find(known, hash);

	if (key)
		return key;
	if (!julia.describe || !is_compiled(resume))
		return frames_define_native(known, scratch, resume);
	key = frames_publish(&(struct record_frame){.key = key_of(resume), .offset = resume});
	/* If there is no room it stays unknown, so that its next stack tries again. */
	if (!key || unnamed->count == JULIA_MAX_UNNAMED)
		return key;
	unnamed->resumes[unnamed->count++] = resume;
	return known_add(known, hash, key);
}

/*
 * The compiler and libunwind run under the lock that we would take. The loader has locks that its
 * holder may wait for, and so has libc where it is the one that allocates. A signal may have
 * interrupted any of them, and exit destroys what LLVM needs.
 */
static bool forbids_asking(const struct object *object, uintptr_t resume, bool innermost)
{
	if (object_is_named(object, "libc.so"))
		return innermost || unwind_is_irregular(resume) ||
		       unwind_function_at(resume) == object_symbol(object, "exit") ||
		       unwind_function_at(resume) == object_symbol(object, "dl_iterate_phdr");
	return julia_is_compiler(object) || object_is_named(object, "libunwind") ||
	       object_is_named(object, "ld-linux");
}

/* Julia's own code never runs under that lock, so only what it has called since can matter. */
static bool may_ask(union frame_scratch *scratch)
{
	size_t limit = ARRAY_SIZE(scratch->frames), count;
	struct object object;

	/* In the child of a fork, the lock may be held by a thread that is not there. */
	if (image.pid != julia.pid || image.shared->exited)
		return false;
	count = unwind(cpu_follow(CPU_LINK()), scratch->frames, limit, limit);
	for (size_t i = 0; i < count; i++) {
		uintptr_t resume = scratch->frames[i].resume;

		if (!object_at((const void *)(resume - 1), &object))
			return is_compiled(resume);
		if (forbids_asking(&object, resume, i == 0))
			return false;
		if (julia_is_image(&object))
			return true;
	}
	return false;
}

/* A wrapper has no debug information, and gets a place without names. */
static bool publish_places(union frame_scratch *scratch, uintptr_t resume)
{
	struct julia_place *places = NULL;
	int count = julia.describe(&places, resume - 1, true, false), index = 0;
	bool published = true;

	for (int i = 0; i < count; i++) {
		const struct julia_place *place = &places[i];
		const char *file = place->file ? place->file : "";

		/* As the recorder gives those of an image. */
		if (starts_with(file, "./"))
			file += strlen("./");
		if (published && (i < MOST_INLINED - 1 || i == count - 1))
			published = frames_publish_place(scratch, key_of(resume), index++,
							 place->function ? place->function : "",
							 file, MOST(place->line, 0));
		free(place->function);
		free(place->file);
	}
	free(places);
	return published;
}

void julia_name_frames(struct julia_unnamed *unnamed, union frame_scratch *scratch)
{
	static _Atomic uint32_t noted_in;

	if (!julia.describe && image_is_new_to(&noted_in)) {
		snprintf(
			scratch->path, sizeof(scratch->path),
			"culens cannot name the code that Julia %.32s compiles, so its stacks have "
			"addresses there",
			julia.version);
		image_note(NOTE_LIMIT, scratch->path);
	}
	if (!unnamed->count || !may_ask(scratch))
		return;
	while (unnamed->count && publish_places(scratch, unnamed->resumes[unnamed->count - 1]))
		unnamed->count--;
}

struct julia_statement julia_statement_in(const struct native_frame *frames, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (julia_evaluates_at(frames[i].resume))
			return (struct julia_statement){*julia.file, *julia.line, i};
	return (struct julia_statement){0};
}

uint64_t julia_define_statement(struct known *known, union frame_scratch *scratch,
				struct julia_statement statement)
{
	uint64_t hash =
		hash_word(hash_word(RECORD_PLACE, (uintptr_t)statement.file), statement.line);
	uint64_t key = known_find(known, hash);

	if (key)
		return key;
	/* Any thread may have set it. An expression that has no lines leaves "none". */
	if (statement.line <= 0 || peek_string_length(statement.file, PATH_MAX) >= PATH_MAX ||
	    !strcmp(statement.file, "none"))
		return 0;
	key = hash_string(hash_word(RECORD_FRAME, statement.line), statement.file) | 1;
	return frames_publish(&(struct record_frame){.key = key}) &&
			       frames_publish_place(scratch, key, 0, TOP_LEVEL, statement.file,
						    statement.line)
		       ? known_add(known, hash, key)
		       : 0;
}
