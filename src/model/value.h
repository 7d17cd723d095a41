/* A call's arguments as a tree, decoded once for every view. */
#ifndef CULENS_MODEL_VALUE_H
#define CULENS_MODEL_VALUE_H

#include "model/kernel.h"

enum value_form {
	VALUE_SCALAR,	  /* bits, to be read as the type says. */
	VALUE_UNFOLLOWED, /* A pointer whose target is not recorded, or not written: bits. */
	VALUE_TEXT,	  /* bytes */
	VALUE_BYTES,	  /* bytes */
	VALUE_LIST,	  /* children */
	VALUE_FIELDS,	  /* children, with names */
	VALUE_PARAMS,	  /* A kernel's parameters: bytes; and bits, the pointer that was passed. */
};

struct value {
	enum value_form form;
	bool cut;			 /* There was more than is here. */
	const struct api_member *member; /* The parameter or field that this is, or is inside. */
	const struct api_type *type;
	uint64_t bits;
	const uint8_t *bytes;
	size_t size;
	uint64_t number;	     /* Of a handle's short name, or 0. */
	const struct kernel *kernel; /* That a handle means, or that parameters are for; or NULL. */
	const struct signature *typed;	     /* The names and types of those parameters; or NULL. */
	const struct descriptor *descriptor; /* What a handle holds, or NULL. */
	struct value *children, *next;
};

#define VALUES_MAX 8192

/* nodes[0] is the root. The others follow in the order in which they are written. */
struct values {
	size_t count;
	struct value nodes[VALUES_MAX];
};

/* The tree borrows from the record. Handles are left for the model to name. */
void values_decode(struct values *values, const struct api_tables *api, const struct record *call);

static inline bool value_is_output(const struct value *value)
{
	return value->member->direction >= API_OUT;
}

/* An argument, then fields, with dots between. NULL where it is not there, or the path is NULL. */
const struct value *value_find(const struct api_tables *api, const struct value *value,
			       const char *path);

/* The first VALUE_PARAMS in it, or NULL. */
const struct value *value_find_params(const struct value *value);

/* Of that, if it is a scalar, and else 0. A path of digits is that number. */
uint64_t value_number(const struct api_tables *api, const struct value *value, const char *path);

int64_t sign_extend(uint64_t bits, uint32_t size);

/* Of a half, a float or a double. */
double real_from_bits(uint64_t bits, uint32_t size);

/* The name of an enum's or a handle's value, or NULL. */
const char *api_constant_name(const struct api_tables *api, const struct api_type *type,
			      uint64_t value);

/* NULL too if there is no value, or it is not an enum's. */
const char *value_enum_name(const struct api_tables *api, const struct value *value);

#endif
