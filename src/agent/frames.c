#include "agent/frames.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/objects.h"
#include "agent/thread.h"
#include "base/hash.h"

static bool publish(const struct record *header, const void *bytes, size_t size, const char *string,
		    size_t length)
{
	return thread_publish_text(header, image_now(false), bytes, size, string, length);
}

uint64_t frames_publish(const struct record_frame *frame)
{
	return publish(&(struct record){.kind = RECORD_FRAME}, frame, sizeof(*frame), NULL, 0)
		       ? frame->key
		       : 0;
}

bool frames_publish_place(union frame_scratch *scratch, uint64_t frame, int index,
			  const char *function, const char *file, int line)
{
	size_t start = strnlen(function, PATH_MAX - 1) + 1, length = strnlen(file, PATH_MAX);

	memcpy(scratch->path, function, start - 1);
	scratch->path[start - 1] = '\0';
	memcpy(scratch->path + start, file, length);
	return publish(&(struct record){.kind = RECORD_PLACE, .function = index, .result = line},
		       &frame, sizeof(frame), scratch->path, start + length);
}

static bool line_has_address(const char *line, uintptr_t address)
{
	char *end;

	return address >= strtoul(line, &end, 16) && address < strtoul(end + 1, NULL, 16);
}

/* The loader has no name for the program, and only a relative one for "./plugin.so". */
static const char *mapped_path(uintptr_t address, char *buffer, size_t size)
{
	/* Not open() and read(), which are cancellation points. */
	long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC), got;
	const char *path = NULL;
	size_t kept = 0;

	while (fd >= 0 && !path && (got = syscall(SYS_read, fd, buffer + kept, size - kept)) > 0) {
		char *line = buffer, *end = buffer + kept + got;

		for (char *stop; !path && (stop = memchr(line, '\n', end - line));
		     line = stop + 1) {
			*stop = '\0';
			if (line_has_address(line, address))
				path = strchr(line, '/');
		}
		kept = path ? 0 : end - line;
		memmove(buffer, line, kept);
	}
	if (fd >= 0)
		syscall(SYS_close, fd);
	return path;
}

/* An interpreter shows on the native stack before it has any frame of its own. */
static void look_for_python(const struct object *object, union frame_scratch *scratch)
{
	python_find_in(object);
	if (!python_unsupported())
		return;
	snprintf(scratch->path, sizeof(scratch->path),
		 "culens cannot read the frames of Python %s, so its stacks are native only",
		 python_unsupported());
	image_note(NOTE_LIMIT, scratch->path);
}

uint64_t frames_define_object(struct known *known, union frame_scratch *scratch,
			      const struct object *object, uintptr_t inside)
{
	uint64_t hash = hash_word(RECORD_OBJECT, (uintptr_t)object->dynamic);
	struct record_object record = {.key = known_find(known, hash)};
	const char *path = NULL;
	const uint8_t *id;
	size_t id_size;

	if (record.key)
		return record.key;
	look_for_python(object, scratch);
	if (object->path[0] != '/')
		path = mapped_path(inside, scratch->path, sizeof(scratch->path));
	path = path ? path : object->path;
	id_size = object_build_id(object, &id);
	id_size = id_size > sizeof(record.build_id) ? 0 : id_size;
	if (id_size)
		memcpy(record.build_id, id, id_size);
	/* Without a build id, only the segments tell a library from its next build. */
	record.key =
		hash_bytes(hash_bytes(hash_string(RECORD_OBJECT, path), record.build_id, id_size),
			   object->segments, object->segment_count * sizeof(*object->segments)) |
		1;
	return publish(&(struct record){.kind = RECORD_OBJECT, .function = id_size}, &record,
		       sizeof(record), path, strnlen(path, PATH_MAX))
		       ? known_add(known, hash, record.key)
		       : 0;
}

uint64_t frames_define_native(struct known *known, union frame_scratch *scratch, uintptr_t resume)
{
	uint64_t hash = hash_word(RECORD_FRAME, resume);
	struct record_frame record = {.key = known_find(known, hash), .offset = resume};
	struct object object;

	if (record.key)
		return record.key;
	if (object_at((const void *)(resume - 1), &object)) {
		record.object = frames_define_object(known, scratch, &object, resume - 1);
		record.offset -= object.base;
		if (!record.object)
			return 0;
	}
	record.key = hash_word(hash_word(RECORD_FRAME, record.object), record.offset) | 1;
	return known_add(known, hash, frames_publish(&record));
}

uint64_t frames_define_python(struct known *known, union frame_scratch *scratch,
			      const struct python_frame *frame)
{
	uint64_t hash = hash_word(RECORD_PLACE, frame->identity), key = known_find(known, hash);
	struct python_source *source = &scratch->source;
	size_t length, file_length;
	uint32_t line;

	if (key)
		return key;
	python_describe(frame, source);
	line = source->line;
	length = strlen(source->function) + 1;
	file_length = strlen(source->file);
	memmove(scratch->path + length, source->file, file_length);
	length += file_length;
	key = hash_bytes(hash_word(RECORD_PLACE, line), scratch->path, length) | 1;
	return publish(&(struct record){.kind = RECORD_PLACE, .result = (int32_t)line}, &key,
		       sizeof(key), scratch->path, length)
		       ? known_add(known, hash, key)
		       : 0;
}
