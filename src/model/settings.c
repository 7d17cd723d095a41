#include "model/settings.h"

#include "base/prefix.h"

#define MAX_SETTINGS 64

/* Names are ASCII, and this runs for each argument of each setter. */
static bool is_upper(char c)
{
	return c >= 'A' && c <= 'Z';
}

static void label_add(struct label *label, size_t *length, char c)
{
	if (*length + 1 < sizeof(label->bytes))
		label->bytes[(*length)++] = (char)(is_upper(c) ? c - 'A' + 'a' : c);
}

struct label label_of_argument(const char *name, bool is_list)
{
	struct label label = {0};
	size_t length = 0;

	for (const char *at = name; *at && !(is_list && at > name && *at == 'A' && !at[1]); at++) {
		if (at > name && is_upper(*at) && at[-1] >= 'a')
			label_add(&label, &length, '_');
		label_add(&label, &length, *at);
	}
	return label;
}

static const char *after_words(const char *name, int count)
{
	for (; count && strchr(name, '_'); count--)
		name = strchr(name, '_') + 1;
	return name;
}

struct label label_of_constant(const char *name, int words_to_skip)
{
	struct label label = {0};
	size_t length = 0;

	for (name = after_words(name, words_to_skip); *name && strcmp(name, "_DESCRIPTOR") != 0;)
		label_add(&label, &length, *name++);
	return label;
}

struct label label_of_attribute(const char *name)
{
	static const char *const rest_of_owner[] = {"PACK_", "PLAN_", "DESC_", "CHOICE_"};

	name = after_words(name, 3);
	for (size_t i = 0; i < ARRAY_SIZE(rest_of_owner); i++)
		if (starts_with(name, rest_of_owner[i]))
			return label_of_constant(name, 1);
	return label_of_constant(name, 0);
}

const struct setting *settings_find(const struct settings *settings, const char *name)
{
	for (size_t i = 0; i < settings->count; i++)
		if (*settings->items[i].name.bytes == *name &&
		    !strcmp(settings->items[i].name.bytes, name))
			return &settings->items[i];
	return NULL;
}

const struct setting *settings_set(struct settings *settings, struct label name,
				   const struct value *value)
{
	const struct value *first = value->form == VALUE_LIST ? value->children : value;
	struct setting *setting = (struct setting *)settings_find(settings, name.bytes);

	if (!first || first->form != VALUE_SCALAR || api_type_is_handle(first->type) ||
	    (!setting && settings->count == MAX_SETTINGS))
		return NULL;
	if (!setting)
		setting = list_push(settings);
	setting->name = name;
	setting->type = first->type;
	setting->is_list = first != value && first->next;
	setting->count = 0;
	for (; first && setting->count < SETTING_MAX_ELEMENTS;
	     first = setting->is_list ? first->next : NULL)
		setting->bits[setting->count++] = first->bits;
	return setting;
}

static int64_t number_at(const struct setting *setting, uint32_t index)
{
	return sign_extend(setting->bits[index], setting->type->size);
}

int64_t settings_number(const struct settings *settings, const char *name)
{
	const struct setting *setting = settings_find(settings, name);

	return setting ? number_at(setting, 0) : 0;
}

static const char *constant_of(const struct settings *settings, const struct api_tables *api,
			       const char *name)
{
	const struct setting *setting = settings_find(settings, name);

	return setting && setting->type->kind == API_ENUM
		       ? api_constant_name(api, setting->type, setting->bits[0])
		       : NULL;
}

const struct element *settings_element(const struct settings *settings,
				       const struct api_tables *api, const char *name)
{
	return element_named(constant_of(settings, api, name));
}

/* The ways to give a list of numbers: one array, or a setting for each. */
#define MOST_NAMES 4
typedef const char *const spelling[MOST_NAMES];

static spelling dims[] = {
	{"dim"},	 {"filter_dim"}, {"dimensions"}, {"n", "c", "h", "w"}, {"k", "c", "h", "w"},
	{"rows", "cols"}};
static spelling strides[] = {
	{"stride"}, {"strides"}, {"n_stride", "c_stride", "h_stride", "w_stride"}};

/* Returns how many, or 0. */
static uint32_t gather(const struct settings *settings, spelling *ways, size_t way_count,
		       int64_t out[SHAPE_MAX_RANK])
{
	uint32_t count = 0;

	for (size_t way = 0; way < way_count && !count; way++) {
		const struct setting *setting;

		for (size_t i = 0; i < MOST_NAMES && ways[way][i] &&
				   (setting = settings_find(settings, ways[way][i]));
		     i++)
			for (uint32_t at = 0; at < setting->count && count < SHAPE_MAX_RANK; at++)
				out[count++] = number_at(setting, at);
	}
	return count;
}

static bool says(const struct settings *settings, const struct api_tables *api, const char *name,
		 const char *constant)
{
	const char *given = constant_of(settings, api, name);

	return given && !strcmp(given, constant);
}

static void lay_out_matrix(struct shape *shape, const struct settings *settings,
			   const struct api_tables *api)
{
	bool by_rows = says(settings, api, "order", "CUBLASLT_ORDER_ROW");
	int64_t lead = settings_number(settings, "ld");
	int64_t batch = settings_number(settings, "batch_count");

	shape->strides[0] = by_rows ? lead : 1;
	shape->strides[1] = by_rows ? 1 : lead;
	if (batch > 1)
		*shape = (struct shape){shape->element,
					3,
					{batch, shape->dims[0], shape->dims[1]},
					{settings_number(settings, "strided_batch_offset"),
					 shape->strides[0], shape->strides[1]}};
}

struct shape settings_shape(const struct settings *settings, const struct api_tables *api)
{
	const struct element *of_matrix = settings_element(settings, api, "type");
	struct shape shape = {.element = of_matrix ? of_matrix
						   : settings_element(settings, api, "data_type")};

	if (shape.element)
		shape.rank = gather(settings, dims, ARRAY_SIZE(dims), shape.dims);
	if (of_matrix && shape.rank == 2)
		lay_out_matrix(&shape, settings, api);
	else if (shape.rank &&
		 gather(settings, strides, ARRAY_SIZE(strides), shape.strides) != shape.rank)
		shape_pack(&shape, says(settings, api, "format", "CUDNN_TENSOR_NHWC")
					   ? LAYOUT_CHANNELS_LAST
					   : LAYOUT_PACKED);
	return shape;
}
