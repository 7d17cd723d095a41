/*
 * What a traced program can say and ask. libculens and the bindings look these up, and may be of
 * another release, so they never change. None needs CUDA, and all keep errno.
 */
#ifndef CULENS_AGENT_PROGRAM_API_H
#define CULENS_AGENT_PROGRAM_API_H

#pragma GCC visibility push(default)

/* The name is cut at RANGE_MAX_NAME bytes. */
void culens_agent_mark(const char *name);

/* The language is about to tear its objects down: what it frees from now on was still live. */
void culens_agent_farewell(void);

/* Frames in that file are to be shown as in `label`, such as a notebook's cell. */
void culens_agent_name_file(const char *file, const char *label);

/* The private folder, or NULL if the process is not traced. */
const char *culens_agent_folder(void);

/*
 * Asks for the findings so far; or with `since`, for what came of this process after that mark.
 * Returns a descriptor with the answer, as format/question.h has it, or -errno: -ENOTCONN if the
 * process is not traced.
 */
int culens_agent_ask(unsigned flags, const char *since);

#pragma GCC visibility pop

#endif
