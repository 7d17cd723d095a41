/* A finding's words are those of the text report. Its stacks come again for their source. */
#include "views/findings.h"

#include "views/page/parts.h"
#include "views/ranks.h"

#define MOST_MENTIONS 3

static void put_place(struct page *page, const char *label, const struct stack *stack)
{
	if (!stack)
		return;
	json_open(page->out, NULL, '{');
	json_string(page->out, "label", label);
	page_stack(page, "stack", stack);
	text_char(page->out, '}');
}

static void put_places(struct page *page, const struct finding *finding)
{
	const struct bad_free *bad = finding->bad_free;

	json_open(page->out, "places", '[');
	put_place(page, finding->label ? finding->label : "at", finding->actor.stack);
	for (size_t i = 0, shown = 0; i < finding->mentions.count && shown < MOST_MENTIONS; i++) {
		const struct mention *mention = &finding->mentions.items[i];

		if (mention->label && mention->actor.stack) {
			put_place(page, mention->label, mention->actor.stack);
			shown++;
		}
	}
	if (finding->clobber)
		put_place(page, "searched at", finding->clobber->search.stack);
	if (bad && bad->cause == FREED_TWICE)
		put_place(page, "first freed at", bad->first_free.stack);
	if (bad && bad->site)
		put_place(page, "allocated at", bad->site->actor.stack);
	text_char(page->out, ']');
}

static void put_finding(struct page *page, const void *findings, size_t index)
{
	const struct finding *finding = ((struct finding *const *)findings)[index];

	json_string(page->out, "rule", rule_name(finding->rule));
	json_string(page->out, "severity", severity_name(finding->severity));
	json_bool(page->out, "uncertain", finding->uncertain);
	text_add(&page->words, finding->message.bytes);
	page_words(page, "message");
	finding_evidence_text(&page->words, finding, false);
	page_words(page, "evidence");
	text_add(&page->words, finding->advice.bytes);
	page_words(page, "advice");
	put_places(page, finding);
}

void page_findings(struct page *page)
{
	const struct verdicts *verdicts = page->input->verdicts;
	struct finding *const *findings = verdicts->findings.list.items;
	uint64_t counts[SEVERITY_NOTE + 1] = {0};
	size_t count = verdicts->findings.list.count;

	for (size_t i = 0; i < count; i++)
		counts[findings[i]->severity]++;
	json_number(page->out, "errors", counts[SEVERITY_ERROR]);
	json_number(page->out, "warnings", counts[SEVERITY_WARNING]);
	/* Notes are the last. */
	count -= page->input->all ? 0 : counts[SEVERITY_NOTE];
	page->finding_count = page_list(
		page, (struct page_list){"findings", 1000, 3 * MIB, put_finding}, findings, count);
	findings_footnotes(&page->words, "", verdicts, page->input->all);
	page_words(page, "footnotes");
	roll_text(&page->words, &verdicts->roll, false);
	page_words(page, "ranks");
}
