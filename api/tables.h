/*
 * The tables that describe every traced function: its parameters, their types and what they mean.
 *
 * The agent and the recorder use the built-in tables. A recording carries a copy, and readers use
 * that copy, so the rows and the numbering below are part of the recording format: add columns
 * and values at the end, and never change one. Every column is a uint32_t, and a name is an
 * offset into the text, so that the tables need no relocation when a program starts.
 */
#ifndef CULENS_API_TABLES_H
#define CULENS_API_TABLES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The generator refuses a function with more argument words than this. */
#define API_MAX_WORDS 45

struct api_library {
	uint32_t name;		 /* As in JSON: "driver". */
	uint32_t soname;	 /* DT_SONAME starts with this. */
	uint32_t prefix;	 /* Its functions are this, then a capital letter. */
	uint32_t result_type;	 /* An enum in which 0 is success. */
	uint32_t missing_result; /* Returned for a function that no loaded library defines. */
	uint32_t version;	 /* Of the headers. */
};

enum api_function_flag {
	API_QUERY = 1 << 0,	 /* Changes nothing: counted, unless all calls are wanted. */
	API_POLL = 1 << 1,	 /* A query whose first success tells that work has finished. */
	API_PER_THREAD = 1 << 2, /* Stream 0 means the per-thread stream. */
	API_ORDERED = 1 << 3,	 /* Acquires or releases, so its order across threads matters. */
	API_SAMPLED = 1 << 4,	 /* Slow anyway, and a good moment to ask how full the device is. */
	API_SITED = 1 << 5,	 /* Too frequent for a whole stack, but it gets a cheap one. */
	API_DESCRIBES = 1 << 6,	 /* Makes, fills or destroys a descriptor. */
	API_QUEUES = 1 << 7,	 /* Gives the device work or waits for it: the cheapest stack. */
};

/* What the agent must do for a function besides recording it. */
enum api_hook {
	API_HOOK_NONE,
	API_HOOK_INIT,
	API_HOOK_PROC_ADDRESS,
	API_HOOK_UNLOAD,
	API_HOOK_LOG_CALLBACK,
	API_HOOK_LIBRARY_LOG,
	API_HOOK_SEARCH,
	API_HOOK_CODE,
};

/* Sorted by api_bare_name. Argument words are integer registers, then float registers, then the
 * stack. */
struct api_function {
	uint32_t name;
	uint32_t base_name; /* Without _v2, _ptsz and the like. */
	uint32_t library;
	uint32_t first_param; /* In members. */
	uint32_t param_count;
	uint32_t flags;
	uint32_t classes; /* Bit n stands for classes[n]. */
	uint32_t hook;
	uint32_t benign_result; /* Not a success, yet no failure either; 0 if there is none. */
	uint32_t since;		/* The version at which a lookup of base_name starts to give it. */
	uint32_t integer_words;
	uint32_t float_words;
	uint32_t stack_words;
	uint32_t followed; /* Bit n: parameter n leads to memory that is recorded. */
};

enum api_kind {
	API_SIGNED,
	API_UNSIGNED,
	API_BYTE_COUNT,
	API_FLOAT,
	API_ADDRESS,
	API_HANDLE, /* Its constants are the values that have a fixed meaning. */
	API_ENUM,
	API_FLAGS,
	API_STRUCT,
	API_UNION,
	API_ARRAY,
	API_POINTER,
	API_STRING,
	API_OPAQUE,
	API_KERNEL, /* A handle to a kernel. */
	API_SCALAR, /* A number of up to that size, whose type its member's selector tells. */
};

struct api_type {
	uint32_t name; /* For a handle, the short name that views give it: "stream". */
	uint32_t kind;
	uint32_t size;
	uint32_t target;   /* Of a pointer or an array; always an earlier row. */
	uint32_t first;	   /* In members for a struct or union, else in constants. */
	uint32_t count;	   /* Members, constants or array elements. */
	uint32_t followed; /* A struct or union with a pointer whose target is recorded. */
};

/* When the memory behind a pointer holds something worth recording. */
enum api_direction {
	API_BY_VALUE,
	API_IN,
	API_OUT,
	API_OUT_ON_FAILURE,
	API_OUT_ALWAYS,
};

enum api_role {
	API_ROLE_NONE,
	API_ROLE_ACQUIRES,
	API_ROLE_RELEASES,
	API_ROLE_LAUNCHED,
	API_ROLE_KERNEL_PARAMS,
	API_ROLE_KERNEL_EXTRA,
	API_ROLE_KERNEL_NAME,
	API_ROLE_GRID,	/* The first of three dimensions. */
	API_ROLE_BLOCK, /* Likewise. */
	API_ROLE_QUIET_IF_ZERO,
	API_ROLE_DESCRIBED,	 /* The descriptor that the other arguments add to. */
	API_ROLE_REDESCRIBED,	 /* Likewise, but it loses what it held. */
	API_ROLE_ATTRIBUTE,	 /* Names what the argument that is followed sets. */
	API_ROLE_HOST_OR_DEVICE, /* A pointer that is followed only where the host can read. */
	API_ROLE_CAPACITY,	 /* The most elements that the call writes, whatever it counts. */
	API_ROLE_CODE,		 /* PTX, a cubin or a fatbin, in memory. */
	API_ROLE_CODE_SIZE,
	API_ROLE_CODE_FILE,
	API_ROLE_CODE_OWNER, /* The handle whose code the call uses, and any handle that it gives
				has. */
};

/* A parameter or a field. Siblings are numbered from 1; 0 is none. */
struct api_member {
	uint32_t name;
	uint32_t type;
	uint32_t offset; /* In bytes, into the struct or the argument words. */
	uint32_t direction;
	uint32_t role;
	uint32_t length;      /* The sibling that counts the elements, or points to the count. */
	uint32_t length_less; /* That many fewer elements than the sibling says. */
	uint32_t selector;    /* The sibling that decides which cases apply, here and further in. */
	uint32_t cases;	      /* Bit n: in use when the selector is n. 0: always in use. */
};

struct api_constant {
	uint32_t name;
	uint32_t value;
};

struct api_class {
	uint32_t name;
};

struct api_tables {
	const struct api_library *libraries;
	const struct api_function *functions;
	const struct api_type *types;
	const struct api_member *members;
	const struct api_constant *constants;
	const struct api_class *classes;
	const char *text;
	uint32_t library_count;
	uint32_t function_count;
	uint32_t type_count;
	uint32_t member_count;
	uint32_t constant_count;
	uint32_t class_count;
	uint32_t text_size;
};

extern const struct api_tables api_builtin;

/* A selector value for which only the members without cases are in use. */
#define API_NO_CASE UINT64_MAX

static inline const char *api_text(const struct api_tables *api, uint32_t name)
{
	return api->text + name;
}

static inline const char *api_function_name(const struct api_tables *api, uint32_t function)
{
	return api_text(api, api->functions[function].name);
}

/* nvJitLink exports each function under names like __nvJitLinkComplete_13_0 too. */
static inline const char *api_bare_name(const char *name)
{
	return name[0] == '_' && name[1] == '_' ? name + 2 : name;
}

static inline const char *api_library_name(const struct api_tables *api, uint32_t library)
{
	return api_text(api, api->libraries[library].name);
}

/* Of such a function, only failures are recorded. A recording numbers its libraries itself. */
static inline bool api_is_of_runtime(const struct api_tables *api,
				     const struct api_function *function)
{
	return !strcmp(api_library_name(api, function->library), "runtime");
}

static inline uint32_t api_function_words(const struct api_function *function)
{
	return function->integer_words + function->float_words + function->stack_words;
}

static inline bool api_result_failed(const struct api_function *function, int32_t result)
{
	return result != 0 && (uint32_t)result != function->benign_result;
}

static inline bool api_member_in_use(const struct api_member *member, uint64_t selected)
{
	return !member->cases || (selected < 32 && (member->cases >> selected & 1));
}

/* The program may have made a union no larger than the member that it uses. */
static inline uint32_t api_size_in_use(const struct api_tables *api, const struct api_type *type,
				       uint64_t selected)
{
	uint32_t size = 0;

	if (type->kind != API_UNION)
		return type->size;
	for (uint32_t row = type->first; row < type->first + type->count; row++) {
		const struct api_member *member = &api->members[row];
		uint32_t end = member->offset + api->types[member->type].size;

		if (end > size && (member->selector || api_member_in_use(member, selected)))
			size = end;
	}
	return size;
}

/* Whether an array's selector is an array too, with a value for each element. */
static inline bool api_selects_each(const struct api_tables *api, uint32_t first_sibling,
				    const struct api_member *member)
{
	return member->selector && member->length &&
	       api->types[api->members[first_sibling + member->selector - 1].type].kind ==
		       API_POINTER;
}

static inline bool api_type_is_handle(const struct api_type *type)
{
	return type->kind == API_HANDLE || type->kind == API_KERNEL;
}

/* A register holds garbage above a narrow argument, so a scalar is always read at its own size. */
static inline uint64_t api_load(const void *at, uint32_t size)
{
	uint64_t wide;
	uint32_t word;
	uint16_t half;

	switch (size) {
	case 8:
		memcpy(&wide, at, 8);
		return wide;
	case 4:
		memcpy(&word, at, 4);
		return word;
	case 2:
		memcpy(&half, at, 2);
		return half;
	case 1:
		return *(const uint8_t *)at;
	default:
		return 0;
	}
}

#endif
