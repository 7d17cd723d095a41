/* Finding the interpreter calls none of its code: another thread may still be relocating it. */
#include "agent/python_layout.h"

#include <stdio.h>
#include <string.h>

#include "agent/objects.h"
#include "agent/python.h"

/* As in PY_VERSION_HEX. */
#define VERSION(minor) (3u << 24 | (minor) << 16)
#define MINOR(version) ((version) >> 16 & 0xff)
#define MICRO(version) ((version) >> 8 & 0xff)
#define IS_PREVIEW(version) (((version)&0xf0) == 0xa0 || ((version)&0xf0) == 0xb0)

struct python_interpreter python;
static const char *_Atomic unsupported;
#define GREENLET "PyInit__greenlet"
#define OLD_LOOP "PyEval_EvalFrameEx"

static _Atomic bool has_greenlet;

/* Release builds, in the order of the fields. From 3.13 the interpreter tells the rest. */
/* clang-format off */
static const struct build {
	uint16_t finalizing, started_before;
	struct python_layout layout;
} builds[] = {
	{16, 12, { 9, 16, .thread = {24, 0}, .frame = {24, 32, 104, 0, 0},
		  .code = {104, 112, 40, 120, .size = 176}, .string = {2, 48, 72}}},
	{16, 12, {10, 16, .thread = {24, 48}, .cframe = {0, 8}, .frame = {24, 32, 96, 0, 0},
		  .code = {104, 112, 40, 120, .size = 176}, .string = {2, 48, 72}}},
	{24, 16, {11, 16, .thread = {0, 56}, .cframe = {8, 16}, .frame = {48, 32, 56, 69, 0},
		  .code = {112, 120, 72, 136, 0, 168, .size = 184}, .string = {2, 48, 72}}},
	{24, 16, {12, 16, .thread = {0, 56}, .cframe = {0, 8}, .frame = {8, 0, 56, 70, 0},
		  .code = {112, 120, 68, 136, 92, 176, .size = 192}, .string = {2, 40, 56}}},
	{ 0, 16, {13, 16, .code = {.version =  92, 184, .size = 200}, .string = {2, 40, 56}}},
	{ 0, 16, {13, 32, .code = {.version = 108, 200, .size = 216}, .string = {2, 56, 72}}},
	{ 0, 16, {14, 16, .code = {.version =  92, 192, .size = 208}, .string = {2, 40, 56}}},
	{ 0, 16, {14, 32, .code = {.version = 108, 208, .size = 232}, .string = {8, 56, 72}}},
};
/* clang-format on */

/* _Py_DebugOffsets, which starts _PyRuntime, is an array of words. */
enum {
	DEBUG_FREE_THREADED = 2,
	DEBUG_FINALIZING = 4
};

static const struct {
	uint8_t field;
	uint8_t word[2]; /* In 3.13 and 3.14; 0 if it has none. */
} debug_offsets[] = {
	{offsetof(struct python_layout, thread.frame), {23, 26}},
	{offsetof(struct python_layout, frame.previous), {29, 32}},
	{offsetof(struct python_layout, frame.code), {30, 33}},
	{offsetof(struct python_layout, frame.instruction), {31, 34}},
	{offsetof(struct python_layout, frame.owner), {33, 36}},
	{offsetof(struct python_layout, frame.copy_index), {0, 38}},
	{offsetof(struct python_layout, code.file), {35, 40}},
	{offsetof(struct python_layout, code.name), {36, 41}},
	{offsetof(struct python_layout, code.lines), {38, 43}},
	{offsetof(struct python_layout, code.first_line), {39, 44}},
	{offsetof(struct python_layout, code.size), {43, 48}},
	{offsetof(struct python_layout, code.copies), {0, 49}},
};

/* Py_Version came with 3.11. Before it, each version is known by a function that it added. */
static const struct {
	const char *symbol;
	uint32_t version;
} old_versions[] = {
	{"Py_NewRef", VERSION(10)},	{"PyCMethod_New", VERSION(9)},
	{"PyConfig_Clear", VERSION(8)}, {"PyContext_New", VERSION(7)},
	{"PyOS_FSPath", VERSION(6)},
};

static uint32_t version_of(const struct object *object)
{
	const unsigned long *version = object_symbol(object, "Py_Version");

	for (size_t i = 0; !version && i < ARRAY_SIZE(old_versions); i++)
		if (object_symbol(object, old_versions[i].symbol))
			return old_versions[i].version;
	return version ? *version : 0;
}

static bool read_debug_offsets(const uint64_t *words, struct build *build)
{
	uint8_t code_size = build->layout.code.size;

	if (memcmp(words, "xdebugpy", 8) != 0 ||
	    words[DEBUG_FREE_THREADED] != (build->layout.header > 16))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(debug_offsets); i++) {
		uint8_t word = debug_offsets[i].word[build->layout.minor - 13];
		uint64_t offset = word ? words[word] : 0;

		if (offset > UINT8_MAX)
			return false;
		((uint8_t *)&build->layout)[debug_offsets[i].field] = offset;
	}
	build->finalizing = words[DEBUG_FINALIZING];
	/* If not, either the words or the fields that they leave out have moved. */
	return build->layout.code.size == code_size;
}

static bool find_build(const struct object *object, uint32_t version, struct build *build)
{
	const char *code_type = object_symbol(object, "PyCode_Type");
	const uint64_t *runtime = object_symbol(object, "_PyRuntime");

	if (!code_type || !runtime || IS_PREVIEW(version))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		const struct python_layout *layout = &builds[i].layout;

		*build = builds[i];
		if (version >> 16 == VERSION(layout->minor) >> 16 &&
		    FIELD(size_t, code_type, layout->header + PYTHON_TYPE_SIZE) ==
			    layout->code.size)
			return layout->minor < 13 || read_debug_offsets(runtime, build);
	}
	return false;
}

static void refuse(uint32_t version, bool debug)
{
	static char kept[32];
	char text[sizeof(kept)] = "before 3.6", micro[8] = "";

	if (version & 0xffff)
		snprintf(micro, sizeof(micro), ".%u", MICRO(version));
	if (version)
		snprintf(text, sizeof(text), "%u.%u%s%s%s", version >> 24, MINOR(version), micro,
			 IS_PREVIEW(version) ? " preview" : "", debug ? " debug" : "");
	memcpy(kept, text, sizeof(kept));
	unsupported = kept;
}

/* Threads that get here together store the same bytes, so no lock is needed, nor lost in a fork. */
static void adopt(const struct definition *loop)
{
	struct object program = object_from_link_map(_r_debug.r_map);
	const struct object *object = &loop->object;
	void *thread_state = object_symbol(object, "PyGILState_GetThisThreadState");
	bool debug = object_symbol(object, "_Py_NegativeRefcount");
	uint32_t version = version_of(object);
	struct definition code_type = {0};
	struct build build;

	if (debug || !thread_state || !find_build(object, version, &build)) {
		refuse(version, debug);
		return;
	}
	/* The main program may have a copy, which is then the one in use. */
	objects_first_definition("PyCode_Type", &code_type);
	python.code_type = code_type.address;
	python.thread_state = (const char *(*)(void))thread_state;
	python.layout = build.layout;
	python.started_before = build.started_before;
	python.may_unload =
		object->dynamic != program.dynamic && !object_needs(&program, "libpython");
	python.loop_start = (uintptr_t)loop->address;
	python.loop_size = loop->size;
	python.finalizing = (const char *)object_symbol(object, "_PyRuntime") + build.finalizing;
}

void python_find(void)
{
	/* Loaded before the search, so that a slow thread cannot undo a later finding. */
	const char *known = python.finalizing;
	struct definition loop = {0}, greenlet;
	bool found;

	if (!has_greenlet && objects_first_definition(GREENLET, &greenlet))
		has_greenlet = true;
	if (known && !python.may_unload)
		return;
	found = objects_first_definition(PYTHON_LOOP, &loop) ||
		objects_first_definition(OLD_LOOP, &loop);
	if (known && (uintptr_t)loop.address == python.loop_start)
		return;
	if (known && atomic_compare_exchange_strong(&python.finalizing, &known, NULL))
		python_end_life();
	if (found)
		adopt(&loop);
}

void python_find_in(const struct object *object)
{
	if (object_symbol(object, GREENLET))
		has_greenlet = true;
	if (!python.finalizing && !unsupported &&
	    (object_symbol(object, PYTHON_LOOP) || object_symbol(object, OLD_LOOP)))
		python_find();
}

const char *python_unsupported(void)
{
	return unsupported;
}

bool python_is_readable_in_release(void)
{
	return !has_greenlet;
}
