/* A call's arguments, for people and as JSON. */
#ifndef CULENS_VIEWS_ARGUMENTS_H
#define CULENS_VIEWS_ARGUMENTS_H

#include "base/text.h"
#include "model/descriptors.h"

/* Without the parentheses. Unless verbose, long names, lists and strings are cut. */
void arguments_text(struct text *out, const struct api_tables *api, const struct value *arguments,
		    bool verbose);

/* Members of the call's object: "args", "descriptors" and, for a launch, "kernel", "symbol",
 * "params" and "named_params". */
void arguments_json(struct text *out, const struct api_tables *api, const struct value *arguments);

/* The value of "args" by itself. */
void arguments_object_json(struct text *out, const struct api_tables *api,
			   const struct value *arguments);

/* A VALUE_PARAMS by itself: "[1, 0x7f00]"; and the members from "kernel" on. */
void launch_params_text(struct text *out, const struct value *params, bool verbose);
void launch_params_json(struct text *out, const struct value *params);

/* One of a kernel's parameters: a number where its kind or its size allows, and else its bytes. */
void param_text(struct text *out, const struct param *param, const uint8_t *bytes, bool verbose);
void param_json(struct text *out, const struct param *param, const uint8_t *bytes);

/* Whether the parameters of a VALUE_PARAMS can be told apart. */
static inline bool params_are_known(const struct value *value)
{
	return value->kernel && value->kernel->has_layout &&
	       (value->bytes || !value->kernel->param_count);
}

/* A buffer that was passed through `extra` may stop short. */
static inline bool param_is_recorded(const struct value *value, const struct param *param)
{
	return (size_t)param->offset + param->size <= value->size;
}

static inline bool param_is_scalar(const struct param *param)
{
	return param->size == 1 || param->size == 2 || param->size == 4 || param->size == 8;
}

#endif
