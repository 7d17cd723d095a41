/* Fills a new SQLite file that has the schema. After a failure, all else does nothing. */
#ifndef CULENS_VIEWS_EXPORT_DATABASE_H
#define CULENS_VIEWS_EXPORT_DATABASE_H

#include <stdbool.h>

#include "base/error.h"
#include "base/text.h"
#include "views/export/schema.h"

/* A zeroed struct is NULL, and so is one with a NULL string. */
struct cell {
	enum {
		CELL_NULL,
		CELL_NUMBER,
		CELL_TEXT,    /* Our own, or already escaped. */
		CELL_FOREIGN, /* Any bytes. */
	} type;
	uint64_t number;
	const char *string;
};

static inline struct cell cell_number_if(bool known, uint64_t number)
{
	return (struct cell){known ? CELL_NUMBER : CELL_NULL, number, NULL};
}

static inline struct cell cell_number(uint64_t number)
{
	return cell_number_if(true, number);
}

static inline struct cell cell_unless_zero(uint64_t number)
{
	return cell_number_if(number, number);
}

static inline struct cell cell_text(const char *string)
{
	return (struct cell){string ? CELL_TEXT : CELL_NULL, 0, string};
}

static inline struct cell cell_foreign(const char *string)
{
	return (struct cell){string ? CELL_FOREIGN : CELL_NULL, 0, string};
}

struct database;

/* The file is empty. `name` is for messages, and is borrowed. */
struct database *database_create(const char *path, const char *name);

/* There is a cell for each column, in the schema's order. */
void database_insert(struct database *database, enum table table, const struct cell *cells);

#define DATABASE_INSERT(database, table, ...)                                                      \
	database_insert(database, table, (const struct cell[]){__VA_ARGS__})

/* 0 or -errno. */
int database_failure(const struct database *database);
int database_finish(struct database *database, struct error *err);
void database_destroy(struct database *database);

#endif
