#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "cli/completion.h"

static int show_help(const struct syntax *syntax)
{
	printf("%s\n\n", syntax->usage);
	for (const struct option *option = syntax->options;
	     option < syntax->options + syntax->count; option++) {
		char spelling[64];

		snprintf(spelling, sizeof(spelling), "--%s %s", option->name,
			 option->operand ? option->operand : "");
		if (option->letter)
			printf("  -%c, %-20s %s\n", option->letter, spelling, option->help);
		else
			printf("      %-20s %s\n", spelling, option->help);
	}
	return OPTIONS_HELP_SHOWN;
}

static int refuse(const struct syntax *syntax, const char *word, struct error *err)
{
	const char *name = word + strspn(word, "-");
	struct suggestion suggestion = {.typed = name, .length = strcspn(name, "=")};

	for (size_t i = 0; i < syntax->count; i++)
		suggestion_consider(&suggestion, syntax->options[i].name);
	if (suggestion.best)
		return error_explain(err, EINVAL, "unknown option '%s'; did you mean '--%s'?", word,
				     suggestion.best);
	return error_explain(err, EINVAL, "unknown option '%s'; --help lists them", word);
}

/* `value` is what was attached to the option, or NULL. May take the next word instead. */
static int apply_one(const struct option *option, const char *value, char ***words,
		     struct error *err)
{
	const char *wanted;

	if (option->operand && !value && (*words)[1] && strcmp((*words)[1], "--") != 0)
		value = *++*words;
	if (!option->operand != !value)
		return error_explain(err, EINVAL,
				     value ? "--%s takes no value" : "--%s needs a value",
				     option->name);
	wanted = option->set(option->target, value);
	if (wanted)
		return error_explain(err, EINVAL, "--%s needs %s, not '%s'", option->name, wanted,
				     value);
	return 0;
}

/* An operand such as "A B" is two values, which the setter gets in turn. */
static int apply(const struct option *option, const char *value, char ***words, struct error *err)
{
	int rc = apply_one(option, value, words, err);

	if (rc < 0 || !option->operand || !strchr(option->operand, ' '))
		return rc;
	if (!(*words)[1] || !strcmp((*words)[1], "--"))
		return error_explain(err, EINVAL, "--%s needs two values", option->name);
	return apply_one(option, NULL, words, err);
}

static const struct option *find_long(const struct syntax *syntax, const char *name)
{
	size_t length = strcspn(name, "=");

	for (size_t i = 0; i < syntax->count; i++)
		if (!strncmp(syntax->options[i].name, name, length) &&
		    !syntax->options[i].name[length])
			return &syntax->options[i];
	return NULL;
}

static int parse_long(const struct syntax *syntax, char ***words, struct error *err)
{
	const struct option *option = find_long(syntax, **words + 2);
	const char *equals = strchr(**words, '=');

	return option ? apply(option, equals ? equals + 1 : NULL, words, err)
		      : refuse(syntax, **words, err);
}

static int parse_letters(const struct syntax *syntax, char ***words, struct error *err)
{
	const char *word = **words;

	/* "-output" would else be -o with the value "utput". */
	if (find_long(syntax, word + 1))
		return refuse(syntax, word, err);
	for (const char *letter = word + 1; *letter; letter++) {
		const struct option *option = syntax->options, *end = option + syntax->count;

		while (option < end && option->letter != *letter)
			option++;
		if (option == end)
			return refuse(syntax, word, err);
		if (option->operand)
			return apply(option, letter[1] ? letter + 1 : NULL, words, err);
		option->set(option->target, NULL);
	}
	return 0;
}

int options_parse(const struct syntax *syntax, char **words, struct parsed *out, struct error *err)
{
	int rc = 0;

	*out = (struct parsed){0};
	if (*words && !strcmp(*words, COMPLETION_REQUEST) && words[1]) {
		completion_answer(syntax, words + 1);
		return OPTIONS_HELP_SHOWN;
	}
	for (; *words && rc == 0 && !out->command; words++) {
		char *word = *words;

		if (!strcmp(word, "--"))
			out->command = words + 1;
		else if (!strcmp(word, "--help") || !strcmp(word, "-h"))
			rc = show_help(syntax);
		else if (word[0] == '-' && word[1])
			rc = (word[1] == '-' ? parse_long : parse_letters)(syntax, &words, err);
		else if (syntax->command_needs_dashes)
			*list_push(&out->files) = word;
		else
			out->command = words;
	}
	return rc;
}

int option_from_environment(const char *variable, option_setter *set, void *target,
			    struct error *err)
{
	const char *value = getenv(variable), *wanted;
	size_t length;
	char *trimmed;

	while (value && isspace((unsigned char)*value))
		value++;
	if (!value || !*value)
		return 0;
	for (length = strlen(value); isspace((unsigned char)value[length - 1]);)
		length--;
	trimmed = memory_string(value, length);
	wanted = set(target, trimmed);
	if (wanted)
		error_explain(err, EINVAL, "%s must be %s, not '%s'", variable, wanted, trimmed);
	free(trimmed);
	return wanted ? -EINVAL : 0;
}
