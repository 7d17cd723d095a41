/* The part of the built-in tables that some functions need. The whole would be most of a run. */
#ifndef CULENS_FUZZ_EXCERPT_H
#define CULENS_FUZZ_EXCERPT_H

#include "api/tables.h"
#include "base/map.h"
#include "base/text.h"

enum excerpt_table {
	EXCERPT_LIBRARIES,
	EXCERPT_FUNCTIONS,
	EXCERPT_TYPES,
	EXCERPT_MEMBERS,
	EXCERPT_CONSTANTS,
	EXCERPT_CLASSES,
	EXCERPT_TEXT,
	EXCERPT_TABLES,
};

struct excerpt {
	struct text rows[EXCERPT_TABLES];
	struct map places; /* By table and built-in row: the row here, plus one. */
};

/* With all libraries and classes, which keep their numbers. */
struct excerpt excerpt_start(void);

/* Both take a built-in row and give the excerpt's. A member that it lacks gets some other. */
uint32_t excerpt_add_function(struct excerpt *excerpt, uint32_t function);
uint32_t excerpt_member(const struct excerpt *excerpt, uint32_t member);

/* They last until the next change. */
struct api_tables excerpt_tables(const struct excerpt *excerpt);
void excerpt_free(struct excerpt *excerpt);

#endif
