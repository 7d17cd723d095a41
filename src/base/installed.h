/* Binaries that came in a package, and so are not where the user will look for a leak. */
#ifndef CULENS_BASE_INSTALLED_H
#define CULENS_BASE_INSTALLED_H

#include <stdbool.h>
#include <string.h>

#include "base/macros.h"
#include "base/prefix.h"

/* Without globs, since the agent asks inside malloc and fnmatch may allocate. */
static inline bool path_is_installed(const char *path)
{
	static const char *const starts[] = {
		"/usr/lib",	   "/usr/bin/",	   "/usr/sbin/",  "/lib/",
		"/lib64/",	   "/bin/",	   "/sbin/",	  "/usr/local/lib",
		"/usr/local/cuda", "/opt/nvidia/", "/nix/store/",
	};
	/* The second comes anywhere after the first. */
	static const char *const parts[][2] = {
		{"-packages/", ""},	  {"conda", "/lib/"},	      {"conda", "/bin/"},
		{"conda", "/libexec/"},	  {"/envs/", "/lib/"},	      {"/envs/", "/bin/"},
		{"/envs/", "/libexec/"},  {"/lib/julia/", ""},	      {"/share/julia/", ""},
		{"julia", "/artifacts/"}, {"/.julia/", "/packages/"}, {"/juliaup/", ""},
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (starts_with(path, starts[i]))
			return true;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		const char *first = strstr(path, parts[i][0]);

		if (first && strstr(first, parts[i][1]))
			return true;
	}
	return false;
}

#endif
