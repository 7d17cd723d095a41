/* A command's options are a table, which also gives its help. */
#ifndef CULENS_CLI_OPTIONS_H
#define CULENS_CLI_OPTIONS_H

#include <stdbool.h>

#include "base/error.h"
#include "base/memory.h"

/* Stores the value that `text` spells. Returns NULL, or what it should have been: "a number". */
typedef const char *option_setter(void *target, const char *text);

struct option {
	const char *name;
	char letter;	     /* Or 0. */
	const char *operand; /* For the help; NULL if it takes none, and two words for two. */
	option_setter *set;
	void *target;
	const char *help;
};

struct syntax {
	const char *usage;
	const struct option *options;
	size_t count;
	bool command_needs_dashes; /* Else the first word that is not an option starts it. */
};

struct parsed {
	LIST(char *) files;
	char **command; /* NULL if there is no "--". */
};

#define OPTIONS_HELP_SHOWN 1

/* Returns 0, OPTIONS_HELP_SHOWN or -EINVAL. The caller frees out->files.items. */
int options_parse(const struct syntax *syntax, char **words, struct parsed *out, struct error *err);

/* Gives a variable's value to a setter, unless it is unset or blank. */
int option_from_environment(const char *variable, option_setter *set, void *target,
			    struct error *err);

#endif
