/*
 * nvcc's front end turns device code into C, even where a kernel is too large to compile:
 *
 *	struct S { int n; double big[5000];};
 *	__global__ __var_used__ extern void _Z1k1Si(struct S, int);
 *
 * The types alone, with a table of each parameter's sizeof and alignof, make a probe that the host
 * compiler is through in a moment.
 */
#include "params/source/device_sizes.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/prefix.h"
#include "base/text_file.h"
#include "params/debug/debug_kernel.h"
#include "params/limit.h"

#define LARGEST_FILE (256 * MIB)
#define WIDE 16
#define TABLE_MARK "culens measures"
#define END_OF_DECLARATIONS "#include \"common_functions.h\""

struct measure {
	uint64_t size, align;
};

struct rows {
	size_t first, count;
};

struct probe {
	struct device_sizes *sizes;
	struct text types, table;
	bool is_in_type;
	int depth; /* Of braces. */
};

/* The device has no long double. */
static void add_code(struct text *out, const char *code)
{
	for (const char *found; (found = strstr(code, "long double"));
	     code = found + strlen("long "))
		text_append(out, code, found - code);
	text_add(out, code);
}

static void add_type_line(struct probe *probe, const char *line)
{
	add_code(&probe->types, line);
	text_add(&probe->types, "\n");
	for (; *line; line++) {
		probe->depth += (*line == '{') - (*line == '}');
		if (*line != ' ')
			probe->is_in_type = probe->depth || *line != ';';
	}
}

static char *end_of_parameter(char *at)
{
	for (int depth = 0; *at && (depth || !strchr(",)", *at)); at++)
		depth += (*at == '(') - (*at == ')');
	return at;
}

static void add_kernel(struct probe *probe, char *symbol)
{
	char *at = strchrnul(symbol, '('), last = *at;
	struct rows *rows;

	*at = '\0';
	rows = map_get_or_add(&probe->sizes->kernels, hash_string(0, symbol), 0, sizeof(*rows));
	*rows = (struct rows){probe->sizes->count, 0};
	while (last && last != ')' && !starts_with(at + 1, "void)")) {
		char *type = at + 1;

		at = end_of_parameter(type);
		last = *at;
		*at = '\0';
		text_add(&probe->table, "CULENS_MEASURE(");
		add_code(&probe->table, type);
		text_add(&probe->table, ")\n");
		rows->count++;
	}
	probe->sizes->count += rows->count;
}

static bool starts_type(const char *line)
{
	return starts_with(line, "struct ") || starts_with(line, "union ") ||
	       starts_with(line, "enum ") || starts_with(line, "typedef ");
}

static void take_line(struct probe *probe, char *line)
{
	char *returns = strstr(line, "__global__") ? strstr(line, " void ") : NULL;

	/* Those around an inner type repeat the outer one's packing, and then wrongly end it. */
	if (starts_with(line, "#pragma pack") && !probe->is_in_type)
		text_format(&probe->types, "%s\n", line);
	else if (*line != '#' && (probe->is_in_type || starts_type(line)))
		add_type_line(probe, line);
	else if (*line != '#' && returns)
		add_kernel(probe, returns + strlen(" void "));
}

static bool write_probe(struct device_sizes *sizes, const char *lowered, const char *path)
{
	struct probe probe = {.sizes = sizes};
	struct text text = {0};
	struct error ignored;
	bool is_done = !text_file_load(lowered, LARGEST_FILE, &text, &ignored);
	char *rest = text_string(&text);

	text_add(&probe.types,
		 "#include <builtin_types.h>\n"
		 "#define CULENS_MEASURE(...) sizeof(__VA_ARGS__), __alignof__(__VA_ARGS__),\n");
	for (char *line; (line = strsep(&rest, "\n")) && !starts_with(line, END_OF_DECLARATIONS);)
		take_line(&probe, line);
	text_format(&probe.types,
		    "#pragma pack()\n"
		    "struct culens_table { char mark[%zu]; unsigned long measures[%zu]; }\n"
		    "culens_table = {\"" TABLE_MARK "\", {\n",
		    sizeof(TABLE_MARK), 2 * sizes->count + 1);
	text_add(&probe.types, text_string(&probe.table));
	text_add(&probe.types, "0}};\n");
	is_done = is_done && !workshop_write(path, text_string(&probe.types), &ignored);
	text_free(&probe.types);
	text_free(&probe.table);
	text_free(&text);
	return is_done;
}

/* Without the user's flags for the host, which do not change the device's layouts. */
static bool compile_probe(const struct compiler *compiler, struct workshop *workshop,
			  const char *probe, const char *object)
{
	const char *const flags[] = {"-w", "-c", probe, "-o", object, NULL};
	word_list command = {0};
	struct error ignored;
	int rc;

	*list_push(&command) = compiler->program;
	for (size_t i = 0; i < compiler->driver_flags.count; i++)
		*list_push(&command) = compiler->driver_flags.items[i];
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		*list_push(&command) = flags[i];
	rc = workshop_run(workshop, (char *const *)command.items, &ignored);
	free(command.items);
	return !rc;
}

static void read_table(struct device_sizes *sizes, const char *object)
{
	size_t size = sizes->count * sizeof(struct measure);
	struct text bytes = {0};
	const char *table = NULL;

	if (workshop_read(object, &bytes))
		table = memmem(bytes.bytes, bytes.length, TABLE_MARK, sizeof(TABLE_MARK));
	if (table && table - bytes.bytes + sizeof(TABLE_MARK) + size <= bytes.length)
		sizes->measures =
			memcpy(memory_zeroed(size + 1, 1), table + sizeof(TABLE_MARK), size);
	text_free(&bytes);
}

bool device_sizes_measure(struct device_sizes *sizes, const char *path,
			  const struct compiler *compiler, struct workshop *workshop)
{
	const char *probe = workshop_path(workshop, "culens.probe.c");
	const char *object = workshop_path(workshop, "culens.probe.o");

	if (write_probe(sizes, path, probe) && compile_probe(compiler, workshop, probe, object))
		read_table(sizes, object);
	return sizes->measures;
}

/* Whether it holds a number of 16 bytes, of one of these kinds. */
static bool has_wide(const struct layout_type *type, unsigned kinds)
{
	for (uint32_t i = 0; i < type->field_count; i++)
		if (type->fields[i].type->size >= WIDE && has_wide(type->fields[i].type, kinds))
			return true;
	return type->element ? has_wide(type->element, kinds)
			     : type->size == WIDE && kinds & 1U << type->kind;
}

/* Returns whether a long double has shrunk. Its alignment stays. */
static bool correct(struct signature *kernel, uint32_t index, struct measure measure,
		    struct arena *arena)
{
	const struct layout_type *host = kernel->params[index].type;
	bool has_shrunk = measure.size < host->size && has_wide(host, 1U << LAYOUT_REAL);
	/* The C has __int128 as long long, so what holds one is only known to be no smaller. */
	bool is_bound = has_wide(host, 1U << LAYOUT_SIGNED | 1U << LAYOUT_UNSIGNED);
	/* An empty struct takes no room in C. Where it is a member, padding makes up for that. */
	uint64_t size = MOST(measure.size, is_bound ? host->size : measure.align);
	uint32_t align = is_bound || has_shrunk ? MOST(measure.align, host->align) : measure.align;

	debug_kernel_resize(kernel, index, LEAST(size, LAYOUT_MAX_SIZE), align, arena);
	return has_shrunk && !is_bound;
}

bool device_sizes_apply(const struct device_sizes *sizes, struct signature *kernel,
			struct arena *arena)
{
	const struct rows *rows = map_get(&sizes->kernels, hash_string(0, kernel->symbol), 0);
	bool has_shrunk = false;

	if (!sizes->measures || !rows || rows->count != kernel->param_count)
		return true;
	for (uint32_t i = 0; i < kernel->param_count; i++)
		has_shrunk |= correct(kernel, i, sizes->measures[rows->first + i], arena);
	kernel->size = params_place((struct layout_field *)kernel->params, kernel->param_count,
				    kernel->target.sm);
	return !has_shrunk;
}

void device_sizes_free(struct device_sizes *sizes)
{
	map_free(&sizes->kernels, free);
	free(sizes->measures);
}
