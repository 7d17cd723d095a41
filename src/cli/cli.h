/* What all commands share. */
#ifndef CULENS_CLI_CLI_H
#define CULENS_CLI_CLI_H

#include <stdbool.h>

#include "base/error.h"

#define PREFIX "culens: "

#define STATUS_BAD_INPUT 2
/* With a command, as in env(1), since every lower status may be the command's own. */
#define STATUS_OWN_FAILURE 125
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

/* Each gets the words after its name, and returns the exit status. */
int command_run(char **words);
int command_trace(char **words);
int command_report(char **words);
int command_memory(char **words);
int command_env(char **words);
int command_profile(char **words);
int command_export(char **words);
int command_params(char **words);
int command_explain(char **words);
int command_doctor(char **words);

/* A line on standard error. Whatever the arguments hold is made safe for a terminal. */
void complain(const char *pattern, ...) PRINTF_LIKE(1);

/* Complains, and returns the status. */
int fail(int status, const struct error *err);

/* For a command that takes files, or else a command of the user's. */
int status_of_bad_usage(char **words);

bool wants_colour(int fd);

/* Fails if a recording has that path, or another user has planted something there. */
int spare_recording(const char *path, struct error *err);

/* Opens a file for a command's text. Refuses to overwrite a recording. Returns it, or -errno. */
int open_text_file(const char *path, struct error *err);
int append_to_text_file(const char *path, struct error *err);

#endif
