/* It is no parser of C++: whatever it is not sure of gets no name. */
#include "params/debug/declaration.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/prefix.h"
#include "base/text_file.h"

#define LARGEST_SOURCE (16 * MIB)
#define MOST_KEPT (64 * MIB)
#define LONGEST_DECLARATION (64 * KIB)
#define MOST_BRANCHES 6

struct source_file {
	struct text text;
	LIST(uint32_t) lines; /* Where each starts. */
};

/* A word, a literal or one other character. */
struct token {
	const char *start;
	size_t length;
	unsigned branches; /* A bit for each branch of an #if that it lies in. */
	int depth;	   /* In brackets of any kind, inside the list's own. */
};

typedef LIST(struct token) token_list;

struct parameter {
	const struct token *first, *end, *name; /* The name may be NULL. */
	bool is_pack, is_indirect;
};

typedef LIST(struct parameter) parameter_list;

static const char number_words[] = " bool char double float int long short signed unsigned void ";
static const char qualifiers[] = " __grid_constant__ __restrict __restrict__ class const enum "
				 "register restrict struct typename union volatile ";
static const char attributes[] = " __attribute__ __align__ alignas ";

static void free_file(void *pointer)
{
	struct source_file *file = pointer;

	text_free(&file->text);
	free(file->lines.items);
	free(file);
}

void source_files_free(struct source_files *files)
{
	map_free(&files->by_path, free_file);
	files->bytes = 0;
}

/* It has no lines if it cannot be read. */
static const struct source_file *file_at(struct source_files *files, const char *path)
{
	uint64_t key = hash_string(0, path);
	struct source_file *file = map_get(&files->by_path, key, 0);
	struct error ignored;
	struct stat status;

	if (file)
		return file;
	if (files->bytes > MOST_KEPT)
		source_files_free(files);
	file = map_get_or_add(&files->by_path, key, 0, sizeof(*file));
	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    status.st_size > LARGEST_SOURCE ||
	    text_file_read(path, status.st_size, &file->text, &ignored) < 0)
		return file;
	*list_push(&file->lines) = 0;
	for (const char *at = text_string(&file->text); (at = strchr(at, '\n'));)
		*list_push(&file->lines) = ++at - file->text.bytes;
	files->bytes += status.st_size + file->lines.count * sizeof(uint32_t);
	return file;
}

static bool is_word_part(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || c & 0x80;
}

static bool has_word(const char *text, const struct token *word)
{
	const char *end = strchr(text, '\0');

	for (const char *at = text; (at = memmem(at, end - at, word->start, word->length)); at++)
		if ((at == text || !is_word_part(at[-1])) && !is_word_part(at[word->length]))
			return is_word_part(*word->start);
	return false;
}

struct scanner {
	const char *at, *end;
	unsigned branch_count, open[MOST_BRANCHES], nesting;
};

static bool read_directive(struct scanner *scanner)
{
	const char *word = scanner->at + 1 + strspn(scanner->at + 1, " ");
	bool opens = starts_with(word, "if") || starts_with(word, "el");

	if (starts_with(word, "el") || starts_with(word, "endif")) {
		if (!scanner->nesting)
			return false;
		scanner->nesting--;
	}
	if (opens && scanner->branch_count == MOST_BRANCHES)
		return false;
	if (opens)
		scanner->open[scanner->nesting++] = 1U << scanner->branch_count++;
	scanner->at = strchrnul(word, '\n');
	return true;
}

static bool skip_blanks(struct scanner *scanner)
{
	while (scanner->at < scanner->end) {
		const char *at = scanner->at;

		if (starts_with(at, "/*")) {
			at = memmem(at + 2, MOST(scanner->end - at, 2) - 2, "*/", 2);
			scanner->at = at ? at + 2 : scanner->end;
		} else if (starts_with(at, "//")) {
			scanner->at = strchrnul(at, '\n');
		} else if (isspace((unsigned char)*at) || *at == '\\') {
			scanner->at++;
		} else if (*at != '#') {
			return true;
		} else if (!read_directive(scanner)) {
			return false;
		}
	}
	return false;
}

static bool next_token(struct scanner *scanner, struct token *token)
{
	const char *at;

	if (!skip_blanks(scanner))
		return false;
	at = scanner->at;
	*token = (struct token){.start = at};
	for (unsigned i = 0; i < scanner->nesting; i++)
		token->branches |= scanner->open[i];
	if (*at == '"' || *at == '\'')
		for (at++; at < scanner->end && *at != *token->start; at++)
			at += *at == '\\';
	else
		while (at < scanner->end && is_word_part(at[0]) && is_word_part(at[1]))
			at++;
	scanner->at = at + 1;
	token->length = scanner->at - token->start;
	return at < scanner->end;
}

/* Goes past the identifier on this line, any template arguments, and the parenthesis. */
static bool find_list(struct scanner *scanner, const char *identifier)
{
	const char *line_end = memchr(scanner->at, '\n', scanner->end - scanner->at);
	size_t length = strlen(identifier);
	struct token token;
	int depth = 0;

	line_end = line_end ? line_end : scanner->end;
	do {
		if (!next_token(scanner, &token) || token.start > line_end)
			return false;
	} while (token.length != length || memcmp(token.start, identifier, length) != 0);
	do {
		if (!next_token(scanner, &token))
			return false;
		depth += (*token.start == '<') - (*token.start == '>');
	} while (depth > 0 || *token.start == '>');
	return *token.start == '(';
}

/* Within other brackets than a template's, "<" and ">" may be operators, and need no counting. */
static bool read_list(struct scanner *scanner, token_list *tokens)
{
	int brackets = 0, angles = 0;
	struct token token;

	while (next_token(scanner, &token)) {
		char c = *token.start;

		if (!brackets && c == ')')
			return true;
		brackets -= !!strchr(")]}", c);
		angles -= !brackets && angles && c == '>';
		token.depth = brackets + angles;
		brackets += !!strchr("([{", c);
		angles += !brackets && c == '<';
		*list_push(tokens) = token;
	}
	return false;
}

/* The name is the last word that comes after a type. */
static void read_parameter(struct parameter *parameter)
{
	bool has_type = false;
	int depth = 0;

	for (const struct token *token = parameter->first; token < parameter->end; token++) {
		char c = *token->start;

		if (token->depth > depth)
			continue;
		if (c == '=' || token->depth < depth)
			break;
		/* As in "int (*f)(int)". */
		if (c == '(' && token + 1 < parameter->end && strchr("*&", *token[1].start))
			depth++;
		parameter->is_pack |= c == '.';
		parameter->is_indirect |= c == '*' || c == '&' || (c == '[' && has_type);
		if (c == ':' || c == '*' || c == '&' || c == '<')
			parameter->name = NULL;
		if (!is_word_part(c) || has_word(qualifiers, token) || has_word(attributes, token))
			continue;
		if (has_type && *token[-1].start != ':' && !has_word(number_words, token))
			parameter->name = token;
		else
			parameter->name = NULL;
		has_type = true;
	}
}

static void split_list(const token_list *tokens, parameter_list *parameters)
{
	const struct token *first = tokens->items;

	parameters->count = 0;
	for (size_t i = 0; tokens->count && i <= tokens->count; i++) {
		const struct token *token = &tokens->items[i];

		if (i < tokens->count && (token->depth || *token->start != ','))
			continue;
		*list_push(parameters) = (struct parameter){.first = first, .end = token};
		read_parameter(&parameters->items[parameters->count - 1]);
		first = token + 1;
	}
}

/* Whether the parameter has a word of the text, besides its name and qualifiers. */
static bool mentions(const struct parameter *parameter, const char *text)
{
	for (const struct token *token = parameter->first; text && token < parameter->end; token++)
		if (!token->depth && token != parameter->name && !has_word(qualifiers, token) &&
		    has_word(text, token))
			return true;
	return false;
}

/* A type may be written as a macro, so only a contradiction shows that the source has changed. */
static bool could_be(const struct parameter *parameter, const struct layout_field *params,
		     uint32_t count, uint32_t index)
{
	const struct layout_type *type = params[index].type;

	if (parameter->is_indirect && type->kind != LAYOUT_POINTER && type->kind != LAYOUT_OPAQUE &&
	    !(type->name && strstr(type->name, "::*")))
		return false;
	if (!type->name || mentions(parameter, type->name))
		return parameter->is_indirect || parameter->is_pack || !type->name ||
		       type->kind != LAYOUT_POINTER || !mentions(parameter, number_words);
	/* An edit that reorders parameters moves one to a neighbour's place. */
	return !mentions(parameter, number_words) &&
	       !(index && mentions(parameter, params[index - 1].type->name)) &&
	       !(index + 1 < count && mentions(parameter, params[index + 1].type->name));
}

/* Gives each parameter its token, or NULL. False if the list cannot be the kernel's. */
static bool assign(const parameter_list *parameters, const struct layout_field *params,
		   uint32_t count, const struct token **names)
{
	bool has_pack = parameters->count && parameters->items[parameters->count - 1].is_pack;

	if (has_pack ? count + 1 < parameters->count : count != parameters->count)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		const struct parameter *parameter =
			&parameters->items[LEAST(i, parameters->count - 1)];

		if (!could_be(parameter, params, count, i))
			return false;
		names[i] = parameter->name;
	}
	return true;
}

static bool is_named(const struct token *token, const char *name)
{
	return token && strlen(name) == token->length && !memcmp(name, token->start, token->length);
}

/* Which branches of #if were compiled is not known, so a name must be so in every one that fits. */
static void name_from(const token_list *all, unsigned branch_count, struct layout_field *params,
		      uint32_t count, struct arena *arena)
{
	const struct token **names = memory_zeroed(count, sizeof(void *));
	bool *is_ours = memory_zeroed(count, sizeof(bool)), first = true;
	parameter_list parameters = {0};
	token_list tokens = {0};

	for (unsigned taken = 0; taken < 1U << branch_count; taken++) {
		tokens.count = 0;
		for (size_t i = 0; i < all->count; i++)
			if (!(all->items[i].branches & ~taken))
				*list_push(&tokens) = all->items[i];
		split_list(&tokens, &parameters);
		if (!assign(&parameters, params, count, names))
			continue;
		for (uint32_t i = 0; i < count; i++) {
			if (first && !params[i].name && names[i]) {
				params[i].name =
					arena_bytes(arena, names[i]->start, names[i]->length);
				is_ours[i] = true;
			} else if (is_ours[i] && params[i].name &&
				   !is_named(names[i], params[i].name)) {
				params[i].name = NULL;
			}
		}
		first = false;
	}
	free(tokens.items);
	free(parameters.items);
	free(is_ours);
	free(names);
}

void declaration_name_params(struct source_files *files, const struct signature *kernel,
			     const char *identifier, struct layout_field *params,
			     struct arena *arena)
{
	const struct source_file *file = file_at(files, kernel->file);
	struct scanner scanner = {0};
	token_list tokens = {0};
	size_t start;

	if (!kernel->line || kernel->line > file->lines.count)
		return;
	start = file->lines.items[kernel->line - 1];
	scanner.at = file->text.bytes + start;
	scanner.end = scanner.at + LEAST(file->text.length - start, LONGEST_DECLARATION);
	if (find_list(&scanner, identifier) && read_list(&scanner, &tokens))
		name_from(&tokens, scanner.branch_count, params, kernel->param_count, arena);
	free(tokens.items);
}
