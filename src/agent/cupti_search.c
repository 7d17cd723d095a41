#include "agent/cupti_search.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/cupti_api.h"
#include "base/macros.h"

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

static bool load_match(const char *pattern, const struct cupti_search *search)
{
	glob_t found;
	bool loaded = false;

	if (glob(pattern, 0, NULL, &found))
		return false;
	for (size_t i = found.gl_pathc; !loaded && i--;)
		loaded = search->load(found.gl_pathv[i]);
	globfree(&found);
	return loaded;
}

/* The root is `length` bytes of plain text. One that is newer than the driver would not work. */
static bool load_under(const char *root, size_t length, const char *const *folders,
		       const struct cupti_search *search)
{
	char pattern[2 * PATH_MAX + 100], *end = pattern;

	if (!root || length >= PATH_MAX || !length)
		return false;
	for (size_t i = 0; i < length; i++) {
		if (strchr("*?[\\", root[i]))
			*end++ = '\\';
		*end++ = root[i];
	}
	for (int major = search->newest; major >= CUPTI_OLDEST_MAJOR; major--) {
		for (const char *const *folder = folders; *folder; folder++) {
			snprintf(end, pattern + sizeof(pattern) - end, "/%s/" CUPTI_SONAME ".%d",
				 *folder, major);
			if (load_match(pattern, search))
				return true;
		}
	}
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

static bool load_beside(const char *file, const char *const *folders,
			const struct cupti_search *search)
{
	return file && load_under(file, folder_length(file, strlen(file)), folders, search);
}

static bool load_from_a_guess(const struct cupti_search *search)
{
	static const char *const usual[] = {"/usr/local/cuda", "/opt/cuda"};

	for (const char *bin = getenv("PATH"); bin && *(bin += strspn(bin, ":"));) {
		size_t length = strcspn(bin, ":");

		if (*bin == '/' && load_under(bin, folder_length(bin, length), in_prefix, search))
			return true;
		bin += length;
	}
	for (size_t i = 0; i < ARRAY_SIZE(usual); i++)
		if (load_under(usual[i], strlen(usual[i]), in_prefix, search))
			return true;
	return false;
}

/* Python's own comes first: a framework that is imported later will be given the same one. */
bool cupti_search(const struct cupti_search *search)
{
	char soname[32];

	for (const struct cupti_home *home = search->packages;
	     home < search->packages + search->count; home++)
		if (load_under(home->path, home->length, in_packages, search))
			return true;
	if (load_beside(search->runtime, beside_runtime, search))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(prefix_variables); i++) {
		const char *prefix = getenv(prefix_variables[i]);

		if (prefix && *prefix == '/' &&
		    load_under(prefix, strlen(prefix), in_prefix, search))
			return true;
	}
	for (int major = search->newest; major >= CUPTI_OLDEST_MAJOR; major--) {
		snprintf(soname, sizeof(soname), CUPTI_SONAME ".%d", major);
		if (search->load(soname))
			return true;
	}
	return load_from_a_guess(search) || load_beside(search->stand_in, beside_stand_in, search);
}
