#include "recorder/namer.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "recorder/errands.h"
#include "recorder/object.h"
#include "symbols/binary.h"

#define MAX_NAME (4 * KIB)
/* A program that compiles as it runs may load a new library every few seconds, for days. */
#define MAX_OPEN_FILES 256
#define MAX_FILES 65536
/* Past this they are forgotten, and one that comes again is named again. */
#define MAX_FRAMES (1 << 18)

/* Once a frame in it has been asked for, only the naming thread touches it. */
struct opened {
	int fd; /* Until the binary is opened. */
	struct binary *binary;
	struct record *record;
};

struct file {
	struct record *record;
	struct opened *opened; /* Or NULL. */
	uint64_t last_use;
};

struct question {
	struct opened *file;
	uint64_t frame, offset;
};

struct namer {
	struct map files, frames; /* By key. The values of the second mean nothing. */
	LIST(struct file *) open;
	uint64_t uses;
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
	struct opened *file = question->file;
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

static void close_opened(void *context, struct text *answers)
{
	struct opened *opened = ((struct question *)context)->file;

	(void)answers;
	if (opened->fd >= 0)
		close(opened->fd);
	binary_close(opened->binary);
	free(opened->record);
	free(opened);
}

/* It is closed after the frames that have been asked for. */
static void close_least_used(struct namer *namer)
{
	struct file **open = namer->open.items;
	size_t least = 0;

	for (size_t i = 1; i < namer->open.count; i++)
		if (open[i]->last_use < open[least]->last_use)
			least = i;
	errands_add(namer->errands, close_opened, &(struct question){.file = open[least]->opened},
		    sizeof(struct question));
	open[least]->opened = NULL;
	open[least] = open[--namer->open.count];
}

static struct opened *use_file(struct namer *namer, struct file *file)
{
	const struct record_object *object = (const void *)file->record->payload;

	file->last_use = ++namer->uses;
	if (file->opened)
		return file->opened;
	if (namer->open.count == MAX_OPEN_FILES)
		close_least_used(namer);
	file->opened = memory_zeroed(1, sizeof(*file->opened));
	file->opened->record = memory_copy(file->record, record_size(file->record));
	file->opened->fd = object_open(object);
	*list_push(&namer->open) = file;
	return file->opened;
}

static void free_file(void *context)
{
	struct file *file = context;

	if (file->opened)
		close_opened(&(struct question){.file = file->opened}, NULL);
	free(file->record);
	free(file);
}

/* Those that were used longest ago: at least half, since each use is of one file. */
static void forget_old_files(struct namer *namer)
{
	struct map kept = {0};

	for (size_t i = 0; i < namer->files.capacity; i++) {
		struct file *file = namer->files.entries[i].value;

		if (file && (file->opened || file->last_use + MAX_FILES / 2 > namer->uses))
			map_put(&kept, namer->files.entries[i].major, 0, file);
		else if (file)
			free_file(file);
	}
	map_free(&namer->files, NULL);
	namer->files = kept;
}

static void see_object(struct namer *namer, const struct record *record)
{
	struct file *file;

	if (namer->files.count == MAX_FILES)
		forget_old_files(namer);
	file = map_get_or_add(&namer->files, record->payload[0], 0, sizeof(*file));
	if (!file->record)
		file->record = memory_copy(record, record_size(record));
	use_file(namer, file);
}

static void see_frame(struct namer *namer, const struct record_frame *frame)
{
	struct file *file = map_get(&namer->files, frame->object, 0);

	if (namer->frames.count == MAX_FRAMES)
		map_clear(&namer->frames);
	if (file && !map_put(&namer->frames, frame->key, 0, namer))
		errands_add(namer->errands, name_frame,
			    &(struct question){use_file(namer, file), frame->key, frame->offset},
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

void namer_destroy(struct namer *namer)
{
	if (!namer)
		return;
	errands_destroy(namer->errands);
	map_free(&namer->files, free_file);
	free(namer->open.items);
	map_free(&namer->frames, NULL);
	free(namer);
}
