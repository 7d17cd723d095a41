/* cl-probe: see probe.h. */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/bindings.h"
#include "agent/cupti_api.h"
#include "agent/cupti_search.h"
#include "probe/probe.h"

/* Without a driver, nothing limits the version. */
#define NEWEST_CUPTI_SOUGHT 20

static void say(const char *key, const char *value)
{
	dprintf(1, "\n" FACT_MARK "%s=%s\n", key, value ? value : "");
}

static void say_number(const char *key, int value)
{
	dprintf(1, "\n" FACT_MARK "%s=%d\n", key, value);
}

static const char *path_of(void *handle)
{
	struct link_map *map;

	return dlinfo(handle, RTLD_DI_LINKMAP, &map) ? NULL : map->l_name;
}

static void say_devices(void *driver)
{
	int (*get_count)(int *) = dlsym(driver, "cuDeviceGetCount");
	int (*get)(int *, int) = dlsym(driver, "cuDeviceGet");
	int (*get_name)(char *, int, int) = dlsym(driver, "cuDeviceGetName");
	int count = 0, device;

	if (!get_count || !get || !get_name || get_count(&count))
		return;
	for (int i = 0; i < count; i++) {
		char name[256] = "";

		if (!get(&device, i))
			get_name(name, sizeof(name) - 1, device);
		say("device", *name ? name : "unnamed");
	}
}

static int say_if_cupti(struct dl_phdr_info *info, size_t size, void *context)
{
	(void)size;
	(void)context;
	if (strstr(basename(info->dlpi_name), "cupti"))
		say("cupti", info->dlpi_name);
	return 0;
}

static void say_refusal(void *driver, int result)
{
	int (*get_name)(int, const char **) = dlsym(driver, "cuGetErrorName");
	const char *name = NULL;

	if (get_name && !get_name(result, &name) && name)
		say("refusal", name);
	else
		say_number("refusal", result);
}

static void probe_driver(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	int (*get_version)(int *), (*init)(unsigned);
	int version = 0, result;

	if (!driver) {
		say("absence", dlerror());
		return;
	}
	say("path", path_of(driver));
	if (dlsym(driver, STAND_IN_MARKER))
		say("stand-in", "");
	get_version = dlsym(driver, "cuDriverGetVersion");
	init = dlsym(driver, PROBE_CALL);
	if (!get_version || !init) {
		say("absence", "libcuda.so.1 lacks the driver's functions");
		return;
	}
	if (!get_version(&version))
		say_number("version", version);
	result = init(0);
	if (result) {
		say_refusal(driver, result);
		return;
	}
	say_devices(driver);
	dl_iterate_phdr(say_if_cupti, NULL);
}

/* It is only loaded: CUPTI's functions can crash without a driver. */
static bool load_cupti(const char *path)
{
	void *handle = dlopen(path, RTLD_LAZY);

	if (!handle || !dlsym(handle, "cuptiGetVersion"))
		return false;
	say("cupti", path_of(handle));
	return true;
}

static void probe_cupti(void)
{
	const char *chosen = getenv(CUPTI_VARIABLE);

	if (chosen && *chosen)
		load_cupti(chosen);
	else
		cupti_search(&(struct cupti_search){load_cupti, .newest = NEWEST_CUPTI_SOUGHT});
}

static int call_echo(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	int (*echo)(void) = library ? dlsym(library, "probe_echo") : NULL;

	if (!echo)
		fprintf(stderr, "%s\n", dlerror());
	return echo && echo();
}

int main(int count, char **words)
{
	const char *task = count > 1 ? words[1] : "";

	if (!strcmp(task, "driver")) {
		probe_driver();
	} else if (!strcmp(task, "cupti")) {
		probe_cupti();
	} else if (!strcmp(task, "echo") && count == 3) {
		return !call_echo(words[2]);
	} else {
		fputs("This is a part of `culens doctor`.\n", stderr);
		return 2;
	}
	return 0;
}
