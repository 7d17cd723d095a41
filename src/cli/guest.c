#include "cli/guest.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/live.h"
#include "cli/paths.h"
#include "recorder/title.h"

static const char *nonempty(const char *variable)
{
	const char *value = getenv(variable);

	return value && *value ? value : NULL;
}

/* A pid comes again after an exec, and at each start of a container: naming.h then adds a number.
 */
static int choose_file(struct text *pattern, const char *folder, const char *command, pid_t pid,
		       struct error *err)
{
	char *stem = path_default_stem(command), host[HOST_NAME_MAX + 1] = "";
	struct text path = {0};

	gethostname(host, sizeof(host) - 1);
	text_format(&path, "%s/%s.%s.%d" PATH_SUFFIX, folder, stem, host, pid);
	path_add_literally(pattern, text_string(&path));
	text_free(&path);
	free(stem);
	return access(folder, W_OK | X_OK)
		       ? error_set(err, errno, "process %d is not traced: cannot write in '%s'",
				   pid, folder)
		       : 0;
}

int guest_serve(char **words)
{
	struct live_options live = LIVE_DEFAULTS;
	struct text title = {0}, pattern = {0};
	LIST(char *) command = {0};
	struct error err;
	uint64_t pid;
	int rc;

	if (!words[0] || !words[1] || set_count(&pid, words[0]) || !pid || pid > INT_MAX) {
		complain("only the agent starts culens so");
		return STATUS_BAD_INPUT;
	}
	live.guest = (pid_t)pid;
	title_read_command(&title, live.guest);
	if (!title.length)
		text_append(&title, "process", sizeof("process"));
	for (size_t at = 0; at < title.length; at += strlen(title.bytes + at) + 1)
		*list_push(&command) = title.bytes + at;
	*list_push(&command) = NULL;
	rc = choose_file(&pattern, words[1], title.bytes, live.guest, &err);
	if (rc == 0)
		rc = option_from_environment(GUEST_MIN_FREE_VARIABLE, set_size, &live.disk.min_free,
					     &err);
	if (rc == 0)
		rc = option_from_environment(GUEST_MAX_SIZE_VARIABLE, set_max_size,
					     &live.disk.max_size, &err);
	live.command = command.items;
	live.output = text_string(&pattern);
	live.log_file = nonempty(GUEST_LOG_VARIABLE);
	live.tmpdir = nonempty(GUEST_TMPDIR_VARIABLE);
	live.hook.command = nonempty(GUEST_HOOK_VARIABLE);
	live.summary = SUMMARY_OF_FINDINGS;
	live.trace.filter.level = LEVEL_CRITICAL;
	/* Else it would keep the process's folder from being unmounted. A hook may need it. */
	if (rc == 0 && !live.hook.command && chdir("/"))
		rc = error_set(&err, errno, "cannot change to the root folder");
	rc = rc == 0 ? live_run(&live) : fail(STATUS_OWN_FAILURE, &err);
	filter_free(&live.trace.filter);
	text_free(&pattern);
	text_free(&title);
	free(command.items);
	return rc;
}
