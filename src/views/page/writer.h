/*
 * Writes a page's data within bounds: each string has a longest length, and each list a room.
 * The rooms of the outermost lists add up to 16 MiB.
 */
#ifndef CULENS_VIEWS_PAGE_WRITER_H
#define CULENS_VIEWS_PAGE_WRITER_H

#include "base/json.h"
#include "model/path.h"
#include "views/page/page.h"
#include "views/page/sources.h"

struct page {
	const struct page_input *input;
	struct text *out;
	struct text words;    /* For page_words. */
	size_t finding_count; /* The first so many are on the page. */

	/* Stacks name their frames by number. */
	struct text frames;
	struct map frame_numbers;
	struct path path;
	struct sources sources;
};

/* It ends at `most` items, or with the one that fills its room; their new frames count too. */
struct page_list {
	const char *key;
	size_t most, room;
	/* Adds members to the item's object. */
	void (*put)(struct page *page, const void *context, size_t index);
};

/* A member with "items", and how many are "left_out". Returns how many it has. */
size_t page_list(struct page *page, struct page_list list, const void *context, size_t count);

/* Moves `words` into a member, cut at its end if it is long. */
void page_words(struct page *page, const char *key);

/* A name from the program, which loses its middle if it is long; or NULL. */
void page_name(struct page *page, const char *key, const char *name);

/* Its "frames", innermost first and without the interpreter's, and which is the "lead"; or null. */
void page_stack(struct page *page, const char *key, const struct stack *stack);

/* The members "recording", "pid" and "device". */
void page_owner(struct page *page, size_t recording, const struct process *process, int device);

/* After the last stack: the member "frames". */
void page_frames(struct page *page);

/* Adds JSON so that nothing in it can end the script element that it is in. */
void page_embed(struct text *out, struct text *json);
void page_free(struct page *page);

#endif
