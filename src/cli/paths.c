#include "cli/paths.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_COMMAND_NAME 100

int path_of_program(char **out, struct error *err)
{
	*out = realpath("/proc/self/exe", NULL);
	if (!*out)
		*out = realpath((const char *)getauxval(AT_EXECFN), NULL);
	return *out ? 0 : error_set(err, errno, "cannot find where culens is installed");
}

int path_of_part(const char *name, char **out, struct error *err)
{
	struct text path = {0};
	char *program;
	int rc = path_of_program(&program, err);

	if (!program)
		return rc;
	*strrchr(program, '/') = '\0';
	text_format(&path, "%s/" CULENS_PARTS_FROM_BIN "/%s", program, name);
	*out = realpath(text_string(&path), NULL);
	if (!*out)
		error_set(err, errno, "the installation lacks '%s'", path.bytes);
	text_free(&path);
	free(program);
	return *out ? 0 : -ENOENT;
}

int path_of_agent(bool host, char **out, struct error *err)
{
	return path_of_part(host ? "libculens-agent-host.so" : "libculens-agent.so", out, err);
}

/* `*at` is on the "q", and moves to the closing brace. */
static int expand_variable(struct text *path, const char *pattern, const char **at,
			   struct error *err)
{
	const char *end = strchr(*at, '}'), *value;
	char *name;

	if ((*at)[1] != '{' || !end)
		return error_explain(err, EINVAL, "'%s': %%q needs a name, as in %%q{RANK}",
				     pattern);
	name = memory_string(*at + 2, end - *at - 2);
	value = getenv(name);
	if (value)
		text_add(path, value);
	else
		error_explain(err, EINVAL, "'%s': the variable %s is not set", pattern, name);
	free(name);
	*at = end;
	return value ? 0 : -EINVAL;
}

int path_expand(const char *pattern, int pid, char **out, struct error *err)
{
	char host[HOST_NAME_MAX + 1] = "";
	struct text path = {0};
	int rc = 0;

	gethostname(host, sizeof(host) - 1);
	for (const char *at = pattern; rc == 0 && *at; at++) {
		if (*at != '%' || *++at == '%')
			text_char(&path, *at);
		else if (*at == 'h')
			text_add(&path, host);
		else if (*at == 'p')
			text_unsigned(&path, pid);
		else if (*at == 'q')
			rc = expand_variable(&path, pattern, &at, err);
		else
			rc = error_explain(err, EINVAL,
					   "'%s': after %% must come h, p, q{VAR} or %%", pattern);
	}
	if (rc < 0)
		text_free(&path);
	else
		*out = text_string(&path);
	return rc;
}

void path_add_literally(struct text *pattern, const char *path)
{
	for (; *path; path++)
		text_append(pattern, *path == '%' ? "%%" : path, *path == '%' ? 2 : 1);
}

char *path_default_stem(const char *command)
{
	struct text pattern = {0};

	for (const char *at = basename(command); *at && pattern.length < MAX_COMMAND_NAME; at++)
		text_char(&pattern,
			  (char)(isalnum((unsigned char)*at) || strchr(".+-", *at) ? *at : '_'));
	return text_string(&pattern);
}
