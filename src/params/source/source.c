/*
 * No device code is generated, since that is what fails on the limit. The host's object is read
 * instead: its stubs have the types, and its empty fatbin the targets.
 */
#include "params/source/source.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/prefix.h"
#include "params/source/captures.h"
#include "params/source/compiler.h"
#include "params/source/device_sizes.h"
#include "params/source/stub_offsets.h"
#include "symbols/path.h"

#define SYNTAX_ONLY "-fdevice-syntax-only"
#define MOST_ERRORS_SHOWN 4

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct build {
	const char *path;
	struct read_options options;
	struct workshop workshop;
	struct compiler compiler;
	const char *object;
	struct error *err;
};

bool params_is_source(const char *path)
{
	return !fnmatch("*.@(cu|cuh|c|cc|cpp|cxx|h|hh|hpp|hxx)", path, FNM_EXTMATCH | FNM_CASEFOLD);
}

static void add_words(word_list *list, const char *const *words)
{
	while (*words)
		*list_push(list) = *words++;
}

/* These come after the user's, and so overrule them. */
static void add_debug_flags(const struct build *build, word_list *command)
{
	const struct compiler *compiler = &build->compiler;
	const char *const *flags =
		WORDS("-g2", "-O0", "-w", "-fno-lto", "-gno-split-dwarf",
		      compiler->is_clang || compiler->host_is_clang ? "-fstandalone-debug"
								    : "-femit-class-debug-always",
		      build->options.type ? "-fno-eliminate-unused-debug-types" : NULL);

	for (; *flags; flags++) {
		if (!compiler->is_clang)
			*list_push(command) = "-Xcompiler";
		*list_push(command) = *flags;
	}
}

/* As workshop_run. Each run makes the same object. */
static int run(struct build *build, const word_list *flags, const char *const *more)
{
	word_list command = {0};
	int rc;

	*list_push(&command) = build->compiler.program;
	for (size_t i = 0; i < flags->count; i++)
		*list_push(&command) = flags->items[i];
	add_debug_flags(build, &command);
	add_words(&command, WORDS("-w", "-c", "-o", build->object));
	add_words(&command, more);
	*list_push(&command) = NULL;
	rc = workshop_run(&build->workshop, (char *const *)command.items, build->err);
	free(command.items);
	return rc;
}

static int run_nvcc(struct build *build, const char *source, const char *folder, const char *flag)
{
	return run(build, &build->compiler.flags,
		   WORDS("--keep", "--keep-dir", folder, "-x", "cu", source, flag));
}

static bool log_has(struct build *build, const char *words)
{
	return strstr(text_string(&build->workshop.log), words);
}

/* Its first complaints, on one line. */
static int compile_error(struct build *build, int status)
{
	bool has_errors = log_has(build, "rror") || log_has(build, "fatal");
	char *rest = text_string(&build->workshop.log);
	struct text said = {0};
	int shown = 0, rc;

	for (char *line; shown < MOST_ERRORS_SHOWN && (line = strsep(&rest, "\n"));) {
		if (!*line || (has_errors &&
			       (*line == ' ' || (!strstr(line, "rror") && !strstr(line, "fatal")))))
			continue;
		text_format(&said, "%s%s", shown++ ? " | " : "", line);
	}
	if (!shown)
		text_format(&said, "'%s' ended with status %d", build->compiler.program, status);
	rc = error_explain(build->err, EINVAL, "cannot compile '%s': %s", build->path,
			   text_string(&said));
	text_free(&said);
	return rc;
}

/* With several targets, the build has failed before the one whose stubs the host code includes. */
static void supply_stubs(struct build *build, const char *host_code)
{
	const char *stubs = workshop_find(&build->workshop, "*.cudafe1.stub.c");
	const char *wanted = arena_format(&build->workshop.arena, "%.*sstub.c",
					  (int)(strlen(host_code) - strlen("cpp")), host_code);

	if (stubs && access(wanted, F_OK))
		link(stubs, wanted);
}

/*
 * For an nvcc that cannot skip device code. When that fails on the limit, it has already written
 * the host's code, which lacks only a fatbin. An empty source of the same name gives one.
 */
static int compile_by_parts(struct build *build, const char *source)
{
	struct workshop *workshop = &build->workshop;
	const char *host_code, *folder = workshop_path(workshop, "empty");
	char *empty;
	int rc = run_nvcc(build, source, workshop->folder, NULL);

	host_code = workshop_find(workshop, "*.cudafe1.cpp");
	if (rc <= 0 || !host_code ||
	    !(log_has(build, "parameter space") || log_has(build, "Kernel parameter size")))
		return rc;
	supply_stubs(build, host_code);
	mkdir(folder, 0700);
	empty = path_join(folder, basename(source));
	rc = workshop_write(empty, "", build->err);
	if (!rc)
		rc = run_nvcc(build, empty, folder, NULL);
	free(empty);
	if (rc)
		return rc;
	return run(build, &build->compiler.host_flags,
		   WORDS("-D__CUDA_ARCH__=750", "-I", folder, host_code));
}

static int compile(struct build *build, const char *source)
{
	int rc;

	if (build->compiler.is_clang)
		rc = run(build, &build->compiler.flags,
			 WORDS("--cuda-host-only", "-x", "cuda", source));
	else
		rc = run_nvcc(build, source, build->workshop.folder, SYNTAX_ONLY);
	if (rc > 0 && log_has(build, SYNTAX_ONLY))
		rc = compile_by_parts(build, source);
	return rc > 0 ? compile_error(build, rc) : rc;
}

/* From memory, so that it goes by the source's name. */
static int read_object(struct build *build, struct catalog *catalog)
{
	struct text bytes = {0};
	int rc;

	if (!workshop_read(build->object, &bytes))
		return error_explain(build->err, ENOENT, "'%s' made no object of '%s'",
				     build->compiler.program, build->path);
	rc = params_read_memory(bytes.bytes, bytes.length, build->path, &build->options, catalog,
				build->err);
	text_free(&bytes);
	return rc;
}

/* A header that only defines a template has no instance of it to describe. */
static int read_instance(struct build *build, const char *source, struct catalog *catalog)
{
	const char *user = workshop_path(&build->workshop, "instance.cu");
	int rc;

	add_words(&build->compiler.flags, WORDS("-include", source));
	rc = workshop_write(user,
			    arena_format(&build->workshop.arena,
					 "static_assert(sizeof(%s), \"\");\n", build->options.type),
			    build->err);
	if (!rc)
		rc = compile(build, user);
	/* It is then a name like any other that the file lacks. */
	if (rc == -EINVAL)
		return 0;
	return rc ? rc : read_object(build, catalog);
}

static void add_arch(struct build *build)
{
	const struct target *arch = &build->options.arch;

	if (!arch->sm || build->compiler.has_arch)
		return;
	*list_push(&build->compiler.flags) = arena_format(
		&build->workshop.arena, "%s=sm_%u%.1s",
		build->compiler.is_clang ? "--cuda-gpu-arch" : "-arch", arch->sm, &arch->variant);
}

/* The limit depends on it, and a cubin without kernels does not say. */
static void add_toolkit(struct build *build, struct catalog *catalog, size_t first)
{
	char *command[] = {(char *)build->compiler.program, "--version", NULL}, *at;
	struct error ignored;
	unsigned long toolkit;

	if (build->compiler.is_clang || workshop_run(&build->workshop, command, &ignored) ||
	    !(at = strstr(text_string(&build->workshop.log), ", release ")))
		return;
	toolkit = 10 * strtoul(at + strlen(", release "), &at, 10);
	toolkit += *at == '.' ? strtoul(at + 1, NULL, 10) : 0;
	for (size_t i = first; i < catalog->kernels.count; i++)
		catalog->kernels.items[i].target.toolkit = toolkit;
}

/* Of a virtual target: NAME.compute_90a.cudafe1.gpu. A build's only one may go unnamed. */
static const char *lowered_for(struct build *build, const struct target *target)
{
	struct workshop *workshop = &build->workshop;
	const char *found = NULL;
	char pattern[64];

	for (unsigned sm = target->sm; !found && sm; sm--) {
		snprintf(pattern, sizeof(pattern), "*.compute_%u%.1s.cudafe1.gpu", sm,
			 &target->variant);
		found = workshop_find(workshop, pattern);
		snprintf(pattern, sizeof(pattern), "*.compute_%u.cudafe1.gpu", sm);
		found = found ? found : workshop_find(workshop, pattern);
	}
	return found ? found : workshop_find(workshop, "*.cudafe1.gpu");
}

static void measure_on_device(struct build *build, const struct target *target,
			      struct catalog *catalog, size_t first)
{
	const char *lowered = lowered_for(build, target), *stubs;
	struct device_sizes sizes = {0};
	struct stub_offsets offsets = {0};

	if (!lowered)
		return;
	stubs = arena_format(&build->workshop.arena, "%.*sstub.c",
			     (int)(strlen(lowered) - strlen("gpu")), lowered);
	if (!device_sizes_measure(&sizes, lowered, &build->compiler, &build->workshop))
		catalog_note(catalog,
			     "the sizes in '%s' are the host's: the device's could not be measured",
			     build->path);
	stub_offsets_load(&offsets, stubs);
	for (size_t i = first; i < catalog->kernels.count; i++) {
		struct signature *kernel = &catalog->kernels.items[i];

		if (kernel->form == FORM_SOURCE && kernel->target.sm == target->sm &&
		    kernel->target.variant == target->variant &&
		    device_sizes_apply(&sizes, kernel, &catalog->arena))
			stub_offsets_apply(&offsets, kernel, &catalog->arena);
	}
	stub_offsets_free(&offsets);
	device_sizes_free(&sizes);
}

/* From what nvcc has kept beside the object. */
static void refine(struct build *build, struct catalog *catalog, size_t first)
{
	const char *lowered = workshop_find(&build->workshop, "*.cudafe1.gpu");
	struct map measured = {0};

	if (lowered)
		captures_name(lowered, catalog, first);
	for (size_t i = first; lowered && i < catalog->kernels.count; i++) {
		const struct signature *kernel = &catalog->kernels.items[i];

		if (kernel->form == FORM_SOURCE &&
		    !map_put(&measured, kernel->target.sm, kernel->target.variant, build))
			measure_on_device(build, &kernel->target, catalog, first);
	}
	map_free(&measured, NULL);
	add_toolkit(build, catalog, first);
}

static int read_source(struct build *build, struct catalog *catalog)
{
	const char *source, *type = build->options.type;
	size_t first = catalog->kernels.count;
	int rc;

	source = arena_format(&build->workshop.arena, "%s%s", *build->path == '-' ? "./" : "",
			      build->path);
	build->object = workshop_path(&build->workshop, "culens.obj.o");
	add_arch(build);
	rc = compile(build, source);
	if (!rc)
		rc = read_object(build, catalog);
	if (!rc && type && strchr(type, '<') && catalog->kernels.count == first)
		rc = read_instance(build, source, catalog);
	if (catalog->kernels.count > first)
		refine(build, catalog, first);
	return rc;
}

int params_read_source(const char *path, char *const *flags, const struct read_options *options,
		       const struct held_signals *signals, struct catalog *catalog,
		       struct error *err)
{
	struct build build = {.path = path, .options = *options, .err = err};
	struct stat status;
	int rc;

	if (stat(path, &status) || access(path, R_OK))
		return error_set(err, errno, "cannot read '%s'", path);
	if (!S_ISREG(status.st_mode))
		return error_explain(err, EINVAL, "'%s' is not a regular file", path);
	build.options.is_of_source = true;
	rc = workshop_open(&build.workshop, signals, err);
	if (!rc)
		rc = compiler_read_line(&build.compiler, flags, err);
	if (!rc)
		rc = compiler_find(&build.compiler, &build.workshop.arena, err);
	if (!rc)
		rc = read_source(&build, catalog);
	compiler_free(&build.compiler);
	workshop_close(&build.workshop);
	return rc;
}
