/* Reads the headers of PTX's kernels, and nothing of their bodies. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text_file.h"
#include "params/binary/image.h"
#include "params/binary/ptx_tokens.h"
#include "params/limit.h"

#define MAX_ALIGN (1U << 30)

static const struct ptx_type {
	const char *directive;
	enum layout_kind kind;
	uint32_t size;
} ptx_types[] = {
	{".u64", LAYOUT_UNSIGNED, 8},	{".u32", LAYOUT_UNSIGNED, 4},
	{".u16", LAYOUT_UNSIGNED, 2},	{".u8", LAYOUT_UNSIGNED, 1},
	{".b8", LAYOUT_OPAQUE, 1},	{".b16", LAYOUT_OPAQUE, 2},
	{".b32", LAYOUT_OPAQUE, 4},	{".b64", LAYOUT_OPAQUE, 8},
	{".b128", LAYOUT_OPAQUE, 16},	{".f16", LAYOUT_REAL, 2},
	{".f32", LAYOUT_REAL, 4},	{".f64", LAYOUT_REAL, 8},
	{".s8", LAYOUT_SIGNED, 1},	{".s16", LAYOUT_SIGNED, 2},
	{".s32", LAYOUT_SIGNED, 4},	{".s64", LAYOUT_SIGNED, 8},
	{".texref", LAYOUT_OPAQUE, 0},	{".samplerref", LAYOUT_OPAQUE, 0},
	{".surfref", LAYOUT_OPAQUE, 0},
};

struct parser {
	struct ptx_tokens tokens;
	struct image *image;
	struct pool *pool;
	struct catalog *catalog;
	LIST(struct layout_field) params; /* Of the kernel at hand. */
	struct error *err;
	int rc; /* Of the first fault. */
};

/* What comes before a parameter's name. */
struct declaration {
	const struct ptx_type *type;
	uint64_t align;
	bool is_pointer;
};

static bool expected(struct parser *parser, const char *what)
{
	const struct ptx_tokens *tokens = &parser->tokens;

	if (parser->rc < 0)
		return false;
	if (tokens->length)
		parser->rc = error_explain(parser->err, EINVAL, "line %zu: expected %s, not '%.*s'",
					   ptx_token_line(tokens), what,
					   (int)LEAST(tokens->length, 60), tokens->token);
	else
		parser->rc = error_explain(parser->err, EINVAL,
					   "it is cut short: expected %s at line %zu", what,
					   ptx_token_line(tokens));
	return false;
}

static const char *pooled(struct parser *parser, const char *bytes, size_t length)
{
	return pool_string(parser->pool, &parser->catalog->arena, bytes, length);
}

static bool read_header(struct parser *parser)
{
	struct ptx_tokens *tokens = &parser->tokens;
	struct target *target = &parser->image->target;
	uint64_t major;

	if (!ptx_tokens_take_number(tokens, &major) || major > 99 || tokens->length != 2 ||
	    tokens->token[0] != '.' || tokens->token[1] < '0' || tokens->token[1] > '9')
		return expected(parser, "a version such as 8.1");
	target->ptx_version = major * 10 + tokens->token[1] - '0';
	ptx_tokens_next(tokens);
	if (!ptx_tokens_take(tokens, ".target"))
		return expected(parser, ".target");
	while (!target_parse(tokens->token, tokens->length, target)) {
		struct ptx_tokens option = *tokens;

		ptx_tokens_next(tokens);
		if (!ptx_tokens_take(tokens, ",")) {
			*tokens = option;
			return expected(parser, "a target such as sm_90");
		}
	}
	return true;
}

static bool take_type(struct ptx_tokens *tokens, const struct ptx_type **out)
{
	for (size_t i = 0; i < ARRAY_SIZE(ptx_types); i++) {
		if (ptx_tokens_take(tokens, ptx_types[i].directive)) {
			*out = &ptx_types[i];
			return true;
		}
	}
	return false;
}

static bool take_space(struct ptx_tokens *tokens)
{
	return ptx_tokens_take(tokens, ".global") || ptx_tokens_take(tokens, ".shared") ||
	       ptx_tokens_take(tokens, ".const") || ptx_tokens_take(tokens, ".local");
}

static bool read_number(struct parser *parser, uint64_t most, bool is_power, const char *what,
			uint64_t *out)
{
	struct ptx_tokens after = parser->tokens;

	if (!ptx_tokens_take_number(&after, out) || !*out || *out > most ||
	    (is_power && *out & (*out - 1)))
		return expected(parser, what);
	parser->tokens = after;
	return true;
}

static bool read_declaration(struct parser *parser, struct declaration *out)
{
	struct ptx_tokens *tokens = &parser->tokens;
	uint64_t align;

	if (!ptx_tokens_take(tokens, ".param"))
		return expected(parser, ".param");
	while (!out->type || !ptx_token_is_name(tokens)) {
		if (ptx_tokens_take(tokens, ".align")) {
			if (!read_number(parser, MAX_ALIGN, true, "a power of two", &align))
				return false;
			/* After .ptr it is the pointee's. */
			if (!out->is_pointer)
				out->align = MOST(out->align, align);
		} else if (!out->type) {
			if (!take_type(tokens, &out->type))
				return expected(parser, "a parameter's type");
		} else if (ptx_tokens_take(tokens, ".ptr")) {
			out->is_pointer = true;
		} else if (!out->is_pointer || !take_space(tokens)) {
			return expected(parser, "a parameter's name");
		}
	}
	return true;
}

/* `count` is 0 for a scalar. Compilers pass a struct as an array of .b8, so that has no parts. */
static const struct layout_type *type_of(struct parser *parser, const struct declaration *declared,
					 uint64_t count)
{
	const struct ptx_type *plain = declared->type;
	struct arena *arena = &parser->catalog->arena;
	struct layout_type type = {
		.name = plain->directive + 1,
		.kind = declared->is_pointer ? LAYOUT_POINTER : plain->kind,
		.size = plain->size,
		.align = MOST(plain->size, 1),
	};
	char name[48];

	if (count && (type.kind != LAYOUT_OPAQUE || type.size > 1)) {
		type.element = pool_type(parser->pool, arena, &type);
		type.kind = LAYOUT_ARRAY;
		type.count = count;
		type.depth = type.nodes = 1;
	}
	if (count) {
		type.name = pooled(parser, name,
				   snprintf(name, sizeof(name), "%s[%lu]", type.name, count));
		type.size *= count;
	}
	type.align = MOST(type.align, declared->align);
	return pool_type(parser->pool, arena, &type);
}

/* NULL for what compilers make up: KERNEL_param_3. */
static const char *telling_name(struct parser *parser)
{
	static const char ending[] = "_param_";
	const char *name = parser->tokens.token;
	size_t length = parser->tokens.length, stem = length, size = strlen(ending);

	while (name[stem - 1] >= '0' && name[stem - 1] <= '9')
		stem--;
	if (stem < length && stem >= size && !memcmp(name + stem - size, ending, size))
		return NULL;
	return pooled(parser, name, length);
}

static bool read_param(struct parser *parser)
{
	struct ptx_tokens *tokens = &parser->tokens;
	struct declaration declared = {0};
	struct layout_field param = {0};
	uint64_t count = 0;

	if (parser->params.count == LAYOUT_MAX_NODES)
		return expected(parser, "at most a million parameters");
	if (!read_declaration(parser, &declared))
		return false;
	param.name = telling_name(parser);
	ptx_tokens_next(tokens);
	if (ptx_tokens_take(tokens, "[")) {
		if (!read_number(parser, LAYOUT_MAX_SIZE / MOST(declared.type->size, 1), false,
				 "an array's length, from 1 up to the limit of 1 TiB", &count))
			return false;
		if (!ptx_tokens_take(tokens, "]"))
			return expected(parser, "']'");
	}
	param.type = type_of(parser, &declared, count);
	*list_push(&parser->params) = param;
	return true;
}

static bool read_params(struct parser *parser)
{
	struct ptx_tokens *tokens = &parser->tokens;

	parser->params.count = 0;
	if (!ptx_tokens_take(tokens, "(") || ptx_tokens_take(tokens, ")"))
		return true;
	do {
		if (!read_param(parser))
			return false;
	} while (ptx_tokens_take(tokens, ","));
	return ptx_tokens_take(tokens, ")") || expected(parser, "',' or ')'");
}

/* Passes .maxntid and its like. A kernel that is only declared has ';' for a body. */
static bool has_body(struct parser *parser)
{
	struct ptx_tokens *tokens = &parser->tokens;

	for (bool in_pragma = false; !ptx_token_is(tokens, "{"); ptx_tokens_next(tokens)) {
		if (!tokens->length || ptx_token_is(tokens, ".entry") ||
		    ptx_token_is(tokens, ".param"))
			return expected(parser, "a kernel's body");
		if (ptx_token_is(tokens, ";") && !in_pragma)
			return false;
		if (ptx_token_is(tokens, ";") || ptx_token_is(tokens, ".pragma"))
			in_pragma = !in_pragma;
	}
	return true;
}

static void read_entry(struct parser *parser)
{
	struct ptx_tokens *tokens = &parser->tokens;
	struct signature kernel = {
		.origin = parser->image->origin,
		.form = FORM_PTX,
		.target = parser->image->target,
	};
	struct layout_field *params;

	ptx_tokens_next(tokens);
	if (!ptx_token_is_name(tokens)) {
		expected(parser, "a kernel's name");
		return;
	}
	kernel.symbol = pooled(parser, tokens->token, tokens->length);
	ptx_tokens_next(tokens);
	if (!read_params(parser) || !has_body(parser))
		return;
	kernel.param_count = parser->params.count;
	kernel.params = params =
		arena_take(&parser->catalog->arena, kernel.param_count, sizeof(*params));
	for (uint32_t i = 0; i < kernel.param_count; i++)
		params[i] = parser->params.items[i];
	kernel.size = params_place(params, kernel.param_count, 0);
	*list_push(&parser->catalog->kernels) = kernel;
}

/* Text has no stated length, so only what is left open shows that some is missing. */
static void check_ending(struct parser *parser)
{
	struct ptx_tokens *tokens = &parser->tokens;
	bool is_declaring = false;
	long depth = 0;

	for (; tokens->length; ptx_tokens_next(tokens)) {
		char first = *tokens->token;

		depth += (first == '{') - (first == '}');
		is_declaring = (is_declaring && first != ';' && first != '}') ||
			       ptx_token_is(tokens, ".visible") || ptx_token_is(tokens, ".weak") ||
			       ptx_token_is(tokens, ".func");
	}
	if (tokens->ends_in_comment)
		expected(parser, "the end of a comment");
	else if (depth > 0)
		expected(parser, "'}'");
	else if (is_declaring)
		expected(parser, "the rest of a declaration");
}

static int read_text(struct parser *parser, const char *text, size_t size)
{
	struct ptx_tokens *tokens = &parser->tokens, last;
	size_t length = strnlen(text, size);

	ptx_tokens_start(tokens, text, length);
	if (!tokens->length && parser->image->is_in_fatbin)
		return 0;
	if (!ptx_tokens_take(tokens, ".version"))
		return error_explain(parser->err, ENOEXEC,
				     "it is text, but not PTX, which begins with .version");
	if (!read_header(parser))
		return parser->rc;
	for (last = *tokens; ptx_tokens_find_entry(tokens); last = *tokens) {
		if (parser->catalog->kernels.count >= MAX_KERNELS)
			return too_many_kernels(parser->err);
		read_entry(parser);
	}
	if (parser->image->is_in_fatbin)
		return parser->rc;
	while (size > length && !text[size - 1])
		size--;
	if (size > length && !parser->rc)
		return error_explain(parser->err, EINVAL, "line %zu has a NUL, which ends PTX",
				     ptx_token_line(tokens));
	*tokens = last;
	check_ending(parser);
	return parser->rc;
}

/* NULL unless it is UTF-16, which shows by its mark or by the zero half of an ASCII character. */
static const char *wide_encoding(const char *head, size_t size)
{
	if (size < 2)
		return NULL;
	if (!memcmp(head, "\xff\xfe", 2) || (head[0] && !head[1]))
		return "UTF-16LE";
	return !memcmp(head, "\xfe\xff", 2) || (!head[0] && head[1]) ? "UTF-16BE" : NULL;
}

bool ptx_may_start(const char *head, size_t size)
{
	const char *encoding = wide_encoding(head, size);
	struct text narrowed = {0};
	struct ptx_tokens tokens;
	bool may;

	if (encoding) {
		text_from_utf16(&narrowed, encoding, head, size);
		head = narrowed.bytes;
		size = narrowed.length;
	}
	ptx_tokens_start(&tokens, head, size);
	/* A comment may fill all that was given. */
	may = ptx_token_is(&tokens, ".version") ||
	      (size && tokens.token + tokens.length == tokens.end && !memchr(head, 0, size));
	text_free(&narrowed);
	return may;
}

int ptx_read(struct image *image, struct pool *pool, struct catalog *catalog, struct error *err)
{
	struct parser parser = {.image = image, .pool = pool, .catalog = catalog, .err = err};
	const char *encoding =
		image->is_in_fatbin ? NULL : wide_encoding(image->bytes, image->size);
	struct text narrowed = {0};
	int rc;

	if (encoding)
		text_from_utf16(&narrowed, encoding, image->bytes, image->size);
	rc = encoding ? read_text(&parser, narrowed.bytes, narrowed.length)
		      : read_text(&parser, image->bytes, image->size);
	text_free(&narrowed);
	free(parser.params.items);
	return rc;
}
