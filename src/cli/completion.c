#include "cli/completion.h"

#include <stdio.h>
#include <stdlib.h>

#include "api/tables.h"
#include "base/prefix.h"
#include "cli/judging.h"
#include "cli/setters.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

void completion_begin_words(void)
{
	puts("words 0");
}

void completion_offer(const char *typed, const char *candidate, const char *description)
{
	if (starts_with(candidate, typed) && (*candidate != '-' || *typed == '-'))
		printf("%s\t%s\n", candidate, description);
}

/* Offers each of "a, b or c", or of "a|b". Returns false if the text is anything else. */
static bool offer_choices(const char *typed, const char *text)
{
	static const char *const separators[] = {", ", " or ", "|"};
	LIST(char *) choices = {0};
	bool is_list = false;

	for (size_t length; text && (length = strspn(text, NAME_LETTERS));) {
		const char *rest = text + length;

		*list_push(&choices) = memory_string(text, length);
		is_list = !*rest && choices.count > 1;
		text = NULL;
		for (size_t i = 0; i < ARRAY_SIZE(separators); i++)
			if (starts_with(rest, separators[i]))
				text = rest + strlen(separators[i]);
	}
	for (size_t i = 0; i < choices.count; i++) {
		if (is_list)
			completion_offer(typed, choices.items[i], "");
		free(choices.items[i]);
	}
	free(choices.items);
	return is_list;
}

static void offer_rules(const char *typed)
{
	for (enum rule rule = 0; rule < RULES; rule++)
		completion_offer(typed, rule_name(rule), "");
}

static void offer_calls(const char *typed)
{
	const struct api_tables *api = &api_builtin;
	char name[64];

	for (uint32_t i = 0; i < api->class_count; i++) {
		snprintf(name, sizeof(name), "%%%s", api_text(api, api->classes[i].name));
		completion_offer(typed, name, "");
	}
	/* There are thousands. */
	for (uint32_t i = 0; *typed && i < api->function_count; i++)
		completion_offer(typed, api_text(api, api->functions[i].name), "");
}

static void answer_value(const struct option *option, const char *word, const char *value)
{
	const char *after_colon = strstr(option->help, ": ");

	if (option->set == set_path || option->set == set_command ||
	    !strcmp(option->operand, "FILE") || !strcmp(option->operand, "DIR")) {
		printf("%s %td\n", strcmp(option->operand, "OLD") ? "files" : "recordings",
		       value - word);
		return;
	}
	if (option->set == add_rules || option->set == add_expression) {
		for (const char *at = value; *at; at++)
			if (*at == ',' || *at == '!')
				value = at + 1;
		printf("words %td\n", value - word);
		(option->set == add_rules ? offer_rules : offer_calls)(value);
		return;
	}
	/* Fixed values are in the operand, in the help, or in what the setter asks for. */
	printf("words %td\n", value - word);
	if (!offer_choices(value, option->operand) &&
	    !offer_choices(value, after_colon ? after_colon + 2 : option->help))
		offer_choices(value, option->set(option->target, "?"));
}

/* The option in this word that takes a value, or NULL. `*value` is the attached one, or NULL. */
static const struct option *option_with_value(const struct syntax *syntax, const char *word,
					      const char **value)
{
	const struct option *first = syntax->options, *end = first + syntax->count;
	size_t length = strcspn(word, "=");

	if (starts_with(word, "--")) {
		*value = word[length] ? word + length + 1 : NULL;
		for (const struct option *option = first; option < end; option++)
			if (option->operand && strlen(option->name) == length - 2 &&
			    starts_with(word + 2, option->name))
				return option;
		return NULL;
	}
	for (const char *letter = word + 1; *word == '-' && *letter; letter++) {
		*value = letter[1] ? letter + 1 : NULL;
		for (const struct option *option = first; option < end; option++)
			if (option->operand && option->letter == *letter)
				return option;
	}
	return NULL;
}

static void answer_option(const struct syntax *syntax, const char *typed)
{
	char name[64];

	completion_begin_words();
	for (size_t i = 0; i < syntax->count; i++) {
		snprintf(name, sizeof(name), "--%s", syntax->options[i].name);
		completion_offer(typed, name, syntax->options[i].help);
	}
	completion_offer(typed, "--help", "list the options");
	if (strstr(syntax->usage, "-- COMMAND"))
		completion_offer(typed, "--", "the command follows");
}

static void answer_operand(const struct syntax *syntax, const char *typed)
{
	const char *usage = syntax->usage;

	if (strstr(usage, "RULE...")) {
		completion_begin_words();
		offer_rules(typed);
	} else if (strstr(usage, "FILE")) {
		printf("%s 0\n", strstr(usage, "-- BUILD LINE") ? "files" : "recordings");
	} else {
		answer_option(syntax, *typed ? typed : "-");
	}
}

static void answer_command(char **words)
{
	size_t count = 0;

	while (words[count])
		count++;
	printf("command %zu\n", count);
}

void completion_answer(const struct syntax *syntax, char **words)
{
	const struct option *option = NULL;
	const char *value = NULL;
	size_t values_due = 0;

	for (; words[1]; words++) {
		if (!strcmp(*words, "--")) {
			answer_command(words + 1);
			return;
		}
		if (values_due) {
			values_due--;
		} else if ((option = option_with_value(syntax, *words, &value))) {
			values_due = !value + !!strchr(option->operand, ' ');
		} else if (**words != '-' && !syntax->command_needs_dashes) {
			break;
		}
	}
	if (values_due)
		answer_value(option, *words, *words);
	else if ((option = option_with_value(syntax, *words, &value)) && value)
		answer_value(option, *words, value);
	else if (**words == '-')
		answer_option(syntax, *words);
	else if (!syntax->command_needs_dashes)
		answer_command(words);
	else
		answer_operand(syntax, *words);
}
