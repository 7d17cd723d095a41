#include "recorder/namer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "recorder/errands.h"
#include "symbols/binary.h"

#define MAX_NAME (4 * KIB)

/* Once a frame in it has been asked for, only the naming thread touches it. */
struct file {
	int fd; /* Until the binary is opened. */
	struct binary *binary;
	struct record *record;
};

struct question {
	struct file *file;
	uint64_t frame, offset;
};

struct namer {
	struct map files, frames; /* By key. The values of the second mean nothing. */
	struct errands *errands;
};

struct namer *namer_create(void)
{
	struct namer *namer = memory_zeroed(1, sizeof(*namer));

	namer->errands = errands_create();
	return namer;
}

static void append_name(struct text *out, const char *name)
{
	text_append(out, name, name ? strnlen(name, MAX_NAME) : 0);
	text_char(out, '\0');
}

static void append_place(struct text *out, uint64_t frame, size_t index,
			 const struct source_place *place)
{
	struct record header = {RECORD_PLACE, 0, 0, index, 0, (int32_t)place->line, 0};
	size_t start = answer_begin(out, &header);

	text_append(out, &frame, sizeof(frame));
	append_name(out, place->function);
	append_name(out, place->file);
	answer_end(out, start);
}

static void name_frame(void *context, struct text *answers)
{
	const struct question *question = context;
	struct source_place places[BINARY_MAX_INLINED];
	struct file *file = question->file;
	const struct record_object *object = (const void *)file->record->payload;
	size_t count = 0;

	if (file->fd >= 0)
		file->binary = binary_open(file->fd, object->path, object->build_id,
					   file->record->function);
	file->fd = -1;
	/* A return address is just past its call, which may be the last of its line or function. */
	if (file->binary)
		count = binary_resolve(file->binary, question->offset - 1, places);
	for (size_t i = 0; i < count; i++)
		append_place(answers, question->frame, i, &places[i]);
}

static void see_object(struct namer *namer, const struct record *record)
{
	const struct record_object *object = (const void *)record->payload;
	struct stat status;
	struct file *file;

	if (map_get(&namer->files, object->key, 0))
		return;
	file = memory_zeroed(1, sizeof(*file));
	file->record = memory_copy(record, record_size(record));
	file->fd = !stat(object->path, &status) && S_ISREG(status.st_mode)
			   ? open(object->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
			   : -1;
	map_put(&namer->files, object->key, 0, file);
}

static void see_frame(struct namer *namer, const struct record_frame *frame)
{
	struct file *file = map_get(&namer->files, frame->object, 0);

	if (file && !map_put(&namer->frames, frame->key, 0, namer))
		errands_add(namer->errands, name_frame,
			    &(struct question){file, frame->key, frame->offset},
			    sizeof(struct question));
}

void namer_see(struct namer *namer, const struct record *record)
{
	if (record->kind == RECORD_OBJECT)
		see_object(namer, record);
	else if (record->kind == RECORD_FRAME)
		see_frame(namer, (const void *)record->payload);
}

bool namer_send(struct namer *namer, struct event_sink sink, uint64_t now_ns, int64_t patience_ns)
{
	return errands_send(namer->errands, sink, now_ns, patience_ns);
}

static void close_file(void *context)
{
	struct file *file = context;

	if (file->fd >= 0)
		close(file->fd);
	binary_close(file->binary);
	free(file->record);
	free(file);
}

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	errands_destroy(namer->errands);
	map_free(&namer->files, close_file);
	map_free(&namer->frames, NULL);
	free(namer);
}
