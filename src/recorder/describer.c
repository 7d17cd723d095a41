#include "recorder/describer.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/map.h"
#include "params/compiler_errors.h"
#include "params/fingerprint.h"
#include "params/layout_json.h"
#include "params/limit.h"
#include "params/read.h"
#include "recorder/errands.h"

#define MOST_REFUSED 20
/* Code that waits to be read. Past this, more is passed over. */
#define MAX_BACKLOG (4 * CODE_MAX_SIZE)

/* Only the errands' thread touches the contents of these two. */
struct binary_code {
	char *path;
	bool is_read;
	struct catalog catalog; /* Its kernels that have types. */
	struct map by_fingerprint;
};

struct image_code {
	LIST(struct binary_code *) binaries;
	struct map cubins; /* By fingerprint: the JSON of a kernel from the latest cubin that has
			      it. */
	struct map sent;   /* By fingerprint. The values mean nothing. */
};

struct question {
	errand *run;
	struct describer *describer;
	struct image_code *code;
	struct binary_code *binary;
	uint32_t image;
	enum code_kind kind;
	uint64_t key; /* Of code; or a kernel's fingerprint. */
	struct text bytes;
};

struct describer {
	struct errands *errands;
	struct map binaries; /* By the object's key. */
	struct map images;
	struct map known; /* Code by its key, and binaries by theirs and an image. */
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

static void answer(struct text *answers, enum layout_purpose purpose, uint64_t key,
		   const char *json)
{
	struct record_piece piece = {key, strnlen(json, LAYOUT_MAX_TEXT + 1), 0};

	for (; piece.size <= LAYOUT_MAX_TEXT && piece.offset < piece.size;
	     piece.offset += PIECE_SIZE) {
		size_t start = answer_begin(
			answers, &(struct record){.kind = RECORD_LAYOUT, .function = purpose});

		text_append(answers, &piece, sizeof(piece));
		text_append(answers, json + piece.offset, piece_length(&piece));
		answer_end(answers, start);
	}
}

static char *json_of(const struct signature *kernels, size_t count)
{
	struct text json = {0};

	text_add(&json, "{\"schema\":1,\"kernels\":[");
	for (size_t i = 0; i < count; i++) {
		text_add(&json, i ? ",{" : "{");
		layout_json_write(&json, &kernels[i]);
		text_char(&json, '}');
	}
	text_add(&json, "]}");
	return text_string(&json);
}

static void answer_refused(struct text *answers, uint64_t key, struct catalog *catalog)
{
	size_t count = 0;
	char *json;

	for (size_t i = 0; i < catalog->kernels.count && count < MOST_REFUSED; i++) {
		struct limit limit = limit_of(&catalog->kernels.items[i]);

		if (limit_is_exceeded(&limit))
			catalog->kernels.items[count++] = catalog->kernels.items[i];
	}
	if (!count)
		return;
	json = json_of(catalog->kernels.items, count);
	answer(answers, LAYOUT_OF_REFUSED, key, json);
	free(json);
}

static void learn_cubin(struct image_code *code, const struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->kernels.count; i++) {
		const struct signature *kernel = &catalog->kernels.items[i];

		free(map_put(&code->cubins, signature_fingerprint(kernel), 0, json_of(kernel, 1)));
		map_remove(&code->sent, signature_fingerprint(kernel), 0);
	}
}

/* Code that cannot be read costs a detail, and what was sound in it still counts. */
static void read_code(void *context, struct text *answers)
{
	struct question *question = context;
	struct read_options options = {.typed_only = question->kind == CODE_WITH_TYPES};
	struct catalog catalog = {0};
	struct error ignored;

	if (question->kind == CODE_LOG)
		compiler_errors_read(question->bytes.bytes, question->bytes.length, &catalog);
	else
		params_read_memory(question->bytes.bytes, question->bytes.length, "memory",
				   &options, &catalog, &ignored);
	for (size_t i = 0; i < catalog.kernels.count; i++)
		catalog.kernels.items[i].origin = NULL;
	if (options.typed_only)
		learn_cubin(question->code, &catalog);
	else
		answer_refused(answers, question->key, &catalog);
	question->describer->backlog -= question->bytes.length;
	text_free(&question->bytes);
	catalog_free(&catalog);
}

static void add_binary(void *context, struct text *answers)
{
	struct question *question = context;

	(void)answers;
	*list_push(&question->code->binaries) = question->binary;
}

static const struct signature *find_in_binary(struct binary_code *binary, uint64_t fingerprint)
{
	struct catalog *catalog = &binary->catalog;
	struct error ignored;

	if (!binary->is_read) {
		binary->is_read = true;
		params_read_file(binary->path, &(struct read_options){.typed_only = true}, catalog,
				 &ignored);
		/* The first wins: a cubin's own debug information comes before the host's. */
		for (size_t i = catalog->kernels.count; i--;)
			map_put(&binary->by_fingerprint,
				signature_fingerprint(&catalog->kernels.items[i]), 0,
				&catalog->kernels.items[i]);
	}
	return map_get(&binary->by_fingerprint, fingerprint, 0);
}

static void describe_kernel(void *context, struct text *answers)
{
	struct question *question = context;
	struct image_code *code = question->code;
	const struct signature *kernel = NULL;
	char *json;

	if (map_get(&code->sent, question->key, 0))
		return;
	json = map_remove(&code->cubins, question->key, 0);
	for (size_t i = code->binaries.count; !json && !kernel && i--;)
		kernel = find_in_binary(code->binaries.items[i], question->key);
	if (kernel)
		json = json_of(kernel, 1);
	if (!json)
		return;
	map_put(&code->sent, question->key, 0, code);
	answer(answers, LAYOUT_OF_LAUNCHED, question->image, json);
	free(json);
}

static void free_image(void *context)
{
	struct image_code *code = context;

	free(code->binaries.items);
	map_free(&code->cubins, free);
	map_free(&code->sent, NULL);
	free(code);
}

static void forget_image(void *context, struct text *answers)
{
	(void)answers;
	free_image(((struct question *)context)->code);
}

static void see_object(struct describer *describer, const struct record_object *object)
{
	struct binary_code *binary =
		map_get_or_add(&describer->binaries, object->key, 0, sizeof(*binary));

	if (!binary->path)
		binary->path = memory_string(object->path, strlen(object->path));
}

static void see_code(struct describer *describer, struct question question,
		     const struct record_piece *piece, struct pieces *pieces)
{
	bool is_of_image = question.kind == CODE_IN_OBJECT || question.kind == CODE_WITH_TYPES;

	if (!pieces_add(pieces, piece))
		return;
	question.key = piece->key;
	question.bytes = pieces->whole;
	pieces->whole = (struct text){0};
	if (question.kind == CODE_IN_OBJECT)
		question.binary = map_get(&describer->binaries, piece->key, 0);
	if ((question.kind == CODE_IN_OBJECT) != (question.binary && !piece->size) ||
	    describer->backlog + piece->size > MAX_BACKLOG ||
	    map_put(&describer->known, piece->key, is_of_image ? question.image : 0, describer)) {
		text_free(&question.bytes);
		return;
	}
	if (is_of_image)
		question.code = map_get_or_add(&describer->images, question.image, 0,
					       sizeof(*question.code));
	describer->backlog += piece->size;
	errands_add(describer->errands, question.binary ? add_binary : read_code, &question,
		    sizeof(question));
}

void describer_see(struct describer *describer, uint32_t image, const struct record *record,
		   struct pieces *pieces)
{
	struct question question = {.describer = describer, .image = image};
	const struct record_kernel *kernel = (const void *)record->payload;

	if (record->kind == RECORD_OBJECT) {
		see_object(describer, (const void *)record->payload);
	} else if (record->kind == RECORD_CODE) {
		question.kind = record->function;
		see_code(describer, question, (const void *)record->payload, pieces);
	} else if (record->kind == RECORD_KERNEL && record_kernel_params(kernel)) {
		question.run = describe_kernel;
		question.key = kernel_fingerprint(kernel);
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

		question->code = question->run == forget_image
					 ? map_remove(&describer->images, question->image, 0)
					 : map_get(&describer->images, question->image, 0);
		if (question->code)
			errands_add(describer->errands, question->run, question, sizeof(*question));
	}
	describer->held.count = 0;
	return errands_send(describer->errands, sink, now_ns, patience_ns);
}

static void free_binary(void *context)
{
	struct binary_code *binary = context;

	catalog_free(&binary->catalog);
	map_free(&binary->by_fingerprint, NULL);
	free(binary->path);
	free(binary);
}

void describer_destroy(struct describer *describer)
{
	errands_destroy(describer->errands);
	map_free(&describer->images, free_image);
	map_free(&describer->binaries, free_binary);
	map_free(&describer->known, NULL);
	free(describer->held.items);
	free(describer);
}
