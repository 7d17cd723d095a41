#include "agent/capture.h"

#include "agent/kernels.h"
#include "agent/peek.h"
#include "base/x86_64.h"

/* The markers in a launch's `extra` list. */
enum extra_marker {
	EXTRA_END,
	EXTRA_BUFFER_POINTER,
	EXTRA_BUFFER_SIZE,
};

#define EXTRA_MAX_PAIRS 4

struct capturing {
	uint8_t *at, *end;
	/* After a success the driver has used every pointer, so they can be followed directly. */
	bool failed;
	uint64_t unknown_kernel;
};

/* The parameters of a call, or the fields of a struct that has already been copied. */
struct siblings {
	uint32_t first, count;
	const uint8_t *bytes;
	uint64_t selected;
	uint8_t element;
};

/* See capture_before. Only calls that it comes before have that row, so it is never stale. */
static _Thread_local struct overwritten {
	uint32_t row; /* Of the array, plus one. */
	uint32_t offset;
	uint64_t value;
} overwritten __attribute__((tls_model("initial-exec")));

static ALWAYS_INLINE const struct api_type *type_of(const struct api_member *member)
{
	return &api_builtin.types[member->type];
}

static ALWAYS_INLINE bool can_read(const struct capturing *capturing, const void *address,
				   size_t size)
{
	return address && (likely(!capturing->failed) || peek_is_readable(address, size));
}

static bool holds_data(const struct capturing *capturing, const struct api_member *member)
{
	return member->direction != (capturing->failed ? API_OUT : API_OUT_ON_FAILURE);
}

/* Room for `size` bytes and a word more, or NULL. The capture counts once `keep` is called. */
static ALWAYS_INLINE struct capture *begin(const struct capturing *capturing, uint32_t member,
					   uint8_t element, size_t size)
{
	struct capture *capture = (struct capture *)capturing->at;

	if (unlikely(capture_span(size) + KERNEL_COPY_SLACK >
		     (size_t)(capturing->end - capturing->at)))
		return NULL;
	*capture = (struct capture){member, size, element, 0};
	memset(capture->bytes + size / 8 * 8, 0, 8);
	return capture;
}

static ALWAYS_INLINE void keep(struct capturing *capturing, const struct capture *capture)
{
	capturing->at += capture_span(capture->size);
}

static struct capture *copy(struct capturing *capturing, uint32_t member, uint8_t element,
			    const void *from, size_t size)
{
	struct capture *capture = begin(capturing, member, element, size);

	if (capture) {
		memcpy(capture->bytes, from, size);
		keep(capturing, capture);
	}
	return capture;
}

/* A sibling's value, or what it points to. Returns false if there is none. */
static bool read_sibling(const struct capturing *capturing, const struct siblings *siblings,
			 uint32_t number, uint64_t *value)
{
	const struct api_member *sibling = &api_builtin.members[siblings->first + number - 1];
	const struct api_type *type = type_of(sibling);
	const void *at = siblings->bytes + sibling->offset;

	if (type->kind == API_POINTER) {
		at = (const void *)api_load(at, 8);
		type = &api_builtin.types[type->target];
		if (!holds_data(capturing, sibling) || !can_read(capturing, at, type->size))
			return false;
	}
	*value = api_load(at, type->size);
	return type->kind != API_SIGNED || !(*value >> (type->size * 8 - 1));
}

/* The first sibling in that role which is not 0. */
static ALWAYS_INLINE uint64_t read_role(const struct siblings *siblings, enum api_role role)
{
	const struct api_member *member = &api_builtin.members[siblings->first];

	for (uint32_t left = siblings->count; left--; member++)
		if (member->role == role && api_load(siblings->bytes + member->offset, 8))
			return api_load(siblings->bytes + member->offset, 8);
	return 0;
}

static void follow_extra(struct capturing *capturing, uint32_t row, const struct siblings *siblings,
			 const struct record_kernel *kernel)
{
	const uint64_t *pair = (const uint64_t *)read_role(siblings, API_ROLE_KERNEL_EXTRA);
	const void *values[EXTRA_BUFFER_SIZE + 1] = {0};
	size_t size;

	for (int i = 0; i < EXTRA_MAX_PAIRS && can_read(capturing, pair, 8) && *pair != EXTRA_END &&
			can_read(capturing, pair + 1, 8);
	     i++, pair += 2)
		if (pair[0] < ARRAY_SIZE(values))
			values[pair[0]] = (const void *)pair[1];
	if (!can_read(capturing, values[EXTRA_BUFFER_SIZE], 8))
		return;
	size = LEAST(api_load(values[EXTRA_BUFFER_SIZE], 8), kernel_size(kernel));
	if (can_read(capturing, values[EXTRA_BUFFER_POINTER], size))
		copy(capturing, row, siblings->element, values[EXTRA_BUFFER_POINTER], size);
}

/* However they were passed, the parameters are recorded as the kernel gets them: in one block. */
static void follow_kernel_params(struct capturing *capturing, uint32_t row,
				 const struct siblings *siblings, const void *const *values)
{
	uint64_t handle = read_role(siblings, API_ROLE_LAUNCHED);
	const struct record_kernel *kernel = kernels_find(handle);
	struct capture *capture;

	if (unlikely(!kernel))
		capturing->unknown_kernel = handle;
	if (!kernel || !kernel_size(kernel))
		return;
	if (!values) {
		follow_extra(capturing, row, siblings, kernel);
		return;
	}
	capture = begin(capturing, row, siblings->element, kernel_size(kernel));
	if (!capture || !can_read(capturing, values, kernel->param_count * sizeof(*values)))
		return;
	for (uint32_t i = 0; unlikely(capturing->failed) && i < kernel->param_count; i++)
		if (!can_read(capturing, values[i], kernel->params[i].size))
			return;
	kernel_copy_params(capture->bytes, kernel, values);
	keep(capturing, capture);
}

static void follow_string(struct capturing *capturing, uint32_t row, uint8_t element,
			  const char *string, size_t limit)
{
	struct capture *capture;
	size_t length;

	limit = LEAST(limit, CAPTURE_MAX_STRING);
	if (!string)
		return;
	length = capturing->failed ? peek_string_length(string, limit) : strnlen(string, limit);
	capture = length == SIZE_MAX ? NULL : copy(capturing, row, element, string, length);
	if (capture && length == CAPTURE_MAX_STRING)
		capture->flags = CAPTURE_CUT;
}

/*
 * It may be narrower than its type, and end where readable memory does. A byte at a time, since a
 * sanitizer's memcpy would object to those past its end.
 */
static void follow_scalar(struct capturing *capturing, uint32_t row, const volatile uint8_t *from,
			  size_t size, bool is_on_host)
{
	size_t in_page = LEAST(size, CPU_PAGE - (uintptr_t)from % CPU_PAGE);
	struct capture *capture;

	if (!is_on_host && !peek_is_on_host((const void *)from, in_page))
		return;
	if (unlikely(in_page < size) && !peek_is_readable((const void *)from, size))
		size = in_page;
	capture = begin(capturing, row, 0, size);
	for (size_t i = 0; capture && i < size; i++)
		capture->bytes[i] = from[i];
	if (capture)
		keep(capturing, capture);
}

/* A call may count what there is, though it was given room for less. */
static uint64_t within_capacity(const struct capturing *capturing, const struct siblings *siblings,
				uint64_t length)
{
	uint64_t capacity;

	for (uint32_t i = 0; i < siblings->count; i++)
		if (api_builtin.members[siblings->first + i].role == API_ROLE_CAPACITY)
			return read_sibling(capturing, siblings, i + 1, &capacity)
				       ? LEAST(length, capacity)
				       : 0;
	return length;
}

static void walk_fields(struct capturing *capturing, const struct api_type *type,
			const uint8_t *bytes, uint64_t selected, uint8_t element);

/* An array's selector is an array too, of the same length. */
static uint64_t element_selector(const struct capturing *capturing, const struct siblings *siblings,
				 uint32_t number, size_t index)
{
	const struct api_member *selector = &api_builtin.members[siblings->first + number - 1];
	uint32_t size = api_builtin.types[type_of(selector)->target].size;
	const void *at =
		(const void *)(api_load(siblings->bytes + selector->offset, 8) + index * size);

	return can_read(capturing, at, size) ? api_load(at, size) : API_NO_CASE;
}

static void follow_pointer(struct capturing *capturing, uint32_t row,
			   const struct siblings *siblings, const void *pointer, uint64_t selected)
{
	const struct api_member *member = &api_builtin.members[row];
	const struct api_type *target = &api_builtin.types[type_of(member)->target];
	uint64_t length = type_of(member)->kind == API_STRING ? CAPTURE_MAX_STRING : 1;
	struct capture *capture;
	size_t count, size;

	if (target->kind == API_SCALAR || member->role == API_ROLE_HOST_OR_DEVICE) {
		follow_scalar(capturing, row, pointer, target->size,
			      !capturing->failed && member->role != API_ROLE_HOST_OR_DEVICE);
		return;
	}
	if (member->length && !read_sibling(capturing, siblings, member->length, &length))
		return;
	if (member->length && member->direction != API_IN)
		length = within_capacity(capturing, siblings, length);
	length -= LEAST(length, member->length_less);
	if (type_of(member)->kind == API_STRING) {
		follow_string(capturing, row, siblings->element, pointer, length);
		return;
	}
	count = LEAST(length, CAPTURE_MAX_ELEMENTS);
	size = api_size_in_use(&api_builtin, target, selected);
	if (!size && member->length)
		return;
	size *= member->length ? count : 1;
	/* A count that the call wrote may be of what there is, and not of what fitted. */
	if (member->length && member->direction != API_IN ? !peek_is_readable(pointer, size)
							  : !can_read(capturing, pointer, size))
		return;
	if (target->kind == API_STRING) {
		follow_string(capturing, row, siblings->element, (const char *)api_load(pointer, 8),
			      CAPTURE_MAX_STRING);
		return;
	}
	capture = copy(capturing, row, siblings->element, pointer, size);
	if (capture && overwritten.row == row + 1 && overwritten.offset + 8 <= size)
		memcpy(capture->bytes + overwritten.offset, &overwritten.value, 8);
	if (capture && count < length)
		capture->flags = CAPTURE_CUT;
	for (size_t i = 0; capture && target->followed && i < count; i++) {
		if (api_selects_each(&api_builtin, siblings->first, member))
			selected = element_selector(capturing, siblings, member->selector, i);
		walk_fields(capturing, target, capture->bytes + i * target->size, selected,
			    member->length ? i : siblings->element);
	}
}

static ALWAYS_INLINE void follow(struct capturing *capturing, uint32_t row,
				 const struct siblings *siblings)
{
	const struct api_member *member = &api_builtin.members[row];
	const uint8_t *at = siblings->bytes + member->offset;
	uint64_t selected = siblings->selected;

	if (member->selector && !api_selects_each(&api_builtin, siblings->first, member) &&
	    !read_sibling(capturing, siblings, member->selector, &selected))
		selected = API_NO_CASE;
	if (!api_member_in_use(member, selected) || !holds_data(capturing, member))
		return;
	if (member->role == API_ROLE_KERNEL_PARAMS)
		follow_kernel_params(capturing, row, siblings,
				     (const void *const *)api_load(at, 8));
	else if (member->direction == API_BY_VALUE)
		walk_fields(capturing, type_of(member), at, selected, siblings->element);
	else if (api_load(at, 8))
		follow_pointer(capturing, row, siblings, (const void *)api_load(at, 8), selected);
}

static void walk_fields(struct capturing *capturing, const struct api_type *type,
			const uint8_t *bytes, uint64_t selected, uint8_t element)
{
	struct siblings fields = {type->first, type->count, bytes, selected, element};

	for (uint32_t row = type->first; row < type->first + type->count; row++)
		if (api_builtin.members[row].direction != API_BY_VALUE ||
		    type_of(&api_builtin.members[row])->followed)
			follow(capturing, row, &fields);
}

void capture_before(const struct api_function *function, const uint64_t *words)
{
	struct siblings params = {function->first_param, function->param_count,
				  (const uint8_t *)words, API_NO_CASE, 0};
	uint64_t output = read_role(&params, API_ROLE_ACQUIRES), length;

	overwritten.row = 0;
	for (uint32_t row = params.first; row < params.first + params.count; row++) {
		const struct api_member *array = &api_builtin.members[row];
		uint64_t offset = output - words[array->offset / 8];

		if (array->direction == API_IN && array->length &&
		    read_sibling(&(struct capturing){.failed = true}, &params, array->length,
				 &length) &&
		    offset < LEAST(length, CAPTURE_MAX_ELEMENTS) *
				     api_builtin.types[type_of(array)->target].size &&
		    peek_is_readable((const void *)output, 8))
			overwritten = (struct overwritten){row + 1, offset,
							   api_load((const void *)output, 8)};
	}
}

uint64_t capture_call(struct record *record, const struct api_function *function,
		      const uint64_t *words)
{
	uint32_t word_count = api_function_words(function);
	struct siblings params = {function->first_param, function->param_count,
				  (const uint8_t *)words, API_NO_CASE, 0};
	struct capturing capturing = {
		.at = (uint8_t *)(record->payload + word_count),
		.end = (uint8_t *)record + RECORD_MAX_SIZE,
		.failed = record->result != 0,
	};

	memcpy(record->payload, words, word_count * sizeof(*words));
	for (uint32_t left = function->followed; left; left &= left - 1)
		follow(&capturing, function->first_param + __builtin_ctz(left), &params);
	record->words = (capturing.at - (uint8_t *)record->payload) / 8;
	return capturing.unknown_kernel;
}
