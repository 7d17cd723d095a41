#include "model/descriptors.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/prefix.h"
#include "model/scalars.h"

#define MAX_STRAYS 1024
#define OPERATION "CUDNN_BACKEND_OPERATION_"

static struct descriptor *find(const struct descriptors *descriptors, const struct value *handle)
{
	return handle->form == VALUE_SCALAR && handle->type->kind == API_HANDLE
		       ? map_get(&descriptors->by_handle, handle->bits, 0)
		       : NULL;
}

static void destroy(void *context)
{
	struct descriptor *descriptor = context;

	if (!descriptor)
		return;
	work_share(&descriptor->work, NULL);
	free(descriptor->settings.items);
	free(descriptor);
}

static void empty(struct descriptor *descriptor, const struct api_type *type)
{
	work_share(&descriptor->work, NULL);
	descriptor->settings.count = 0;
	*descriptor =
		(struct descriptor){type, descriptor->is_stray, .settings = descriptor->settings};
}

static const struct setting *set(struct descriptor *descriptor, struct label name,
				 const struct value *value)
{
	const struct setting *setting = settings_set(&descriptor->settings, name, value);

	if (setting && setting->type->kind != API_ADDRESS)
		descriptor->identity =
			hash_bytes(hash_string(descriptor->identity, name.bytes), setting->bits,
				   setting->count * sizeof(*setting->bits));
	return setting;
}

static bool is_a_length(const struct value *arguments, uint32_t number)
{
	for (const struct value *value = arguments->children; value; value = value->next)
		if (value->member->length == number)
			return true;
	return false;
}

static void set_from_arguments(struct descriptor *descriptor, const struct api_tables *api,
			       const struct value *arguments)
{
	uint32_t number = 1;

	for (const struct value *value = arguments->children; value;
	     value = value->next, number++) {
		const char *constant = value_enum_name(api, value);

		if (constant && starts_with(constant, "CUDNN_BACKEND_")) {
			descriptor->is_operation = starts_with(constant, OPERATION);
			if (descriptor->is_operation)
				work_add_operation(&descriptor->work,
						   label_of_constant(constant, 3));
		} else if (!value_is_output(value) && value->type->kind != API_BYTE_COUNT &&
			   !is_a_length(arguments, number)) {
			set(descriptor,
			    label_of_argument(api_text(api, value->member->name),
					      value->form == VALUE_LIST),
			    value);
		}
	}
}

/* A tensor goes into an operation, operations into a graph, and a graph into all the rest. */
static void take_in(struct descriptor *descriptor, const char *attribute,
		    const struct descriptor *part)
{
	descriptor->identity = hash_word(descriptor->identity, part->identity);
	if (descriptor->is_operation) {
		if (part->shape.rank && !settings_number(&part->settings, "is_virtual"))
			work_add_operand(&descriptor->work, attribute, &part->shape,
					 settings_number(&part->settings, "unique_id"));
	} else if (part->is_operation) {
		work_merge(&descriptor->work, part->work, part->identity);
	} else if (part->work) {
		work_share(&descriptor->work, part->work);
	}
}

static void set_attribute(const struct descriptors *descriptors, struct descriptor *descriptor,
			  const char *attribute, const struct value *value)
{
	const struct setting *setting = set(descriptor, label_of_attribute(attribute), value);
	const char *last_word = strrchr(attribute, '_');

	if (setting && descriptor->is_operation && setting->type->kind == API_FLOAT && last_word &&
	    !strcmp(last_word, "_BETA"))
		work_set_beta(&descriptor->work,
			      real_from_bits(setting->bits[0], setting->type->size));
	for (const struct value *element = value->children; element; element = element->next) {
		const struct descriptor *part = find(descriptors, element);

		if (part && part != descriptor)
			take_in(descriptor, attribute, part);
	}
}

/* Heuristics give engines for their graph, in descriptors that the program has made. */
static void get_attribute(const struct descriptors *descriptors, const struct descriptor *source,
			  const struct value *value)
{
	uint64_t identity = source->identity;

	for (const struct value *element = value->children; element; element = element->next) {
		struct descriptor *filled = find(descriptors, element);

		if (filled && source->work && !filled->is_operation) {
			work_share(&filled->work, source->work);
			filled->identity = identity = hash_word(identity, 1);
		}
	}
}

static void fill(const struct descriptors *descriptors, struct descriptor *descriptor,
		 const struct api_tables *api, const struct value *arguments)
{
	const struct value *attribute = NULL, *given = NULL;

	for (const struct value *value = arguments->children; value; value = value->next) {
		if (value->member->role == API_ROLE_ATTRIBUTE)
			attribute = value;
		if (value->member->selector)
			given = value;
	}
	if (!attribute)
		set_from_arguments(descriptor, api, arguments);
	else if (given && value_is_output(given))
		get_attribute(descriptors, descriptor, given);
	else if (given && value_enum_name(api, attribute))
		set_attribute(descriptors, descriptor, value_enum_name(api, attribute), given);
	descriptor->shape = settings_shape(&descriptor->settings, api);
}

static bool is_subject(const struct value *value)
{
	uint32_t role = value->member->role;

	return role == API_ROLE_ACQUIRES || role == API_ROLE_RELEASES ||
	       role == API_ROLE_DESCRIBED || role == API_ROLE_REDESCRIBED;
}

static void note_stray(struct descriptors *descriptors, uint64_t handle)
{
	const struct descriptor *descriptor;
	uint64_t *oldest;

	if (descriptors->strays.count < MAX_STRAYS) {
		*list_push(&descriptors->strays) = handle;
		return;
	}
	oldest = &descriptors->strays.items[descriptors->oldest_stray++ % MAX_STRAYS];
	descriptor = map_get(&descriptors->by_handle, *oldest, 0);
	if (descriptor && descriptor->is_stray)
		destroy(map_remove(&descriptors->by_handle, *oldest, 0));
	*oldest = handle;
}

static struct descriptor *find_or_add(struct descriptors *descriptors, const struct value *handle)
{
	bool is_created = handle->member->role == API_ROLE_ACQUIRES;
	bool is_new = !map_get(&descriptors->by_handle, handle->bits, 0);
	struct descriptor *descriptor;

	if (is_new && !is_created)
		note_stray(descriptors, handle->bits);
	descriptor = map_get_or_add(&descriptors->by_handle, handle->bits, 0, sizeof(*descriptor));
	if (is_new || is_created)
		descriptor->is_stray = !is_created;
	return descriptor;
}

void descriptors_learn(struct descriptors *descriptors, const struct api_tables *api,
		       const struct value *arguments)
{
	struct map *by_handle = &descriptors->by_handle;

	for (const struct value *value = arguments->children; value; value = value->next) {
		struct descriptor *descriptor;

		if (!is_subject(value) || value->form != VALUE_SCALAR || !value->bits)
			continue;
		if (value->member->role == API_ROLE_RELEASES) {
			destroy(map_remove(by_handle, value->bits, 0));
			continue;
		}
		descriptor = find_or_add(descriptors, value);
		/* With another type it is a new one, whose creation was only counted. */
		if (value->member->role != API_ROLE_DESCRIBED || descriptor->type != value->type)
			empty(descriptor, value->type);
		fill(descriptors, descriptor, api, arguments);
	}
}

void descriptors_link(const struct descriptors *descriptors, const struct api_tables *api,
		      struct values *values)
{
	for (size_t i = 1; descriptors->by_handle.count && i < values->count; i++) {
		struct value *value = &values->nodes[i];
		const struct descriptor *descriptor = find(descriptors, value);

		if (descriptor && descriptor->type == value->type &&
		    (descriptor->settings.count || descriptor->work) && !is_subject(value) &&
		    !value_is_output(value))
			value->descriptor = descriptor;
	}
	scalars_read(api, values);
}

void descriptors_free(struct descriptors *descriptors)
{
	map_free(&descriptors->by_handle, destroy);
	free(descriptors->strays.items);
	*descriptors = (struct descriptors){0};
}
