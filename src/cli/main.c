#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"
#include "cli/cli.h"
#include "cli/completion.h"

static const struct command {
	const char *name;
	int (*run)(char **words);
	const char *summary;
} commands[] = {
	{"run", command_run, "record a program's CUDA calls, and say what it leaked"},
	{"trace", command_trace, "show one line for each call, live or from a recording"},
	{"env", command_env, "variables that record each CUDA process, whoever starts it"},
	{"report", command_report, "findings in recordings; their processes, failures and counts"},
	{"memory", command_memory, "who holds what memory: at the peak, at the end, over time"},
	{"profile", command_profile, "where the time went, on the host and on the GPU"},
	{"export", command_export, "recordings as a Perfetto timeline, SQLite or folded stacks"},
	{"params", command_params, "what fills a kernel's parameter space; needs no GPU"},
	{"explain", command_explain, "what a finding's rule means, with an example and its fix"},
	{"doctor", command_doctor, "what culens finds on this machine, and what would not work"},
};

static void usage(FILE *to)
{
	fputs("culens shows what a CUDA program did and leaked, with no change to the program.\n\n"
	      "Usage: culens COMMAND [OPTIONS]\n\n",
	      to);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(to, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\nFor example: culens trace -- python train.py\n"
	      "`culens COMMAND --help` lists the options, and `man culens` explains them.\n",
	      to);
}

/* Else a recording could be opened as descriptor 2. The program still finds them closed. */
static void fill_closed_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
			return;
}

/* `words` starts with COMPLETION_REQUEST. */
static int complete(char **words)
{
	bool wants_help = words[1] && words[2] && !strcmp(words[1], "help");
	char **name = words + 1 + wants_help;

	if (!*name)
		return STATUS_BAD_INPUT;
	if (!name[1]) {
		completion_begin_words();
		completion_offer(*name, "--help", "list the commands");
		completion_offer(*name, "--version", "print the version");
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!name[1]) {
			completion_offer(*name, commands[i].name, commands[i].summary);
		} else if (!wants_help && !strcmp(*name, commands[i].name)) {
			*name = COMPLETION_REQUEST;
			return commands[i].run(name);
		}
	}
	return 0;
}

int main(int count, char **words)
{
	const char *name = count > 1 ? words[1] : "";
	struct suggestion suggestion = {.typed = name, .length = strlen(name)};
	bool help = !strcmp(name, "help") || !strcmp(name, "--help") || !strcmp(name, "-h");

	fill_closed_descriptors();
	if (!strcmp(name, "--version") || !strcmp(name, "-V")) {
		puts("culens " CULENS_VERSION);
		return 0;
	}
	if (!strcmp(name, COMPLETION_REQUEST))
		return complete(words + 1);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(name, commands[i].name))
			return commands[i].run(words + 2);
		if (help && count > 2 && !strcmp(words[2], commands[i].name))
			return commands[i].run((char *[]){"--help", NULL});
		suggestion_consider(&suggestion, commands[i].name);
	}
	if (help || count == 1) {
		usage(help ? stdout : stderr);
		return help ? 0 : STATUS_BAD_INPUT;
	}
	if (suggestion.best)
		complain("unknown command '%s'; did you mean '%s'?", name, suggestion.best);
	else
		complain("unknown command '%s'; `culens --help` lists them", name);
	return STATUS_BAD_INPUT;
}
