#ifndef CULENS_EMBED_LOG_H
#define CULENS_EMBED_LOG_H

#include "include/culens.h"

/* 0 if the queue can be used: it is not NULL, and was not inherited through a fork. */
int log_check(const struct culens_log *queue);

/* As culens_log_push, for lines that each end in a NUL, up to an empty one. */
int log_push_lines(struct culens_log *queue, int severity, const char *lines);

#endif
