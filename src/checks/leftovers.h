/* What was acquired after a mark, or between two, and has stayed. */
#ifndef CULENS_CHECKS_LEFTOVERS_H
#define CULENS_CHECKS_LEFTOVERS_H

#include "checks/suppressions.h"
#include "model/path.h"

/* Sites that read the same, in whichever processes. */
struct leftover {
	const struct site *site; /* The first. */
	uint64_t key;
	struct amount held;
	struct amount released_later; /* It was still live at the second mark. */
	bool is_cache; /* A library keeps these for reuse, and may take many runs to have enough. */
};

/* A zeroed struct is empty. */
struct leftovers {
	LIST(struct leftover) list;
	struct map indexes; /* By key: one past each, as a pointer. */
	struct path path;
};

/* Of a process that runs: what it has acquired since that time, and holds. */
void leftovers_add_since(struct leftovers *leftovers, const struct model *model,
			 const struct process *process, uint64_t ns);

/* Leaves out those that a suppression of `leak` or `growth` matches. After that none is added. */
void leftovers_suppress(struct leftovers *leftovers, const struct suppressions *suppressions);

/* All that it holds, or never released. */
void leftovers_add_all(struct leftovers *leftovers, const struct process *process);

/* Of a finished model's processes: what they acquired in the span of its scope. */
void leftovers_add_between(struct leftovers *leftovers, const struct model *model);

/* After the last is added: the largest first. */
void leftovers_sort(struct leftovers *leftovers);
void leftovers_free(struct leftovers *leftovers);

#endif
