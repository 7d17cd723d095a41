/*
 * Half of a long symbol is identifiers. Each is replaced by a byte that no symbol has, and put
 * back afterwards. Telling their lengths from other numbers needs only a little of the grammar.
 */
#include "symbols/demangle_long.h"

#include <ctype.h>
#include <setjmp.h>
#include <stdlib.h>

#include "base/prefix.h"
#include "base/text.h"
#include "symbols/demangle_cost.h"

#define FIRST_STAND_IN 0x80
#define CUT_MARK 0xff
#define DIGITS "0123456789"
#define MOST_OPEN_LISTS 64

/* Substitutions can double a name with every few characters of its symbol. */
#define LONGEST_NAME (256 * KIB)

/* __cxa_demangle without the heap, so that it can be left at any time. It has no header. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
int __gcclibcxx_demangle_callback(const char *symbol, void (*take)(const char *, size_t, void *),
				  void *context);

struct growing_name {
	struct text text;
	jmp_buf too_long;
};

static void take_part(const char *part, size_t length, void *context)
{
	struct growing_name *name = context;

	if (name->text.length + length > LONGEST_NAME)
		longjmp(name->too_long, 1);
	text_append(&name->text, part, length);
}

static NEVER_INLINE bool grow_name(const char *symbol, struct growing_name *name)
{
	if (setjmp(name->too_long))
		return false;
	return !__gcclibcxx_demangle_callback(symbol, take_part, name);
}

char *demangle_short(const char *symbol)
{
	struct growing_name name = {0};

	if (!demangle_could_stall(symbol) && grow_name(symbol, &name))
		return text_string(&name.text);
	text_free(&name.text);
	return NULL;
}

struct compacted {
	struct text symbol;
	struct {
		const char *start;
		size_t length;
	} words[CUT_MARK - FIRST_STAND_IN];
	size_t word_count;
	size_t cut; /* Before the last identifier that leaves room to close every list. */
	bool has_arguments;
	bool awaits_value; /* Within the type of an enumerator, as in "LN2ns4ModeE3E". */
};

static const char *copy(struct compacted *to, const char *at, size_t length)
{
	text_append(&to->symbol, at, length);
	return at + length;
}

static const char *copy_identifier(struct compacted *to, const char *at)
{
	char *start;
	size_t length = strtoul(at, &start, 10), word = 0;

	if (!length || strnlen(start, length) < length)
		return copy(to, at, start - at);
	if (to->has_arguments && !to->awaits_value &&
	    to->symbol.length + 2 + MOST_OPEN_LISTS <= LONGEST_DEMANGLED)
		to->cut = to->symbol.length;
	while (word < to->word_count && (to->words[word].length != length ||
					 memcmp(to->words[word].start, start, length) != 0))
		word++;
	if (word == ARRAY_SIZE(to->words) || starts_with(start, "_GLOBAL__N"))
		return copy(to, at, start + length - at);
	to->words[word].start = start;
	to->words[word].length = length;
	to->word_count += word == to->word_count;
	text_char(&to->symbol, '1');
	text_char(&to->symbol, (char)(FIRST_STAND_IN + word));
	return start + length;
}

/* The length of a substitution such as "S1A_", or of "T0_", "A16_", "Dv4_" or "E0_"; or 0. */
static size_t numbered_length(const char *at)
{
	size_t length =
		1 + (starts_with(at, "Dv") || starts_with(at, "Ut") || starts_with(at, "fp"));
	size_t digits =
		strspn(at + length, *at == 'S' ? DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ" : DIGITS);
	bool is_numbered = length == 2 || strchr("STA", *at) ||
			   (*at == 'E' && digits == 1 && at[2] == '_' && at[3] != '_');

	return is_numbered && at[length + digits] == '_' ? length + digits + 1 : 0;
}

/* After an 'L', which also marks a static function's name. */
static const char *copy_literal(struct compacted *to, const char *at)
{
	if (islower((unsigned char)*at))
		return copy(to, at, strcspn(at, "E"));
	to->awaits_value = *at == 'N';
	if (isdigit((unsigned char)*at))
		at = copy_identifier(to, at);
	else if (*at == 'S' || *at == 'T')
		at = copy(to, at, numbered_length(at));
	return at[strspn(at, DIGITS)] == 'E' ? copy(to, at, strspn(at, DIGITS)) : at;
}

static const char *copy_next(struct compacted *to, const char *at)
{
	size_t length = numbered_length(at), digits = strspn(at + 1, DIGITS);

	if (length)
		return copy(to, at, length);
	if (isdigit((unsigned char)*at))
		return copy_identifier(to, at);
	if (*at == 'L')
		return copy_literal(to, copy(to, at, 1));
	if (*at == 'E' && to->awaits_value && digits && at[1 + digits] == 'E') {
		to->awaits_value = false;
		return copy(to, at, 1 + digits);
	}
	to->has_arguments |= *at == 'I';
	return copy(to, at, 1);
}

/* Ends the symbol at its cut. Only one number of E's closes all that is open there. */
static char *demangle_start(struct compacted *from)
{
	char *name = NULL;

	from->symbol.length = from->cut;
	text_char(&from->symbol, '1');
	text_char(&from->symbol, (char)CUT_MARK);
	for (int i = 0; from->cut && !name && i < MOST_OPEN_LISTS; i++) {
		text_char(&from->symbol, 'E');
		name = demangle_short(text_string(&from->symbol));
	}
	return name;
}

/* A long identifier may be repeated any number of times, so this too can cut the name short. */
static char *expand(const struct compacted *from, const char *name)
{
	struct text whole = {0};
	const unsigned char *at = (const unsigned char *)name;
	int open = 0;

	for (; *at && *at != CUT_MARK; at++) {
		if (*at >= FIRST_STAND_IN &&
		    whole.length + from->words[*at - FIRST_STAND_IN].length > LONGEST_NAME)
			break;
		open += (*at == '<') - (*at == '>');
		if (*at < FIRST_STAND_IN)
			text_char(&whole, (char)*at);
		else
			text_append(&whole, from->words[*at - FIRST_STAND_IN].start,
				    from->words[*at - FIRST_STAND_IN].length);
	}
	if (*at && open <= 0)
		text_add(&whole, "<...>");
	for (; *at && open > 0; open--)
		text_add(&whole, "...>");
	return text_string(&whole);
}

char *demangle_long(const char *symbol)
{
	struct compacted compacted = {0};
	char *name, *whole;

	for (const char *at = symbol; *at; at++)
		if ((unsigned char)*at >= FIRST_STAND_IN)
			return NULL;
	for (const char *at = symbol; *at && compacted.symbol.length <= LONGEST_DEMANGLED;)
		at = copy_next(&compacted, at);
	name = compacted.symbol.length <= LONGEST_DEMANGLED
		       ? demangle_short(text_string(&compacted.symbol))
		       : demangle_start(&compacted);
	whole = name ? expand(&compacted, name) : NULL;
	free(name);
	text_free(&compacted.symbol);
	return whole;
}
