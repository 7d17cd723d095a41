/*
 * Answers the scripts in packaging/, from the commands' own tables, so that they know no option.
 *
 * They run `culens --complete WORD...` with the words up to the one being typed. The answer's first
 * line is a kind and a number:
 *   words N       lines follow, each with a candidate, a tab and its description
 *   files N       any file
 *   recordings N  files named *.culens
 *   command N     a command line, which is the last N words
 * For the first three, N characters of the last word come before what is being completed.
 */
#ifndef CULENS_CLI_COMPLETION_H
#define CULENS_CLI_COMPLETION_H

#include "cli/options.h"

#define COMPLETION_REQUEST "--complete"

void completion_begin_words(void);

/* Only if it starts with what was typed; and an option only once its dash has been typed. */
void completion_offer(const char *typed, const char *candidate, const char *description);

/* `words` are those after the command's name, and at least one. */
void completion_answer(const struct syntax *syntax, char **words);

#endif
