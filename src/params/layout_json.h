/* Kernels and types as JSON, in both directions: what is written reads back. See docs/json.md. */
#ifndef CULENS_PARAMS_LAYOUT_JSON_H
#define CULENS_PARAMS_LAYOUT_JSON_H

#include "base/text.h"
#include "params/catalog.h"

/* The most text that is worth loading, and the most JSON values in one kernel or type. */
#define LAYOUT_JSON_MAX_TEXT (256 * MIB)
#define LAYOUT_JSON_MAX_VALUES 2000000

/* Adds to the catalog all that the text describes, or after a failure nothing. */
int layout_json_read(const char *text, size_t length, const char *origin, struct catalog *catalog,
		     struct error *err);

/* Writes a kernel's members into an object that is open, and leaves it open. */
void layout_json_write(struct text *out, const struct signature *kernel);

/* Likewise for an element of "types", from a FORM_TYPE. */
void layout_json_write_type(struct text *out, const struct signature *type);

#endif
