#include "views/page/page.h"

#include "views/page/parts.h"

#define DATA_GOES_HERE "{/* data */}"

static void (*const parts[])(struct page *page) = {
	page_findings, page_memory, page_kernels, page_times, page_run, page_frames,
};

/* Or 0, if none is known. */
static int64_t earliest_start(const struct page_input *input)
{
	int64_t earliest = 0;

	for (size_t i = 0; i < input->count; i++) {
		int64_t started_ns = input->recordings[i].started_ns;

		if (started_ns && (!earliest || started_ns < earliest))
			earliest = started_ns;
	}
	return earliest;
}

void page_html(struct text *out, const struct page_input *input)
{
	const char *template = (const char *)page_template, *gap = strstr(template, DATA_GOES_HERE);
	struct text data = {0};
	struct page page = {.input = input, .out = &data};

	page.sources.recorded_ns = earliest_start(input);
	text_char(&data, '{');
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		parts[i](&page);
	text_char(&data, '}');
	text_append(out, template, gap - template);
	page_embed(out, &data);
	text_add(out, gap + strlen(DATA_GOES_HERE));
	page_free(&page);
	text_free(&data);
}
