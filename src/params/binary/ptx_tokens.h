/* PTX as words and marks, without its blanks and comments. */
#ifndef CULENS_PARAMS_PTX_TOKENS_H
#define CULENS_PARAMS_PTX_TOKENS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct ptx_tokens {
	const char *start, *end; /* Of the text. */
	/* The current one: a name, a number, a ".directive", a string or a mark. Empty at the end.
	 */
	const char *token;
	size_t length;
	bool ends_in_comment;
	const char *next_slash, *next_quote; /* Where searches ended, so that none is made twice. */
};

/* Stands on the first token. */
void ptx_tokens_start(struct ptx_tokens *tokens, const char *text, size_t size);
void ptx_tokens_next(struct ptx_tokens *tokens);

/* Goes to the next ".entry", much faster than token by token. False at the end. */
bool ptx_tokens_find_entry(struct ptx_tokens *tokens);

static inline bool ptx_token_is(const struct ptx_tokens *tokens, const char *word)
{
	return tokens->length == strlen(word) && !memcmp(tokens->token, word, tokens->length);
}

/* Both pass the token if it is what they ask for. A number too large is UINT64_MAX. */
bool ptx_tokens_take(struct ptx_tokens *tokens, const char *word);
bool ptx_tokens_take_number(struct ptx_tokens *tokens, uint64_t *out);

bool ptx_token_is_name(const struct ptx_tokens *tokens);

/* It counts from the start, so it is for messages. */
size_t ptx_token_line(const struct ptx_tokens *tokens);

#endif
