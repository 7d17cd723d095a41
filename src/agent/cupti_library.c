#include "agent/cupti_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/call.h"
#include "agent/image.h"
#include "agent/objects.h"

#define CHOICE_VARIABLE "CULENS_CUPTI"
#define OLDEST_MAJOR 12
#define PACKAGES "-packages/"
#define MOST_HOMES 4

struct cupti cupti;
static bool driver_is_stand_in;

/* Where one lies in pip's packages, in an environment and in a toolkit. */
static const char *const in_packages[] = {"nvidia/*/lib", NULL};
static const char *const beside_runtime[] = {".", "../extras/CUPTI/lib64", NULL};
static const char *const beside_stand_in[] = {"cupti", NULL};
static const char *const in_prefix[] = {"lib/python3*/*-packages/nvidia/*/lib",
					"lib64",
					"lib",
					"extras/CUPTI/lib64",
					"targets/x86_64-linux/lib",
					NULL};
static const char *const prefix_variables[] = {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME",
					       "CUDA_PATH"};

static bool bind_object(const struct object *object)
{
	/* The real one crashes on the stand-in driver. */
	bool is_whole = !driver_is_stand_in || object_symbol(object, STAND_IN_MARKER);

#define BIND(name, parameters)                                                                     \
	cupti.name = object_symbol(object, #name);                                                 \
	is_whole &= cupti.name != NULL;
	CUPTI_FUNCTIONS(BIND)
	return is_whole && !cupti.cuptiGetVersion(&cupti.version) &&
	       cupti.version >= CUPTI_VERSION_12_0;
}

static bool load(const char *path)
{
	void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	struct object object;

	if (!handle) {
		dlerror();
		return false;
	}
	object = object_from_link_map(handle);
	if (bind_object(&object))
		return true;
	dlclose(handle);
	return false;
}

static bool load_match(const char *pattern)
{
	glob_t found;
	bool loaded = false;

	if (glob(pattern, 0, NULL, &found))
		return false;
	for (size_t i = found.gl_pathc; !loaded && i--;)
		loaded = load(found.gl_pathv[i]);
	globfree(&found);
	return loaded;
}

/* The root is `length` bytes of plain text. One that is newer than the driver would not work. */
static bool load_under(const char *root, size_t length, const char *const *folders, int newest)
{
	char pattern[2 * PATH_MAX + 100], *end = pattern;

	if (!root || length >= PATH_MAX || !length)
		return false;
	for (size_t i = 0; i < length; i++) {
		if (strchr("*?[\\", root[i]))
			*end++ = '\\';
		*end++ = root[i];
	}
	for (int major = newest; major >= OLDEST_MAJOR; major--) {
		for (const char *const *folder = folders; *folder; folder++) {
			snprintf(end, pattern + sizeof(pattern) - end, "/%s/" CUPTI_SONAME ".%d",
				 *folder, major);
			if (load_match(pattern))
				return true;
		}
	}
	return false;
}

/* What the loaded objects tell. Their paths last, since none of these is ever unloaded. */
struct clues {
	struct object loaded;
	const char *runtime, *stand_in;
	struct home {
		const char *path;
		size_t length;
	} packages[MOST_HOMES];
	size_t count;
};

static bool gather(const struct object *object, void *context)
{
	struct clues *clues = context;
	const char *packages = strstr(object->path, PACKAGES);
	size_t length = packages ? packages + strlen(PACKAGES) - object->path : 0, i = 0;

	if (object_is_named(object, "libcudart.so"))
		clues->runtime = object->path;
	if (object_is_named(object, "libcuda.so") && object_symbol(object, STAND_IN_MARKER))
		clues->stand_in = object->path;
	while (i < clues->count && strncmp(clues->packages[i].path, object->path, length) != 0)
		i++;
	if (packages && i == clues->count && i < MOST_HOMES)
		clues->packages[clues->count++] = (struct home){object->path, length};
	if (!clues->loaded.dynamic && object_is_named(object, CUPTI_SONAME))
		clues->loaded = *object;
	return false;
}

static size_t folder_length(const char *path, size_t length)
{
	while (length && path[length - 1] == '/')
		length--;
	while (length && path[length - 1] != '/')
		length--;
	return length;
}

static bool load_beside(const char *file, const char *const *folders, int newest)
{
	return file && load_under(file, folder_length(file, strlen(file)), folders, newest);
}

static bool load_from_a_guess(int newest)
{
	static const char *const usual[] = {"/usr/local/cuda", "/opt/cuda"};

	for (const char *bin = getenv("PATH"); bin && *(bin += strspn(bin, ":"));) {
		size_t length = strcspn(bin, ":");

		if (*bin == '/' && load_under(bin, folder_length(bin, length), in_prefix, newest))
			return true;
		bin += length;
	}
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (load_under(usual[i], strlen(usual[i]), in_prefix, newest))
			return true;
	return false;
}

/* Python's own comes first: a framework that is imported later will be given the same one. */
static bool search(const struct clues *clues, int newest)
{
	char soname[32];

	for (const struct home *home = clues->packages; home < clues->packages + clues->count;
	     home++)
		if (load_under(home->path, home->length, in_packages, newest))
			return true;
	if (load_beside(clues->runtime, beside_runtime, newest))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(prefix_variables); i++) {
		const char *prefix = getenv(prefix_variables[i]);

		if (prefix && *prefix == '/' &&
		    load_under(prefix, strlen(prefix), in_prefix, newest))
			return true;
	}
	for (int major = newest; major >= OLDEST_MAJOR; major--) {
		snprintf(soname, sizeof(soname), CUPTI_SONAME ".%d", major);
		if (load(soname))
			return true;
	}
	return load_from_a_guess(newest) || load_beside(clues->stand_in, beside_stand_in, newest);
}

bool cupti_load(void)
{
	const char *chosen = getenv(CHOICE_VARIABLE), *trouble = "no CUPTI was found";
	struct clues clues = {0};
	char note[400];
	int driver = 0;
	bool found;

	objects_visit(gather, &clues);
	driver_is_stand_in = clues.stand_in;
	call_own(API_cuDriverGetVersion, (uintptr_t)&driver, 0, 0, 0);
	if (clues.loaded.dynamic) {
		/* By name, to keep it from being unloaded. */
		found = load(clues.loaded.path);
		trouble = "the program's own CUPTI cannot be used: it must be 12.0 or later";
	} else if (chosen && *chosen) {
		found = load(chosen);
		trouble = CHOICE_VARIABLE " names no CUPTI that can be used";
	} else {
		found = search(&clues, driver / 1000);
	}
	if (found)
		return true;
	snprintf(
		note, sizeof(note), "there are only the host's times, since %s%s", trouble,
		clues.loaded.dynamic ? ""
		: driver / 1000 > OLDEST_MAJOR
			? ": `pip install nvidia-cuda-cupti` or the CUDA toolkit has one, and " CHOICE_VARIABLE
			  " can give its path"
			: ": `pip install nvidia-cuda-cupti-cu12` or the CUDA toolkit has one, and " CHOICE_VARIABLE
			  " can give its path");
	image_note(NOTE_LIMIT, note);
	return false;
}
