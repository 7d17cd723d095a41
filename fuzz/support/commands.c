/* Runs culens's commands in this process, and checks what they write. */
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "fuzz/support/fuzz.h"

static struct text output, errors;
static bool is_running;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_text_flush(struct text *text, int fd);

/* All that culens says goes through this. The descriptors stay the sanitizers' and libFuzzer's. */
int __wrap_text_flush(struct text *text, int fd)
{
	struct text *kept = fd == STDERR_FILENO ? &errors : &output;

	if (!is_running)
		return __real_text_flush(text, fd);
	text_append(kept, text->bytes, text->length);
	text->length = 0;
	return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

void fuzz_fail(const char *file, int line, const char *condition)
{
	dprintf(STDERR_FILENO, "%s:%d: it does not hold that %s\n", file, line, condition);
	abort();
}

static bool is_control(const unsigned char *at, size_t left)
{
	return (*at < ' ' && *at != '\n' && *at != '\t') || *at == 0x7f ||
	       (*at == 0xc2 && left > 1 && at[1] < 0xa0);
}

/* Jansson takes only sound UTF-8 as a string. */
void fuzz_require_utf8(const char *bytes, size_t size)
{
	json_t *utf8 = json_stringn(size ? bytes : "", size);

	REQUIRE(utf8);
	json_decref(utf8);
}

void fuzz_require_text(const char *bytes, size_t size)
{
	fuzz_require_utf8(bytes, size);
	for (size_t i = 0; i < size; i++)
		REQUIRE(!is_control((const unsigned char *)bytes + i, size - i));
}

static void require_json(const char *bytes, size_t size)
{
	json_error_t error;
	json_t *json = json_loadb(bytes, size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);

	if (!json)
		dprintf(STDERR_FILENO, "%s, at byte %d of %.*s\n", error.text, error.position,
			(int)size, bytes);
	REQUIRE(json);
	json_decref(json);
}

static void require_form(struct text *text, enum fuzz_form form)
{
	const char *at = text_string(text), *end = at + text->length;

	if (form == OUTPUT_TEXT)
		fuzz_require_text(at, text->length);
	if (form == OUTPUT_JSON && text->length)
		require_json(at, text->length);
	for (const char *next; form == OUTPUT_JSON_LINES && at < end; at = next + 1) {
		next = memchr(at, '\n', end - at);
		REQUIRE(next);
		require_json(at, next - at);
	}
}

int fuzz_command(int (*command)(char **words), char **words, enum fuzz_form form)
{
	int status;

	output.length = errors.length = 0;
	fuzz_confine(is_running = true);
	status = command(words);
	fuzz_confine(is_running = false);
	if (getenv("CULENS_FUZZ_SHOW"))
		printf("%s%s", text_string(&output), text_string(&errors));
	fflush(stdout);
	require_form(&output, form);
	require_form(&errors, OUTPUT_TEXT);
	REQUIRE(status != STATUS_BAD_INPUT || errors.length);
	return status;
}

const struct text *fuzz_output(void)
{
	return &output;
}

void fuzz_params(char *option, char *path, size_t size)
{
	static char *const ways[][3] = {{"--tree", "--sort=size", "--limit=16"},
					{"--depth=3", "--min-size=4", "--full-names"},
					{"--tree", "--top=3", "--arch=sm_90"},
					{"--tree", "--top=3", "--type=Model"}};
	char *const *way = ways[size % ARRAY_SIZE(ways)];
	char *first = option ? option : path, *second = option ? path : NULL;

	fuzz_command(command_params, (char *[]){"-j1", way[0], way[1], way[2], first, second, NULL},
		     OUTPUT_TEXT);
	fuzz_command(command_params, (char *[]){"-j1", "--json", first, second, NULL}, OUTPUT_JSON);
}
