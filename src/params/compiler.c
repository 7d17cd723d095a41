#include "params/compiler.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "params/source.h"
#include "symbols/path.h"

enum {
	DROPPED = 1,
	VALUED = 2, /* Its value is the next word, unless it follows "=". */
	FOR_HOST = 4,
	ARCH = 8,
	HOST_COMPILER = 16,
	RELOCATABLE = 32,
};

/* Patterns for fnmatch. A flag that is not here is passed on, and so is a word that follows it. */
static const struct {
	const char *names;
	unsigned traits;
} known_flags[] = {
	{"-o|--output-file|-odir|--output-directory|-keep-dir|--keep-dir|-x|--x|-time|--time",
	 DROPPED | VALUED},
	{"-MF|--dependency-output|-MT|--dependency-target-name|-MQ|?(-)-fdevice-time-trace",
	 DROPPED | VALUED},
	{"-Werror|--Werror|--optimize|?(-)-dopt|-Ofc|--Ofast-compile|-run-args|--run-args",
	 DROPPED | VALUED},
	{"-c|--compile|-dw|--device-w|-dlink|--device-link|-E|--preprocess|-S|-r|-o?*.o", DROPPED},
	{"?(-)-@(cuda|cubin|fatbin|ptx|optix-ir|ltoir|link|lib|run|shared|dryrun|keep|save-temps)",
	 DROPPED},
	{"-M?(M)?(D)|-MP|--generate-*dependenc*|-objtemp|--objdir-as-tempdir|-clean|--clean-targets",
	 DROPPED},
	{"-O?([0-9sgz])|-g?([0-3])|--debug|-G|--device-debug|-lineinfo|--generate-line-info",
	 DROPPED},
	{"-dlto|--dlink-time-opt|?(-)-lto|?(-)-gen-opt-lto|?(-)-fdevice-syntax-only|-v|--verbose",
	 DROPPED},
	{"-dc|--device-c", DROPPED | RELOCATABLE},
	{"-arch|--gpu-architecture|-gencode|--generate-code|-code|--gpu-code", VALUED | ARCH},
	{"--cuda-gpu-arch|--offload-arch", VALUED | ARCH},
	{"-ccbin|--compiler-bindir", VALUED | FOR_HOST | HOST_COMPILER},
	{"?(-)-std|-Xcompiler|--compiler-options", VALUED | FOR_HOST},
	{"?(-)-allow-unsupported-compiler|?(-)-forward-unknown-*", FOR_HOST},
	{"-include|--pre-include|-D|--define-macro|-I|--include-path|-isystem|--system-include",
	 VALUED},
	{"-X@(ptxas|linker|nvlink|cudafe|fatbin|clang)|--*-options|-optf|--options-file", VALUED},
};

static unsigned traits_of(const char *word, struct arena *arena)
{
	const char *name = arena_bytes(arena, word, strcspn(word, "="));
	char pattern[128];

	for (size_t i = 0; i < ARRAY_SIZE(known_flags); i++) {
		snprintf(pattern, sizeof(pattern), "@(%s)", known_flags[i].names);
		if (!fnmatch(pattern, name, FNM_EXTMATCH))
			return known_flags[i].traits;
	}
	return 0;
}

/* The source itself, or something to link it with. */
static bool is_input(const char *word)
{
	return *word != '-' &&
	       (params_is_source(word) || !fnmatch("*.@(o|a|so)", word, FNM_EXTMATCH));
}

static bool is_named(const char *program, const char *name)
{
	const char *slash = strrchr(program, '/');

	return strstr(slash ? slash : program, name);
}

/* Returns how many words it took. */
static size_t take_flag(struct compiler *compiler, char *const *words, struct arena *arena)
{
	unsigned traits = traits_of(*words, arena);
	size_t count = traits & VALUED && !strchr(*words, '=') && words[1] ? 2 : 1;

	for (size_t i = 0; i < count && !(traits & DROPPED) && !is_input(*words); i++) {
		*list_push(&compiler->flags) = words[i];
		if (traits & FOR_HOST)
			*list_push(&compiler->host_flags) = words[i];
	}
	if (traits & RELOCATABLE)
		*list_push(&compiler->flags) = "-rdc=true";
	if (traits & HOST_COMPILER)
		compiler->host_is_clang = is_named(words[count - 1], "clang");
	compiler->has_arch |= !!(traits & ARCH);
	return count;
}

static const char *nvcc_in(const char *folder, const char *name, struct arena *arena)
{
	char *path = folder && *folder ? path_join(folder, name) : NULL;
	const char *found = path && !access(path, X_OK) ? arena_string(arena, path) : NULL;

	free(path);
	return found;
}

static const char *find_nvcc(struct arena *arena)
{
	const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
	char *folders = arena_string(arena, getenv("PATH"));
	const char *found = NULL;

	while (!found && folders)
		found = nvcc_in(strsep(&folders, ":"), "nvcc", arena);
	for (size_t i = 0; !found && i < ARRAY_SIZE(roots); i++)
		found = nvcc_in(roots[i], "bin/nvcc", arena);
	return found;
}

int compiler_find(struct compiler *compiler, char *const *flags, struct arena *arena,
		  struct error *err)
{
	const char *chosen = getenv("CUDACXX"), *host = getenv("NVCC_CCBIN");

	*compiler = (struct compiler){.host_is_clang = host && is_named(host, "clang")};
	/* A whole build line may have been pasted. A bare "nvcc" in it chooses nothing. */
	if (flags && *flags && !strcmp(*flags, "nvcc"))
		flags++;
	else if (flags && *flags && !fnmatch("?([!-]*/|/)@(nvcc|clang++*)", *flags, FNM_EXTMATCH))
		chosen = *flags++;
	while (flags && *flags)
		flags += take_flag(compiler, flags, arena);
	compiler->program = chosen && *chosen ? chosen : find_nvcc(arena);
	if (!compiler->program)
		return error_explain(err, ENOENT,
				     "reading CUDA source needs nvcc, which is not on PATH, in "
				     "CUDA_HOME or in /usr/local/cuda: name it in CUDACXX");
	compiler->is_clang = is_named(compiler->program, "clang");
	return 0;
}

void compiler_free(struct compiler *compiler)
{
	free(compiler->flags.items);
	free(compiler->host_flags.items);
}
