/* One line of a trace, as text or as JSON. Each function appends it, with its newline. */
#ifndef CULENS_VIEWS_LINES_H
#define CULENS_VIEWS_LINES_H

#include "base/text.h"
#include "model/model.h"

struct line_style {
	const struct api_tables *api;
	bool json;
	bool arguments;
	bool stacks;
	bool verbose;
	bool colour;
	bool call_log; /* A failed call brings the lines that were logged during it. */
};

/* `resumed`: an earlier line has shown this call as unfinished. */
void line_for_call(struct text *out, const struct line_style *style, const struct call *call,
		   bool resumed);

/* Parts of that line: the text from the call's name to its duration; the members but its stack. */
void call_as_text(struct text *out, const struct line_style *style, const struct call *call,
		  bool resumed);
void call_as_json(struct text *out, const struct line_style *style, const struct call *call);

void line_for_log(struct text *out, const struct line_style *style, const struct event *event,
		  const struct process *process);
void line_for_drops(struct text *out, const struct line_style *style, const struct event *event,
		    const struct process *process);
void line_for_mark(struct text *out, const struct line_style *style, const struct event *event,
		   const struct process *process);

/* Text only. */
void line_for_end(struct text *out, const struct event *event, const struct process *process);

#endif
