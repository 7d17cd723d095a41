#include "agent/cupti_library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/call.h"
#include "agent/cupti_search.h"
#include "agent/image.h"
#include "agent/objects.h"

#define PACKAGES "-packages/"

struct cupti cupti;
static bool driver_is_stand_in;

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

/* What the loaded objects tell. Their paths last, since none of these is ever unloaded. */
struct clues {
	struct object loaded;
	struct cupti_search search;
};

static bool gather(const struct object *object, void *context)
{
	struct clues *clues = context;
	struct cupti_search *search = &clues->search;
	const char *packages = strstr(object->path, PACKAGES);
	size_t length = packages ? packages + strlen(PACKAGES) - object->path : 0, i = 0;

	if (object_is_named(object, "libcudart.so"))
		search->runtime = object->path;
	if (object_is_named(object, "libcuda.so") && object_symbol(object, STAND_IN_MARKER))
		search->stand_in = object->path;
	while (i < search->count && strncmp(search->packages[i].path, object->path, length) != 0)
		i++;
	if (packages && i == search->count && i < ARRAY_SIZE(search->packages))
		search->packages[search->count++] = (struct cupti_home){object->path, length};
	if (!clues->loaded.dynamic && object_is_named(object, CUPTI_SONAME))
		clues->loaded = *object;
	return false;
}

bool cupti_load(void)
{
	const char *chosen = getenv(CUPTI_VARIABLE), *trouble = "no CUPTI was found";
	struct clues clues = {.search.load = load};
	char note[400];
	int driver = 0;
	bool found;

	objects_visit(gather, &clues);
	driver_is_stand_in = clues.search.stand_in;
	call_own(API_cuDriverGetVersion, (uintptr_t)&driver, 0, 0, 0);
	if (clues.loaded.dynamic) {
		/* By name, to keep it from being unloaded. */
		found = load(clues.loaded.path);
		trouble = "the program's own CUPTI cannot be used: it must be 12.0 or later";
	} else if (chosen && *chosen) {
		found = load(chosen);
		trouble = CUPTI_VARIABLE " names no CUPTI that can be used";
	} else {
		clues.search.newest = driver / 1000;
		found = cupti_search(&clues.search);
	}
	if (found)
		return true;
	snprintf(
		note, sizeof(note), "there are only the host's times, since %s%s", trouble,
		clues.loaded.dynamic ? ""
		: driver / 1000 > CUPTI_OLDEST_MAJOR
			? ": `pip install nvidia-cuda-cupti` or the CUDA toolkit has one, and " CUPTI_VARIABLE
			  " can give its path"
			: ": `pip install nvidia-cuda-cupti-cu12` or the CUDA toolkit has one, and " CUPTI_VARIABLE
			  " can give its path");
	image_note(NOTE_LIMIT, note);
	return false;
}
