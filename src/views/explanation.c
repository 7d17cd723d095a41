#include "views/explanation.h"

#include "base/prefix.h"
#include "views/colour.h"

#define WIDTH 80
#define NAME_WIDTH 17
#define HEADING "\n## "
#define FENCE "```"

static const char *next_line(const char *line)
{
	line = strchrnul(line, '\n');
	return line + !!*line;
}

/* Where the first paragraph starts. Empty if no page has the rule. */
static const char *section_of(enum rule rule)
{
	struct text heading = {0};
	const char *found;

	text_format(&heading, HEADING "%s\n\n", rule_name(rule));
	found = strstr((const char *)rule_pages, text_string(&heading));
	found = found ? found + heading.length : "";
	text_free(&heading);
	return found;
}

/* A command in backticks is one word, so that it can be copied. */
static size_t word_length(const char *word)
{
	size_t length = 0;

	for (bool quoted = false; word[length] && word[length] != '\n'; length++) {
		quoted ^= word[length] == '`';
		if (word[length] == ' ' && !quoted)
			break;
	}
	return length;
}

/* The first line already has its margin. Returns what follows the paragraph. */
static const char *paragraph(struct text *out, const char *word, size_t margin)
{
	for (size_t column = margin, length; *word && *word != '\n';
	     word += length + !!word[length]) {
		length = word_length(word);
		if (column > margin && column + 1 + length > WIDTH) {
			text_format(out, "\n%*s", (int)margin, "");
			column = margin;
		} else if (column > margin) {
			text_char(out, ' ');
			column++;
		}
		text_append(out, word, length);
		column += length;
	}
	text_char(out, '\n');
	return word;
}

/* Returns what follows the closing fence. */
static const char *code(struct text *out, const char *fence)
{
	const char *line = next_line(fence);

	for (; *line && !starts_with(line, FENCE); line = next_line(line)) {
		text_add(out, *line == '\n' ? "" : "    ");
		text_append(out, line, (size_t)(next_line(line) - line));
	}
	return next_line(line);
}

static void name(struct text *out, enum rule rule, int width, bool colour)
{
	text_format(out, "%s%-*s%s", colour ? BOLD : "", width, rule_name(rule),
		    colour ? PLAIN : "");
}

void explanation_text(struct text *out, enum rule rule, bool colour)
{
	name(out, rule, 0, colour);
	text_char(out, '\n');
	for (const char *at = section_of(rule); *at && *at != '#'; at += strspn(at, "\n")) {
		text_char(out, '\n');
		at = starts_with(at, FENCE) ? code(out, at) : paragraph(out, at, 0);
	}
}

void explanation_list(struct text *out, bool colour)
{
	for (enum rule rule = 0; rule < RULES; rule++) {
		name(out, rule, NAME_WIDTH, colour);
		paragraph(out, section_of(rule), NAME_WIDTH);
	}
	text_add(
		out,
		"\n`culens explain RULE` shows a program that fails so, its report and the fix.\n");
}
