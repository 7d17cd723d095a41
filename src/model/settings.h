/* What a descriptor has been given, whether by arguments or by attributes, under one kind of name.
 */
#ifndef CULENS_MODEL_SETTINGS_H
#define CULENS_MODEL_SETTINGS_H

#include "base/memory.h"
#include "model/shape.h"
#include "model/value.h"

#define SETTING_MAX_ELEMENTS 32

/* In lower case, with _ between words. */
struct label {
	char bytes[48];
};

/* Both filterStrideA and CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES lose what says nothing. */
struct label label_of_argument(const char *name, bool is_list);
struct label label_of_constant(const char *name, int words_to_skip);
struct label label_of_attribute(const char *name);

struct setting {
	struct label name;
	const struct api_type *type;
	bool is_list;
	uint32_t count;
	uint64_t bits[SETTING_MAX_ELEMENTS];
};

/* A zeroed struct is empty. */
struct settings {
	struct setting *items;
	size_t count, capacity;
};

/* Takes a scalar or a list of them, and nothing else. Returns the setting, or NULL. */
const struct setting *settings_set(struct settings *settings, struct label name,
				   const struct value *value);
const struct setting *settings_find(const struct settings *settings, const char *name);

/* The first element, or 0. */
int64_t settings_number(const struct settings *settings, const char *name);

/* Of the setting with that name, which is an enum; or NULL. */
const struct element *settings_element(const struct settings *settings,
				       const struct api_tables *api, const char *name);

/* The tensor or matrix that they describe, if they do. */
struct shape settings_shape(const struct settings *settings, const struct api_tables *api);

#endif
