/* culens env */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/prefix.h"
#include "cli/cli.h"
#include "cli/guest.h"
#include "cli/paths.h"
#include "cli/setters.h"
#include "recorder/folder.h"
#include "recorder/preload.h"

static const char usage[] =
	"Usage: eval \"$(culens env -o DIR [OPTIONS])\"\n"
	"       eval \"$(culens env --unset)\"\n\n"
	"Prints the variables with which each CUDA process records itself into a file of its own in DIR,\n"
	"whoever starts it. `culens report DIR` reads them. A process that is already running cannot be traced.";

struct settings {
	const char *folder, *log_file, *hook, *min_free, *max_size, *tmpdir;
	bool host, unset, json, plain;
};

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): two are joined from a prefix. */
static const char *const variables[] = {
	PRELOAD_VARIABLE,	 PRELOAD_ASAN_VARIABLE,	  CHANNEL_PROGRAM_VARIABLE,
	CHANNEL_OUTPUT_VARIABLE, GUEST_LOG_VARIABLE,	  GUEST_HOOK_VARIABLE,
	GUEST_MIN_FREE_VARIABLE, GUEST_MAX_SIZE_VARIABLE, CHANNEL_VARIABLE,
	GUEST_TMPDIR_VARIABLE,
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static const char *keep_size(void *target, const char *text)
{
	uint64_t unused;

	*(const char **)target = text;
	return set_size(&unused, text);
}

static const char *keep_max_size(void *target, const char *text)
{
	uint64_t unused;

	*(const char **)target = text;
	return set_max_size(&unused, text);
}

/* As mkdir -p. Sets *out to its absolute path. */
static int make_folder(const char *path, char **out, struct error *err)
{
	char *partial = memory_string(path, strlen(path));
	struct stat status;
	int error;

	for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(partial, 0777);
	}
	free(partial);
	error = mkdir(path, 0777) && errno != EEXIST ? errno : 0;
	*out = error ? NULL : realpath(path, NULL);
	if (!*out)
		return error_set(err, error ? error : errno, "cannot make the folder '%s'", path);
	if (stat(*out, &status) || !S_ISDIR(status.st_mode))
		return error_explain(err, ENOTDIR,
				     "'%s' is not a folder: each process gets a file in one", path);
	return 0;
}

/* Each process fills the pattern in, with variables that may not be set yet. */
static int check_log_file(const char *pattern, struct error *err)
{
	char *path = NULL;
	int rc = strstr(pattern, "%q{") ? 0 : path_expand(pattern, getpid(), &path, err);

	if (path && access(dirname(path), X_OK))
		rc = error_set(err, errno, "cannot write '%s'", pattern);
	free(path);
	return rc;
}

/* Processes have folders of their own, so it is made absolute. */
static int set_log_file(const char *pattern, struct error *err)
{
	char *here = *pattern == '/' ? NULL : getcwd(NULL, 0);
	struct text whole = {0};

	if (*pattern != '/' && !here)
		return error_set(err, errno, "cannot tell where '%s' is", pattern);
	if (here) {
		path_add_literally(&whole, here);
		text_char(&whole, '/');
	}
	text_add(&whole, pattern);
	setenv(GUEST_LOG_VARIABLE, text_string(&whole), 1);
	text_free(&whole);
	free(here);
	return check_log_file(pattern, err);
}

/* Tried now, when someone is there to hear that it will not do. */
static int set_tmpdir(const char *path, struct error *err)
{
	struct folder folder;
	int rc = folder_create(&folder, path, err);

	if (rc < 0)
		return rc;
	folder_remove(&folder);
	setenv(GUEST_TMPDIR_VARIABLE, dirname(folder.path), 1);
	return 0;
}

static int set_variables(const struct settings *settings, struct error *err)
{
	char *program = NULL, *agent = NULL, *folder = NULL;
	int rc = path_of_program(&program, err);

	if (rc == 0)
		rc = path_of_agent(settings->host, &agent, err);
	if (rc == 0)
		rc = make_folder(settings->folder, &folder, err);
	if (rc == 0 && !preload_add(agent, folder))
		rc = error_explain(
			err, EINVAL,
			"LD_PRELOAD cannot hold a space, a colon or a $, and both '%s' and '%s' have one: move either",
			agent, folder);
	if (rc == 0 && settings->log_file)
		rc = set_log_file(settings->log_file, err);
	if (rc == 0 && settings->tmpdir)
		rc = set_tmpdir(settings->tmpdir, err);
	if (rc == 0 && program && folder) {
		setenv(CHANNEL_PROGRAM_VARIABLE, program, 1);
		setenv(CHANNEL_OUTPUT_VARIABLE, folder, 1);
	}
	if (settings->hook)
		setenv(GUEST_HOOK_VARIABLE, settings->hook, 1);
	if (settings->max_size)
		setenv(GUEST_MAX_SIZE_VARIABLE, settings->max_size, 1);
	if (settings->min_free)
		setenv(GUEST_MIN_FREE_VARIABLE, settings->min_free, 1);
	free(program);
	free(agent);
	free(folder);
	return rc;
}

static void export_line(struct text *out, const char *name, const char *value)
{
	if (!value) {
		text_format(out, "unset %s;\n", name);
		return;
	}
	text_format(out, "export %s='", name);
	for (; *value; value++)
		text_append(out, *value == '\'' ? "'\\''" : value, *value == '\'' ? 4 : 1);
	text_add(out, "';\n");
}

/* `was_set` has a bit for each variable. One that is to go is null in JSON. */
static int print(const struct settings *settings, uint32_t was_set, struct error *err)
{
	struct text out = {0};
	int rc = 0;

	text_add(&out, settings->json ? "{" : "");
	for (size_t i = 0; i < ARRAY_SIZE(variables) && rc == 0; i++) {
		const char *value = getenv(variables[i]);

		if (!value && !(was_set >> i & 1))
			continue;
		if (settings->json)
			json_string(&out, variables[i], value);
		else if (!settings->plain)
			export_line(&out, variables[i], value);
		else if (value && strchr(value, '\n'))
			rc = error_explain(err, EINVAL, "--plain cannot write the line break in %s",
					   variables[i]);
		else
			text_format(&out, "%s=%s\n", variables[i], value ? value : "");
	}
	text_add(&out, settings->json ? "}\n" : "");
	if (rc == 0 && (rc = text_flush(&out, STDOUT_FILENO)) < 0)
		error_set(err, -rc, "cannot write the variables");
	text_free(&out);
	return rc;
}

static int configure(struct settings *settings, char **words, struct error *err)
{
	const struct option options[] = {
		{"output", 'o', "DIR", set_path, &settings->folder,
		 "the folder for the recordings"},
		{"log-file", 0, "FILE", set_path, &settings->log_file,
		 "add each process's findings to FILE, as they become certain"},
		{"host", 0, NULL, set_true, &settings->host,
		 "track the heap too: malloc, new and mmap"},
		{"on-failure", 0, "CMD", set_command, &settings->hook,
		 "run CMD, with JSON on stdin, when a launch, load or compilation fails"},
		{"max-size", 0, "SIZE", keep_max_size, &settings->max_size, MAX_SIZE_HELP},
		{"min-free", 0, "SIZE", keep_size, &settings->min_free,
		 "stop recording with this much disk left (1%, up to 256M)"},
		{"tmpdir", 0, "DIR", set_path, &settings->tmpdir,
		 "keep the private folders in DIR (/dev/shm)"},
		{"unset", 0, NULL, set_true, &settings->unset, "undo it"},
		{"plain", 0, NULL, set_true, &settings->plain,
		 "NAME=VALUE lines, for systemd or a container"},
		{"json", 0, NULL, set_true, &settings->json, "one JSON object"},
	};
	struct parsed parsed;
	int rc = options_parse(&(struct syntax){usage, options, ARRAY_SIZE(options), false}, words,
			       &parsed, err);

	if (rc)
		return rc;
	if (parsed.command)
		return error_explain(err, EINVAL, "env takes no command; `culens run` does");
	if (settings->json && settings->plain)
		return error_explain(err, EINVAL, "choose one of --json and --plain");
	if (!settings->folder == !settings->unset)
		return error_explain(
			err, EINVAL,
			"env needs either -o DIR or --unset: eval \"$(culens env -o DIR)\"");
	return 0;
}

int command_env(char **words)
{
	struct settings settings = {0};
	uint32_t was_set = 0;
	struct error err;
	int rc;

	if (*words && !strcmp(*words, CHANNEL_SERVE_WORD))
		return guest_serve(words + 1);
	rc = configure(&settings, words, &err);
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		was_set |= (uint32_t)(getenv(variables[i]) != NULL) << i;
		if (starts_with(variables[i], "CULENS_"))
			unsetenv(variables[i]);
	}
	if (rc == 0 && settings.unset)
		preload_remove();
	else if (rc == 0)
		rc = set_variables(&settings, &err);
	if (rc == 0)
		rc = print(&settings, was_set, &err);
	return rc < 0 ? fail(STATUS_BAD_INPUT, &err) : 0;
}
