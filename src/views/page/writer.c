#include "views/page/writer.h"

#include "base/hash.h"
#include "params/short_name.h"
#include "views/ranks.h"

#define LONGEST_WORDS (16 * KIB)
#define LONGEST_NAME (4 * KIB)
#define FUNCTION_WIDTH 160
#define PATH_WIDTH 240
#define MOST_STEPS 256
#define LESS_THAN "\\u003c"

void page_embed(struct text *out, struct text *json)
{
	for (const char *at = text_string(json), *end; *at; at = end + !!*end) {
		end = strchrnul(at, '<');
		text_append(out, at, end - at);
		text_add(out, *end ? LESS_THAN : "");
	}
}

static size_t embedded_size(const struct text *text, size_t from)
{
	size_t size = 0;

	for (; from < text->length; from++)
		size += text->bytes[from] == '<' ? strlen(LESS_THAN) : 1;
	return size;
}

size_t page_list(struct page *page, struct page_list list, const void *context, size_t count)
{
	struct text *out = page->out;
	size_t shown = 0;

	json_open(out, list.key, '{');
	json_open(out, "items", '[');
	for (size_t used = 0; shown < LEAST(count, list.most) && used < list.room; shown++) {
		size_t item = out->length, frames = page->frames.length;

		json_open(out, NULL, '{');
		list.put(page, context, shown);
		text_char(out, '}');
		used += embedded_size(out, item) + embedded_size(&page->frames, frames);
	}
	text_char(out, ']');
	json_number(out, "left_out", count - shown);
	text_char(out, '}');
	return shown;
}

static void move_words(struct text *out, const char *key, struct text *words)
{
	size_t length = words->length;

	if (length > LONGEST_WORDS) {
		words->length = LONGEST_WORDS;
		text_format(words, "... (%zu more bytes)", length - LONGEST_WORDS);
	}
	json_string(out, key, text_string(words));
	words->length = 0;
}

void page_words(struct page *page, const char *key)
{
	move_words(page->out, key, &page->words);
}

void page_name(struct page *page, const char *key, const char *name)
{
	if (!name) {
		json_string(page->out, key, NULL);
		return;
	}
	short_ends(&page->words, name, LONGEST_NAME);
	page_words(page, key);
}

static void define_frame(struct page *page, const struct step *step, bool is_quoted)
{
	const struct place *place = &step->place;
	struct text *out = &page->frames, *words = &page->words;

	text_add(out, out->length ? ",{" : "{");
	short_name(words, place->function ? place->function : "", FUNCTION_WIDTH);
	move_words(out, "function", words);
	if (place->file) {
		short_ends(words, place->file, PATH_WIDTH);
		move_words(out, "file", words);
		json_number(out, "line", place->line);
	} else {
		short_ends(words, step->frame->object ? step->frame->object->name : "", PATH_WIDTH);
		text_add(words, words->length ? "+" : "");
		text_hex(words, step->frame->offset);
		move_words(out, "file", words);
	}
	if (place->origin == ORIGIN_USER)
		json_bool(out, "user", true);
	if (is_quoted)
		sources_quote(&page->sources, out, place->file, place->line);
	text_char(out, '}');
}

static size_t number_frame(struct page *page, const struct step *step, bool is_lead)
{
	bool is_quoted = is_lead && step->place.file && step->place.origin == ORIGIN_USER;
	uint64_t where = step->place.file ? step->place.hash : (uintptr_t)step->frame;
	uint64_t how = hash_string(step->place.origin * 2 + is_quoted, step->place.function);
	uintptr_t after = (uintptr_t)map_get(&page->frame_numbers, where, how);

	if (!after) {
		after = page->frame_numbers.count + 1;
		map_put(&page->frame_numbers, where, how, (void *)after);
		define_frame(page, step, is_quoted);
	}
	return after - 1;
}

void page_stack(struct page *page, const char *key, const struct stack *stack)
{
	struct path *path = &page->path;
	struct text *out = page->out;
	size_t shown = 0, lead = 0, left_out;

	path_expand_stack(path, stack);
	if (!path->steps.count) {
		json_string(out, key, NULL);
		return;
	}
	json_open(out, key, '{');
	json_open(out, "frames", '[');
	left_out = path->lead - LEAST(path->lead, MOST_STEPS / 2);
	for (size_t i = left_out; i < path->steps.count; i++) {
		const struct step *step = &path->steps.items[i];

		if (i == path->lead)
			lead = shown;
		else if (step->place.origin == ORIGIN_INTERPRETER)
			continue;
		if (shown++ < MOST_STEPS)
			json_number(out, NULL, number_frame(page, step, i == path->lead));
		else
			left_out++;
	}
	text_char(out, ']');
	json_number(out, "lead", lead);
	if (left_out)
		json_number(out, "left_out", left_out);
	text_char(out, '}');
}

void page_owner(struct page *page, size_t recording, const struct process *process, int device)
{
	page_name(page, "recording", page->input->recordings[recording].path);
	json_number(page->out, "pid", process->pid);
	rank_label(&page->words, process, "");
	page_words(page, "rank");
	json_device(page->out, device);
}

void page_frames(struct page *page)
{
	json_open(page->out, "frames", '[');
	text_append(page->out, page->frames.bytes, page->frames.length);
	text_char(page->out, ']');
}

void page_free(struct page *page)
{
	text_free(&page->words);
	text_free(&page->frames);
	map_free(&page->frame_numbers, NULL);
	path_free(&page->path);
	sources_free(&page->sources);
}
