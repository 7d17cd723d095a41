#include "params/binary/ptx_tokens.h"

#include <stdlib.h>

#define ENTRY ".entry"

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_in_word(char c)
{
	return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '$' ||
	       c == '%';
}

/* PTX is ASCII. Beyond it, editors leave byte order marks and no-break spaces. */
static bool is_blank(char c)
{
	return (signed char)c <= ' ';
}

static bool ends_line(char c)
{
	return c == '\n' || c == '\r';
}

/* The end of the comment that starts at `at`, or `at` if none does. */
static const char *past_comment(struct ptx_tokens *tokens, const char *at)
{
	const char *end = tokens->end, *close;

	if (end - at < 2 || at[0] != '/')
		return at;
	if (at[1] == '/') {
		while (at < end && !ends_line(*at))
			at++;
	} else if (at[1] == '*') {
		close = memmem(at + 2, end - at - 2, "*/", 2);
		tokens->ends_in_comment = !close;
		at = close ? close + 2 : end;
	}
	return at;
}

static const char *past_string(const char *at, const char *end)
{
	for (at++; at < end && *at != '"' && !ends_line(*at); at++)
		at += *at == '\\' && at + 1 < end && !ends_line(at[1]);
	return at + (at < end);
}

static void stand_at(struct ptx_tokens *tokens, const char *at)
{
	const char *end = tokens->end, *past;

	while (at < end && (past = is_blank(*at) ? at + 1 : past_comment(tokens, at)) != at)
		at = past;
	past = at + (at < end);
	if (at < end && *at == '"')
		past = past_string(at, end);
	else if (at < end && (*at == '.' || is_in_word(*at)))
		while (past < end && is_in_word(*past))
			past++;
	tokens->token = at;
	tokens->length = past - at;
}

void ptx_tokens_start(struct ptx_tokens *tokens, const char *text, size_t size)
{
	*tokens = (struct ptx_tokens){
		.start = text, .end = text + size, .next_slash = text, .next_quote = text};
	stand_at(tokens, text);
}

void ptx_tokens_next(struct ptx_tokens *tokens)
{
	stand_at(tokens, tokens->token + tokens->length);
}

static const char *next_of(char c, const char **known, const char *at, const char *end)
{
	if (*known <= at) {
		const char *found = memchr(at, c, end - at);

		*known = found ? found : end;
	}
	return *known;
}

/* Passes the comments and strings that start before `goal`. Beyond `goal` if it is in one. */
static const char *approach(struct ptx_tokens *tokens, const char *at, const char *goal)
{
	while (at < goal) {
		const char *slash = next_of('/', &tokens->next_slash, at, tokens->end);
		const char *quote = next_of('"', &tokens->next_quote, at, tokens->end);

		if (slash >= goal && quote >= goal)
			return goal;
		at = quote < slash ? past_string(quote, tokens->end) : past_comment(tokens, slash);
		at += at == slash && slash < quote;
	}
	return at;
}

/* Its last letter is rare in PTX, and memchr is several times as fast as memmem. */
static const char *find_entry(const char *at, const char *end)
{
	size_t last = strlen(ENTRY) - 1;

	while ((size_t)(end - at) > last) {
		const char *found = memchr(at + last, ENTRY[last], end - at - last);

		if (!found)
			break;
		if (!memcmp(found - last, ENTRY, last))
			return found - last;
		at = found - last + 1;
	}
	return NULL;
}

bool ptx_tokens_find_entry(struct ptx_tokens *tokens)
{
	for (const char *at = tokens->token; at < tokens->end;) {
		const char *found = find_entry(at, tokens->end);

		if (!found)
			break;
		at = approach(tokens, at, found);
		if (at != found)
			continue;
		stand_at(tokens, at);
		if (ptx_token_is(tokens, ENTRY))
			return true;
		at += tokens->length;
	}
	stand_at(tokens, tokens->end);
	return false;
}

bool ptx_tokens_take(struct ptx_tokens *tokens, const char *word)
{
	bool is_there = ptx_token_is(tokens, word);

	if (is_there)
		ptx_tokens_next(tokens);
	return is_there;
}

bool ptx_tokens_take_number(struct ptx_tokens *tokens, uint64_t *out)
{
	char digits[80] = "", *end;
	bool is_binary;

	if (!tokens->length || tokens->length >= sizeof(digits) || !is_digit(*tokens->token))
		return false;
	memcpy(digits, tokens->token, tokens->length);
	is_binary = digits[0] == '0' && (digits[1] | 0x20) == 'b';
	*out = is_binary ? strtoull(digits + 2, &end, 2) : strtoull(digits, &end, 0);
	if (*end && strcmp(end, "U") != 0)
		return false;
	ptx_tokens_next(tokens);
	return true;
}

bool ptx_token_is_name(const struct ptx_tokens *tokens)
{
	return tokens->length && is_in_word(*tokens->token) && !is_digit(*tokens->token);
}

size_t ptx_token_line(const struct ptx_tokens *tokens)
{
	size_t line = 1;

	for (const char *at = tokens->start; at < tokens->token; at++)
		line += *at == '\n' || (*at == '\r' && (at + 1 == tokens->end || at[1] != '\n'));
	return line;
}
