/*
 * jansson takes about twenty times the memory of its text. So the outer object and its lists are
 * walked here, and it is given one kernel at a time, which has been measured first.
 */
#include <errno.h>
#include <stdlib.h>

#include "params/layout_json.h"
#include "params/layout_json_entry.h"

#define SCHEMA 1
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* A level of fields is an array and an object. */
#define MAX_BRACKETS (2 * LAYOUT_MAX_DEPTH + 8)
#define LONGEST_PATH 200

struct document {
	const char *start, *at, *end;
	struct catalog catalog;
	struct entry_reader entry;
	const char *origin;
	bool has_list;
	struct error cause; /* Without its place, which is `at`, or else the entry's path. */
};

typedef int entry_function(struct entry_reader *, const json_t *, struct signature *);

static void skip_blanks(struct document *document)
{
	while (document->at < document->end && *document->at && strchr(" \t\r\n", *document->at))
		document->at++;
}

static bool take(struct document *document, char wanted)
{
	skip_blanks(document);
	if (document->at == document->end || *document->at != wanted)
		return false;
	document->at++;
	return true;
}

static int lacks(struct document *document, const char *wanted)
{
	return error_explain(&document->cause, EINVAL,
			     document->at < document->end ? "%s expected"
							  : "the text ends where %s is expected",
			     wanted);
}

/* Refuses the array or object that comes next if it is past a limit. Its syntax is not judged. */
static int measure(struct document *document)
{
	const char *at = document->at;
	size_t values = 0, depth = 0;

	for (bool quoted = false; at < document->end && (depth || at == document->at); at++) {
		if (quoted && *at == '\\' && at + 1 < document->end)
			at++;
		else if (*at == '"')
			quoted = !quoted;
		else if (!quoted && (*at == '{' || *at == '['))
			depth++, values++;
		else if (!quoted && depth)
			depth -= *at == '}' || *at == ']', values += *at == ',';
		if (depth > MAX_BRACKETS)
			return error_explain(&document->cause, E2BIG,
					     "this is nested past the limit of %d levels",
					     LAYOUT_MAX_DEPTH);
		if (values > LAYOUT_JSON_MAX_VALUES)
			return error_explain(&document->cause, E2BIG,
					     "this has more than the limit of %d values; an array "
					     "needs only \"count\" and \"element\"",
					     LAYOUT_JSON_MAX_VALUES);
	}
	return 0;
}

/* Numbers are read as reals, since one in a member that is ignored may be of any size. */
static int take_value(struct document *document, json_t **value)
{
	json_error_t problem;
	int rc;

	*value = NULL;
	skip_blanks(document);
	rc = measure(document);
	if (rc < 0)
		return rc;
	*value = json_loadb(document->at, document->end - document->at,
			    JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL |
				    JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL,
			    &problem);
	document->at += problem.position;
	return *value ? 0 : error_explain(&document->cause, EINVAL, "%s", problem.text);
}

static int read_entry(struct document *document, const char *key, size_t index,
		      entry_function *read)
{
	struct signature kernel = {.origin = document->origin};
	json_t *value;
	int rc = take_value(document, &value);

	if (rc < 0)
		return rc;
	text_format(&document->entry.path, "%s[%zu]", key, index);
	rc = read(&document->entry, value, &kernel);
	json_decref(value);
	if (rc < 0)
		return rc;
	document->entry.path.length = 0;
	*list_push(&document->catalog.kernels) = kernel;
	return 0;
}

static int read_list(struct document *document, const char *key, entry_function *read)
{
	size_t index = 0;
	int rc;

	document->has_list = true;
	if (take(document, ']'))
		return 0;
	do
		rc = read_entry(document, key, index++, read);
	while (rc == 0 && take(document, ','));
	return rc < 0 || take(document, ']') ? rc : lacks(document, "',' or ']'");
}

static int read_value_of(struct document *document, const char *key)
{
	entry_function *read = !strcmp(key, "kernels") ? entry_read_kernel
			       : !strcmp(key, "types") ? entry_read_type
						       : NULL;
	json_t *value;
	int rc;

	if (read && take(document, '['))
		return read_list(document, key, read);
	rc = take_value(document, &value);
	if (rc == 0 && read && !json_is_null(value))
		rc = error_explain(&document->cause, EINVAL, "\"%s\" must be an array", key);
	if (rc == 0 && !strcmp(key, "schema") && !json_is_null(value) &&
	    json_number_value(value) != SCHEMA)
		rc = error_explain(
			&document->cause, ENOTSUP,
			"\"schema\" must be the number %d; a later one needs a later culens",
			SCHEMA);
	if (rc == 0 && !strcmp(key, "type") && json_is_string(value))
		document->catalog.is_of_failure = !strcmp(json_string_value(value), "failure");
	json_decref(value);
	return rc;
}

static int read_member(struct document *document)
{
	json_t *key;
	int rc;

	if (!take(document, '"'))
		return lacks(document, "a name in double quotes");
	document->at--;
	rc = take_value(document, &key);
	if (rc == 0)
		rc = take(document, ':') ? read_value_of(document, json_string_value(key))
					 : lacks(document, "':'");
	json_decref(key);
	return rc;
}

static int read_document(struct document *document)
{
	int rc = 0;

	if (!take(document, '{'))
		return lacks(document, "a JSON object");
	if (!take(document, '}')) {
		do
			rc = read_member(document);
		while (rc == 0 && take(document, ','));
		if (rc < 0 || !take(document, '}'))
			return rc < 0 ? rc : lacks(document, "',' or '}'");
	}
	if (!document->has_list)
		return error_explain(&document->cause, EINVAL,
				     "the object has neither \"kernels\" nor \"types\"");
	skip_blanks(document);
	return document->at < document->end ? lacks(document, "the end of the text") : 0;
}

static int explain(struct document *document, int code, const char *origin, struct error *err)
{
	const char *path = text_string(&document->entry.path), *cause = document->cause.message;
	size_t line = 1;

	if (*path)
		return error_explain(err, code, "bad layout in '%s', at %.*s%s: %s", origin,
				     LONGEST_PATH, path, strlen(path) > LONGEST_PATH ? "..." : "",
				     cause);
	for (const char *at = document->start; at < document->at; at++)
		line += *at == '\n';
	return error_explain(err, code, "bad layout in '%s', line %zu: %s", origin, line, cause);
}

int layout_json_read(const char *text, size_t length, const char *origin, struct catalog *catalog,
		     struct error *err)
{
	struct document document = {.start = text, .at = text, .end = text + length};
	size_t mark = strlen(BYTE_ORDER_MARK);
	int rc;

	document.entry.arena = &document.catalog.arena;
	document.entry.err = &document.cause;
	document.origin = arena_string(&document.catalog.arena, origin);
	if (length >= mark && !memcmp(text, BYTE_ORDER_MARK, mark))
		document.at += mark;
	rc = read_document(&document);
	if (rc < 0)
		explain(&document, -rc, origin ? origin : "JSON", err);
	else
		catalog_adopt(catalog, &document.catalog);
	catalog_free(&document.catalog);
	text_free(&document.entry.path);
	return rc;
}
