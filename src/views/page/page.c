#include "views/page/page.h"

#include "views/page/parts.h"

#define DATA_GOES_HERE "{/* data */}"

static void (*const parts[])(struct page *page) = {
	page_findings, page_memory, page_kernels, page_times, page_run, page_frames,
};

void page_html(struct text *out, const struct page_input *input)
{
	const char *template = (const char *)page_template, *gap = strstr(template, DATA_GOES_HERE);
	struct text data = {0};
	struct page page = {.input = input, .out = &data};

	for (size_t i = 0; i < input->count; i++)
		page.sources.recorded_ns =
			MOST(page.sources.recorded_ns, input->recordings[i].started_ns);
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
