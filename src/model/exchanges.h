/* Replays NCCL's calls into each process's communicators, in order of time across its threads. */
#ifndef CULENS_MODEL_EXCHANGES_H
#define CULENS_MODEL_EXCHANGES_H

#include "format/record.h"

struct exchanges;
struct model;

/* The model's processes get the communicators, and from those a rank if they have none. */
struct exchanges *exchanges_create(struct model *model);

/* The number of that library in the tables, or one that no function has. */
uint32_t exchanges_library(const struct api_tables *api);

/* Takes, in the order of the file, marks, and NCCL's CALLs and OPENs that never return. */
void exchanges_add(struct exchanges *exchanges, const struct event *event);

/* The calls that no mark has passed yet. */
void exchanges_show_waiting(const struct exchanges *exchanges, struct event_sink to);

/* After the last event. */
void exchanges_finish(struct exchanges *exchanges);
void exchanges_destroy(struct exchanges *exchanges);

#endif
