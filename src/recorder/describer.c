#include "recorder/describer.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/map.h"
#include "params/binary/read.h"
#include "params/compiler_errors.h"
#include "params/fingerprint.h"
#include "params/layout_json.h"
#include "params/limit.h"
#include "recorder/errands.h"
#include "recorder/object.h"
#include "symbols/binary.h"

#define MOST_REFUSED 20
/* Code that waits to be read. Past this, more is passed over. */
#define MAX_BACKLOG (4 * CODE_MAX_SIZE)
/* Distinct cubins and binaries. Past this, more are passed over. */
#define MAX_CODES 65536

/* A cubin or a binary. Once it has been loaded, only the errands' thread touches it. */
struct code {
	uint64_t key;
	struct record *object;	/* Of a binary that has yet to be read. */
	struct catalog catalog; /* Its kernels that have types. */
	struct map unsent;	/* Those, by fingerprint. */
};

/* What one image has loaded. Only the errands' thread touches it, but for its keys. */
struct loaded {
	struct map keys;
	LIST(struct code *) unread;
	struct map candidates; /* By fingerprint and a count from 0: code with such a kernel. */
};

struct question {
	errand *run;
	struct describer *describer;
	struct loaded *loaded;
	struct code *code;
	uint32_t image;
	enum code_kind kind;
	uint64_t key; /* Of code; or a kernel's fingerprint. */
	struct text bytes;
};

struct describer {
	struct errands *errands;
	struct map code, images; /* By key; and what each has loaded. */
	struct map compiled;	 /* The keys of code without types that has been read lately. */
	bool is_full;
	/* A kernel's code may have been loaded by a thread whose ring has yet to be drained. */
	LIST(struct question) held;
	_Atomic size_t backlog;
};

struct describer *describer_create(void)
{
	struct describer *describer = memory_zeroed(1, sizeof(*describer));

	describer->errands = errands_create();
	return describer;
}

static void note_loss(void *unused, struct text *answers)
{
	static const char note[] =
		"some device code was too large, or came too fast or in too many parts, for its kernels' parameters to be described";
	size_t start =
		answer_begin(answers, &(struct record){.kind = RECORD_NOTE, .result = NOTE_LIMIT});

	(void)unused;
	text_append(answers, note, sizeof(note));
	answer_end(answers, start);
}

static void answer(struct text *answers, enum layout_purpose purpose, uint64_t key,
		   const struct signature *kernels, size_t count)
{
	struct text json = {0};

	text_add(&json, "{\"schema\":1,\"kernels\":[");
	for (size_t i = 0; i < count; i++) {
		text_add(&json, i ? ",{" : "{");
		layout_json_write(&json, &kernels[i]);
		text_char(&json, '}');
	}
	text_add(&json, "]}");
	if (json.length > LAYOUT_MAX_TEXT) {
		note_loss(NULL, answers);
		json.length = 0;
	}
	for (struct record_piece piece = {key, json.length, 0}; piece.offset < piece.size;
	     piece.offset += PIECE_SIZE) {
		size_t start = answer_begin(
			answers, &(struct record){.kind = RECORD_LAYOUT, .function = purpose});

		text_append(answers, &piece, sizeof(piece));
		text_append(answers, json.bytes + piece.offset, piece_length(&piece));
		answer_end(answers, start);
	}
	text_free(&json);
}

static void answer_refused(struct text *answers, uint64_t key, struct catalog *catalog)
{
	size_t count = 0;

	for (size_t i = 0; i < catalog->kernels.count && count < MOST_REFUSED; i++) {
		struct limit limit = limit_of(&catalog->kernels.items[i]);

		if (limit_is_exceeded(&limit))
			catalog->kernels.items[count++] = catalog->kernels.items[i];
	}
	if (count)
		answer(answers, LAYOUT_OF_REFUSED, key, catalog->kernels.items, count);
}

/* The first wins: a cubin's own debug information comes before the host's. */
static void index_kernels(struct code *code)
{
	struct signature *kernels = code->catalog.kernels.items;

	for (size_t i = code->catalog.kernels.count; i--;)
		map_put(&code->unsent, signature_fingerprint(&kernels[i]), 0, &kernels[i]);
}

/* Code that cannot be read costs a detail, and what was sound in it still counts. */
static void read_bytes(void *context, struct text *answers)
{
	struct question *question = context;
	struct read_options options = {.typed_only = question->code};
	struct catalog catalog = {0};
	struct error ignored;

	if (question->kind == CODE_LOG)
		compiler_errors_read(question->bytes.bytes, question->bytes.length, &catalog);
	else
		params_read_memory(question->bytes.bytes, question->bytes.length, "memory",
				   &options, &catalog, &ignored);
	for (size_t i = 0; i < catalog.kernels.count; i++)
		catalog.kernels.items[i].origin = NULL;
	if (!question->code) {
		answer_refused(answers, question->key, &catalog);
	} else if (catalog.kernels.count) {
		catalog_adopt(&question->code->catalog, &catalog);
		index_kernels(question->code);
	}
	question->describer->backlog -= question->bytes.length;
	text_free(&question->bytes);
	catalog_free(&catalog);
}

/* Unless it has been rebuilt since it was loaded. */
static void read_binary(struct code *code)
{
	const struct record_object *object = (const void *)code->object->payload;
	struct binary *binary = binary_open(object_open(object), object->path, object->build_id,
					    code->object->function);
	struct error ignored;

	if (binary)
		params_read_file(object->path, &(struct read_options){.typed_only = true},
				 &code->catalog, &ignored);
	index_kernels(code);
	binary_close(binary);
	free(code->object);
	code->object = NULL;
}

static void add_loaded(void *context, struct text *answers)
{
	struct question *question = context;

	(void)answers;
	*list_push(&question->loaded->unread) = question->code;
}

static void add_candidates(struct loaded *loaded, struct code *code)
{
	if (code->object)
		read_binary(code);
	for (size_t i = 0; i < code->catalog.kernels.count; i++) {
		uint64_t fingerprint = signature_fingerprint(&code->catalog.kernels.items[i]),
			 rank = 0;

		while (map_get(&loaded->candidates, fingerprint, rank))
			rank++;
		map_put(&loaded->candidates, fingerprint, rank, code);
	}
}

/* Which code a launch meant is the model's to tell, so all that could be meant are described. */
static void describe_kernel(void *context, struct text *answers)
{
	struct question *question = context;
	struct loaded *loaded = question->loaded;
	struct code *code;

	while (loaded->unread.count)
		add_candidates(loaded, loaded->unread.items[--loaded->unread.count]);
	for (uint64_t rank = 0; (code = map_remove(&loaded->candidates, question->key, rank));
	     rank++) {
		const struct signature *kernel = map_remove(&code->unsent, question->key, 0);

		if (kernel)
			answer(answers, LAYOUT_OF_LAUNCHED, code->key, kernel, 1);
	}
}

static void free_loaded(void *context)
{
	struct loaded *loaded = context;

	free(loaded->unread.items);
	map_free(&loaded->keys, NULL);
	map_free(&loaded->candidates, NULL);
	free(loaded);
}

static void forget_image(void *context, struct text *answers)
{
	(void)answers;
	free_loaded(((struct question *)context)->loaded);
}

/* NULL if there is no room for more. */
static struct code *add_code(struct describer *describer, uint64_t key)
{
	struct code *code;

	if (describer->code.count == MAX_CODES) {
		if (!describer->is_full)
			errands_add(describer->errands, note_loss, "", 0);
		describer->is_full = true;
		return NULL;
	}
	code = map_get_or_add(&describer->code, key, 0, sizeof(*code));
	code->key = key;
	return code;
}

static void see_object(struct describer *describer, const struct record *record)
{
	uint64_t key = record->payload[0];
	struct code *code = map_get(&describer->code, key, 0) ? NULL : add_code(describer, key);

	if (code)
		code->object = memory_copy(record, record_size(record));
}

/* Returns whether that code is new, and there is room for it. */
static bool admit(struct question *question)
{
	struct describer *describer = question->describer;

	if (map_get(&describer->compiled, question->key, 0) ||
	    map_get(&describer->code, question->key, 0))
		return false;
	if (describer->backlog + question->bytes.length > MAX_BACKLOG) {
		errands_add(describer->errands, note_loss, "", 0);
		return false;
	}
	if (question->kind == CODE_WITH_TYPES) {
		question->code = add_code(describer, question->key);
		return question->code;
	}
	if (describer->compiled.count == MAX_CODES)
		map_clear(&describer->compiled);
	map_put(&describer->compiled, question->key, 0, describer);
	return true;
}

static void see_piece(struct question question, const struct record_piece *piece,
		      struct pieces *pieces)
{
	struct describer *describer = question.describer;

	if (!pieces_add(pieces, piece))
		return;
	question.key = piece->key;
	question.bytes = pieces->whole;
	pieces->whole = (struct text){0};
	if (!question.bytes.length || !admit(&question)) {
		text_free(&question.bytes);
		return;
	}
	describer->backlog += question.bytes.length;
	errands_add(describer->errands, read_bytes, &question, sizeof(question));
}

static void see_load(struct question question, const struct record_loaded *loaded)
{
	struct describer *describer = question.describer;

	question.code = map_get(&describer->code, loaded->code, 0);
	if (!question.code)
		return;
	question.loaded =
		map_get_or_add(&describer->images, question.image, 0, sizeof(*question.loaded));
	if (!map_put(&question.loaded->keys, loaded->code, 0, describer))
		errands_add(describer->errands, add_loaded, &question, sizeof(question));
}

void describer_see(struct describer *describer, uint32_t image, const struct record *record,
		   struct pieces *pieces)
{
	struct question question = {.describer = describer, .image = image};
	const void *payload = record->payload;

	if (record->kind == RECORD_OBJECT) {
		see_object(describer, record);
	} else if (record->kind == RECORD_CODE) {
		question.kind = record->function;
		see_piece(question, payload, pieces);
	} else if (record->kind == RECORD_LOADED) {
		see_load(question, payload);
	} else if (record->kind == RECORD_KERNEL && record_kernel_params(payload)) {
		question.run = describe_kernel;
		question.key = kernel_fingerprint(payload);
		*list_push(&describer->held) = question;
	}
}

void describer_forget(struct describer *describer, uint32_t image)
{
	*list_push(&describer->held) = (struct question){.run = forget_image, .image = image};
}

bool describer_send(struct describer *describer, struct event_sink sink, uint64_t now_ns,
		    int64_t patience_ns)
{
	for (size_t i = 0; i < describer->held.count; i++) {
		struct question *question = &describer->held.items[i];

		question->loaded = question->run == forget_image
					   ? map_remove(&describer->images, question->image, 0)
					   : map_get(&describer->images, question->image, 0);
		if (question->loaded)
			errands_add(describer->errands, question->run, question, sizeof(*question));
	}
	describer->held.count = 0;
	return errands_send(describer->errands, sink, now_ns, patience_ns);
}

static void free_code(void *context)
{
	struct code *code = context;

	catalog_free(&code->catalog);
	map_free(&code->unsent, NULL);
	free(code->object);
	free(code);
}

void describer_destroy(struct describer *describer)
{
	errands_destroy(describer->errands);
	map_free(&describer->images, free_loaded);
	map_free(&describer->code, free_code);
	map_free(&describer->compiled, NULL);
	free(describer->held.items);
	free(describer);
}
