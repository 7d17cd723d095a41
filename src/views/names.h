/* How things are called, wherever they are shown. */
#ifndef CULENS_VIEWS_NAMES_H
#define CULENS_VIEWS_NAMES_H

#include "base/text.h"
#include "model/model.h"

/* "CUDA_SUCCESS", or the number where the tables have no name. */
void name_result(struct text *out, const struct api_tables *api, uint32_t function, int32_t result);

/* "A|B|0x40". Writes nothing, and returns false, if no constant applies. */
bool name_flags(struct text *out, const struct api_tables *api, const struct api_type *type,
		uint64_t bits);

void name_signal(struct text *out, int signal);

/* "exited with 0", "killed by SIGKILL" */
void name_ending(struct text *out, enum ending ending, int status);

/* Seconds, to the microsecond. */
void name_time(struct text *out, uint64_t ns);

/* For a terminal, with quotes around words that need them; cut after about `limit` bytes. */
void name_command(struct text *out, struct words command, size_t limit);

/* Likewise for a process: its title, which needs no quotes; or else its command. */
void name_title(struct text *out, const struct process *process, size_t limit);

/* Likewise for a run: its command, or under `culens env` the title of its process. */
void name_run(struct text *out, const struct model *model, size_t limit);

/* The member "title". */
void name_title_json(struct text *out, const struct process *process);

const char *name_log_level(int level);

#endif
