/*
 * The questions that a traced program asks on a socket in the private folder. Each is answered
 * once the model has all that came before it. Nothing here ever waits for the program.
 */
#ifndef CULENS_CLI_QUESTIONS_H
#define CULENS_CLI_QUESTIONS_H

#include "recorder/timebase.h"
#include "views/answer.h"

struct questions;

/* If there can be no socket, the program finds none. */
struct questions *questions_create(const char *folder);

/* Takes in new ones, and sends on. Returns whether any waits for a mark. */
bool questions_tend(struct questions *questions, const struct timebase *timebase);

/* Whether that mark lets any be answered. */
bool questions_are_due(const struct questions *questions, const struct event *mark);

/* After the model has taken that mark. */
void questions_answer(struct questions *questions, const struct event *mark,
		      const struct recording *recording, const struct check_options *options);
void questions_destroy(struct questions *questions);

#endif
