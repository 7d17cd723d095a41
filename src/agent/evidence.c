#include "agent/evidence.h"

#include <errno.h>

#include "agent/open_call.h"
#include "agent/pages.h"

#define MAX_LINES 4
#define MAX_LINE 2040
#define MAX_FACTS 64
#define NO_FUNCTION UINT16_MAX

struct evidence {
	uint32_t fact_count;
	uint64_t line_count;
	struct fact facts[MAX_FACTS];
	struct line {
		uint64_t when;
		uint32_t tid;
		uint16_t function; /* Of the innermost open call. */
		bool is_attached;
		char text[MAX_LINE + 1];
	} lines[MAX_LINES];
};

static struct evidence *own_evidence(void)
{
	int error = errno;

	if (!self.lane->evidence)
		self.lane->evidence = pages_take(sizeof(struct evidence));
	errno = error;
	return self.lane->evidence;
}

void evidence_add_line(const char *text, size_t length)
{
	const struct ring_call *call = open_call_current();
	struct evidence *evidence = own_evidence();
	struct line *line;

	while (length && text[length - 1] == '\n')
		length--;
	if (!evidence || !length)
		return;
	line = &evidence->lines[evidence->line_count++ % MAX_LINES];
	line->when = image_now(false);
	line->tid = self.tid;
	line->function = call ? relaxed_load(&call->function) : NO_FUNCTION;
	line->is_attached = false;
	*(char *)mempcpy(line->text, text, LEAST(length, MAX_LINE)) = '\0';
}

void evidence_add_fact(enum fact_key key, uint64_t value)
{
	struct evidence *evidence = own_evidence();

	if (evidence && evidence->fact_count < MAX_FACTS)
		evidence->facts[evidence->fact_count++] = (struct fact){key, value};
}

void evidence_drop_facts(void)
{
	if (self.lane->evidence)
		self.lane->evidence->fact_count = 0;
}

/* A call that read no clock has no start to go by, and one of the runtime's was never open. */
static bool was_logged_in(const struct line *line, const struct ring_call *call)
{
	uint16_t function = relaxed_load(&call->function);

	if (line->tid != self.tid)
		return false;
	if (!(relaxed_load(&call->flags) & RECORD_UNTIMED))
		return line->when >= relaxed_load(&call->token);
	return !line->is_attached &&
	       (line->function == function ||
		(line->function == NO_FUNCTION && api_builtin.functions[function].library));
}

static bool extend(const struct record *record, struct capture *capture, const void *bytes,
		   size_t size)
{
	if (record_size(record) + capture_span(capture->size + size) + 8 > RECORD_MAX_SIZE)
		return false;
	memcpy(capture->bytes + capture->size, bytes, size);
	capture->size += size;
	return true;
}

/* NULL if not even an empty one fits. */
static struct capture *begin(struct record *record, uint32_t member)
{
	struct capture *capture = (struct capture *)(record->payload + record->words);

	if (record_size(record) + sizeof(*capture) > RECORD_MAX_SIZE)
		return NULL;
	*capture = (struct capture){.member = member};
	return capture;
}

static void keep(struct record *record, struct capture *capture)
{
	if (!capture || !capture->size)
		return;
	memset(capture->bytes + capture->size, 0, -(size_t)capture->size % 8);
	record->words += capture_span(capture->size) / 8;
}

void evidence_attach(struct record *record, const struct ring_call *call)
{
	struct evidence *evidence = self.lane->evidence;
	struct capture *capture = evidence ? begin(record, CAPTURE_FACTS) : NULL;

	if (!capture)
		return;
	extend(record, capture, evidence->facts, evidence->fact_count * sizeof(struct fact));
	evidence->fact_count = 0;
	keep(record, capture);

	capture = begin(record, CAPTURE_LOG);
	for (uint64_t i = evidence->line_count - LEAST(evidence->line_count, MAX_LINES);
	     capture && i < evidence->line_count; i++) {
		struct line *line = &evidence->lines[i % MAX_LINES];

		if (was_logged_in(line, call))
			line->is_attached =
				extend(record, capture, line->text, strlen(line->text) + 1);
	}
	keep(record, capture);
}
