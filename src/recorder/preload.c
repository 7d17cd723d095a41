#include "recorder/preload.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/prefix.h"
#include "base/text.h"

#define SEPARATORS ": "
/* A program built with AddressSanitizer otherwise refuses to start behind any preload. */
#define ASAN_EXCUSE "verify_asan_link_order=0"

/* LD_PRELOAD has no quoting. */
static bool can_be_listed(const char *path)
{
	return !strpbrk(path, SEPARATORS "$");
}

static bool link_to(const char *agent, const char *link)
{
	char *real = realpath(link, NULL);
	struct stat status;
	/* Another user could turn a link of theirs to any code. */
	bool is_there =
		real && !strcmp(real, agent) && !lstat(link, &status) && status.st_uid == geteuid();

	free(real);
	if (!is_there)
		unlink(link);
	return is_there || !symlink(agent, link);
}

static void set_or_unset(const char *name, const char *value)
{
	if (*value)
		setenv(name, value, 1);
	else
		unsetenv(name);
}

static void put_first(const char *name, const char *value)
{
	const char *user = getenv(name);
	struct text list = {0};

	text_format(&list, "%s%s%s", value, user ? ":" : "", user ? user : "");
	setenv(name, text_string(&list), 1);
	text_free(&list);
}

void preload_remove(void)
{
	const char *user = getenv(PRELOAD_VARIABLE), *options = getenv(PRELOAD_ASAN_VARIABLE);
	struct text list = {0};

	while (user && *(user += strspn(user, SEPARATORS))) {
		size_t length = strcspn(user, SEPARATORS);
		const char *slash = memrchr(user, '/', length);

		if (!slash || !starts_with(slash, AGENT_PREFIX))
			text_format(&list, "%s%.*s", list.length ? ":" : "", (int)length, user);
		else if (options && starts_with(options, ASAN_EXCUSE))
			options += strlen(ASAN_EXCUSE) + (options[strlen(ASAN_EXCUSE)] == ':');
		user += length;
	}
	if (options)
		set_or_unset(PRELOAD_ASAN_VARIABLE, options);
	set_or_unset(PRELOAD_VARIABLE, text_string(&list));
	text_free(&list);
}

bool preload_add(const char *agent, const char *folder)
{
	struct text link = {0};
	bool is_listed;

	text_format(&link, "%s%s", folder, strrchr(agent, '/'));
	if (!can_be_listed(agent) && can_be_listed(text_string(&link)) &&
	    link_to(agent, link.bytes))
		agent = link.bytes;
	is_listed = can_be_listed(agent);
	/* Under another culens, two agents would record each call twice. */
	preload_remove();
	/* So that it sees what the program asks of the user's own preloads. */
	put_first(PRELOAD_VARIABLE, agent);
	put_first(PRELOAD_ASAN_VARIABLE, ASAN_EXCUSE);
	text_free(&link);
	return is_listed;
}
