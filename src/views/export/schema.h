/* The tables of an exported database. docs/export.md describes them; their names are a promise. */
#ifndef CULENS_VIEWS_EXPORT_SCHEMA_H
#define CULENS_VIEWS_EXPORT_SCHEMA_H

enum table {
	TABLE_RECORDINGS,
	TABLE_PROCESSES,
	TABLE_RANKS,
	TABLE_THREADS,
	TABLE_CALLS,
	TABLE_COUNTED_CALLS,
	TABLE_KERNELS,
	TABLE_OPERATIONS,
	TABLE_RANGES,
	TABLE_STACKS,
	TABLE_STACK_FRAMES,
	TABLE_FRAMES,
	TABLE_MEMORY,
	TABLE_HOLDINGS,
	TABLE_FINDINGS,
	TABLE_FINDING_RANKS,
	TABLE_GAPS,
	TABLES,
};

/* Each is what follows CREATE TABLE, in two parts. */
extern const struct table_row {
	const char *name, *definition;
} schema_tables[TABLES];

/* Run after the last row: indexes, views and the version. */
extern const char schema_ending[];

#endif
