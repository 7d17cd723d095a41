#include "params/source/compiler.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "params/source/source.h"
#include "symbols/path.h"

enum {
	DROPPED = 1,
	VALUED = 2, /* Its value is the next word, unless it follows "=". */
	FOR_HOST = 4,
	ARCH = 8,
	HOST_COMPILER = 16,
	RELOCATABLE = 32,
	MAY_BE_VALUED = 64, /* nvcc's takes a value, and the host compiler's of that name none. */
	FOR_DRIVER = 128,
	LANGUAGE = 256,
};

#define LAUNCHERS "ccache|sccache"
/* Kokkos's passes what nvcc does not know to the host compiler, and takes all C++ as CUDA. */
#define WRAPPERS "nvcc_wrapper"
#define COMPILERS "nvcc|clang++*"

/* Patterns for fnmatch. A flag that is not here is passed on, and so is a word that follows it. */
static const struct {
	const char *names;
	unsigned traits;
} known_flags[] = {
	{"-o|--output-file|-odir|--output-directory|-keep-dir|--keep-dir|-time|--time",
	 DROPPED | VALUED},
	{"?(-)-x", DROPPED | VALUED | LANGUAGE},
	{"-Werror|-O", DROPPED | MAY_BE_VALUED},
	{"-MF|--dependency-output|-MT|--dependency-target-name|-MQ|?(-)-fdevice-time-trace",
	 DROPPED | VALUED},
	{"--Werror|--optimize|?(-)-dopt|-Ofc|--Ofast-compile|-run-args|--run-args",
	 DROPPED | VALUED},
	{"-c|--compile|-dw|--device-w|-dlink|--device-link|-E|--preprocess|-S|-r|-o?*.o", DROPPED},
	{"?(-)-@(cuda|cubin|fatbin|ptx|optix-ir|ltoir|link|lib|run|shared|dryrun|keep|save-temps)",
	 DROPPED},
	{"-M?(M)?(D)|-MP|--generate-*dependenc*|-objtemp|--objdir-as-tempdir|-clean|--clean-targets",
	 DROPPED},
	{"-O@([0-9sgz]|fast)|-g?([0-3])|--debug|-G|--device-debug|-lineinfo|--generate-line-info",
	 DROPPED},
	{"-dlto|--dlink-time-opt|?(-)-lto|?(-)-gen-opt-lto|?(-)-fdevice-syntax-only|-v|--verbose",
	 DROPPED},
	{"-dc|--device-c", DROPPED | RELOCATABLE},
	{"-arch|--gpu-architecture|-gencode|--generate-code|-code|--gpu-code", VALUED | ARCH},
	{"--cuda-gpu-arch|--offload-arch", VALUED | ARCH},
	{"-ccbin|--compiler-bindir", VALUED | FOR_HOST | FOR_DRIVER | HOST_COMPILER},
	{"?(-)-std|-Xcompiler|--compiler-options", VALUED | FOR_HOST},
	{"?(-)-allow-unsupported-compiler", FOR_HOST | FOR_DRIVER},
	{"?(-)-forward-unknown-*", FOR_HOST},
	{"-include|--pre-include|-D|--define-macro|-I|--include-path|-isystem|--system-include",
	 VALUED},
	{"-X@(ptxas|linker|nvlink|cudafe|fatbin|clang)|--*-options|-optf|--options-file", VALUED},
};

static unsigned traits_of(const char *word)
{
	char name[128], pattern[128];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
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

static bool is_program(const char *word, const char *pattern)
{
	return word && *word != '-' && !is_input(word) &&
	       !fnmatch(pattern, basename(word), FNM_EXTMATCH);
}

bool compiler_starts_line(const char *word)
{
	return is_program(word, "@(" LAUNCHERS "|" WRAPPERS "|" COMPILERS ")");
}

static bool takes_next_word(char *const *words, unsigned traits)
{
	if (!words[1] || strchr(*words, '='))
		return false;
	return traits & VALUED ||
	       (traits & MAY_BE_VALUED && *words[1] != '-' && !is_input(words[1]));
}

/* Returns how many words it took. */
static size_t take_flag(struct compiler *compiler, char *const *words, bool *all_is_cuda)
{
	unsigned traits = traits_of(*words);
	size_t count = 1 + takes_next_word(words, traits);

	for (size_t i = 0; i < count && !(traits & DROPPED); i++) {
		*list_push(&compiler->flags) = words[i];
		if (traits & FOR_HOST)
			*list_push(&compiler->host_flags) = words[i];
		if (traits & FOR_DRIVER)
			*list_push(&compiler->driver_flags) = words[i];
	}
	if (traits & RELOCATABLE)
		*list_push(&compiler->flags) = "-rdc=true";
	if (traits & HOST_COMPILER)
		compiler->host_is_clang = is_named(words[count - 1], "clang");
	if (traits & LANGUAGE)
		*all_is_cuda |= !fnmatch("?(*=)cu?(da)", words[count - 1], FNM_EXTMATCH);
	compiler->has_arch |= !!(traits & ARCH);
	return count;
}

static void take_words(struct compiler *compiler, char *const *words, bool all_is_cuda)
{
	word_list *sources = &compiler->sources;
	size_t kept = 0;

	while (*words) {
		if (is_input(*words))
			*list_push(sources) = *words++;
		else
			words += take_flag(compiler, words, &all_is_cuda);
	}
	for (size_t i = 0; i < sources->count; i++)
		if (all_is_cuda ? params_is_source(sources->items[i])
				: !fnmatch("*.cu", sources->items[i], FNM_CASEFOLD))
			sources->items[kept++] = sources->items[i];
	sources->count = kept;
}

int compiler_read_line(struct compiler *compiler, char *const *words, struct error *err)
{
	const char *host = getenv("NVCC_CCBIN");
	bool is_wrapped;

	*compiler = (struct compiler){.host_is_clang = host && is_named(host, "clang")};
	if (!words)
		return 0;
	while (is_program(*words, "@(" LAUNCHERS ")"))
		words++;
	is_wrapped = is_program(*words, "@(" WRAPPERS ")");
	if (is_wrapped)
		take_flag(compiler, (char *[]){"-forward-unknown-to-host-compiler", NULL},
			  &is_wrapped);
	/* A bare "nvcc" chooses nothing. */
	if (is_wrapped || (*words && !strcmp(*words, "nvcc")))
		words++;
	else if (is_program(*words, "@(" COMPILERS ")"))
		compiler->program = *words++;
	else if (is_program(*words, "*"))
		return error_explain(
			err, EINVAL,
			"'%s' comes after --, but is neither a flag nor nvcc, clang++, "
			"nvcc_wrapper, ccache or sccache: leave it out, or if it is the "
			"compiler, name it in CUDACXX",
			*words);
	take_words(compiler, words, is_wrapped);
	return 0;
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

int compiler_find(struct compiler *compiler, struct arena *arena, struct error *err)
{
	const char *chosen = compiler->program ? compiler->program : getenv("CUDACXX");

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
	free(compiler->driver_flags.items);
	free(compiler->sources.items);
}
