#include "views/export/database.h"

#include <errno.h>
#include <sqlite3.h>
#include <stdlib.h>

#include "base/escape.h"

/* A file that fails is thrown away, so it needs no journal. Sorts spill to disk beyond the cache.
 */
static const char beginning[] = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
				"PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -8192;"
				"PRAGMA temp_store = FILE; PRAGMA foreign_keys = OFF; BEGIN;";

struct database {
	const char *name;
	sqlite3 *handle;
	sqlite3_stmt *inserts[TABLES];
	struct text scratch;
	bool is_sorting;
	int failure;
	struct error error;
};

static void check(struct database *database, int result)
{
	int code;

	if (likely(result == SQLITE_OK || result == SQLITE_DONE) || database->failure)
		return;
	code = result == SQLITE_FULL ? ENOSPC : sqlite3_system_errno(database->handle);
	/* After a COMMIT that failed, only the file still knows why. */
	if (!code && result == SQLITE_IOERR)
		sqlite3_file_control(database->handle, "main", SQLITE_FCNTL_LAST_ERRNO, &code);
	database->failure = error_explain(
		&database->error, code ? code : EIO, "cannot write '%s'%s: %s", database->name,
		database->is_sorting ? ", or sort its indexes in $TMPDIR" : "",
		code ? strerror(code) : sqlite3_errmsg(database->handle));
}

static void execute(struct database *database, const char *statements)
{
	if (!database->failure)
		check(database, sqlite3_exec(database->handle, statements, NULL, NULL, NULL));
}

/* Takes the statement from the scratch text. */
static sqlite3_stmt *prepare(struct database *database)
{
	sqlite3_stmt *statement = NULL;

	if (!database->failure)
		check(database,
		      sqlite3_prepare_v2(database->handle, text_string(&database->scratch), -1,
					 &statement, NULL));
	database->scratch.length = 0;
	return statement;
}

static sqlite3_stmt *create_table(struct database *database, const struct table_row *table)
{
	struct text *sql = &database->scratch;
	sqlite3_stmt *everything;

	text_format(sql, "CREATE TABLE %s %s", table->name, table->definition);
	execute(database, text_string(sql));
	sql->length = 0;
	text_format(sql, "SELECT * FROM %s", table->name);
	everything = prepare(database);
	text_format(sql, "INSERT INTO %s VALUES (?", table->name);
	for (int column = 1; column < sqlite3_column_count(everything); column++)
		text_add(sql, ",?");
	text_char(sql, ')');
	sqlite3_finalize(everything);
	return prepare(database);
}

struct database *database_create(const char *path, const char *name)
{
	struct database *database = memory_zeroed(1, sizeof(*database));

	database->name = name;
	/* Else a path that starts with "file:" could be taken for a URI. */
	text_format(&database->scratch, "%s%s", *path == '/' ? "" : "./", path);
	check(database, sqlite3_open_v2(text_string(&database->scratch), &database->handle,
					SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
	database->scratch.length = 0;
	execute(database, beginning);
	for (int table = 0; table < TABLES; table++)
		database->inserts[table] = create_table(database, &schema_tables[table]);
	return database;
}

static int bind_cell(struct database *database, sqlite3_stmt *insert, int column,
		     const struct cell *cell)
{
	switch (cell->type) {
	case CELL_NUMBER:
		return sqlite3_bind_int64(insert, column, (int64_t)cell->number);
	case CELL_TEXT:
		return sqlite3_bind_text(insert, column, cell->string, -1, SQLITE_STATIC);
	case CELL_FOREIGN:
		database->scratch.length = 0;
		escape_string(&database->scratch, cell->string);
		return sqlite3_bind_text(insert, column, text_string(&database->scratch), -1,
					 SQLITE_TRANSIENT);
	default:
		return sqlite3_bind_null(insert, column);
	}
}

void database_insert(struct database *database, enum table table, const struct cell *cells)
{
	sqlite3_stmt *insert = database->inserts[table];

	if (database->failure)
		return;
	for (int i = 0, count = sqlite3_bind_parameter_count(insert); i < count; i++)
		check(database, bind_cell(database, insert, i + 1, &cells[i]));
	if (!database->failure)
		check(database, sqlite3_step(insert));
	sqlite3_reset(insert);
}

int database_failure(const struct database *database)
{
	return database->failure;
}

int database_finish(struct database *database, struct error *err)
{
	execute(database, "COMMIT");
	database->is_sorting = true;
	execute(database, schema_ending);
	if (database->failure)
		*err = database->error;
	return database->failure;
}

void database_destroy(struct database *database)
{
	if (!database)
		return;
	for (int table = 0; table < TABLES; table++)
		sqlite3_finalize(database->inserts[table]);
	sqlite3_close(database->handle);
	text_free(&database->scratch);
	free(database);
}
