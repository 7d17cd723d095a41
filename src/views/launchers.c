#include "views/launchers.h"

#include <stdlib.h>

#include "base/globs.h"

#define IN_A_CONTAINER                                                                             \
	"starts its program in a container, which culens cannot see into from outside"
#define MAY_BE_ELSEWHERE "may start its ranks on other machines, which culens cannot see from here"
#define IN_THE_IMAGE "install culens in the image, or mount its installation there, and run"
#define ON_EACH "with culens on each machine, run"
/* Between the commands of a shell's script, and their words. */
#define SEPARATORS " \t\n;&|()'\""

struct launcher {
	const char *names; /* Globs. */
	const char *verb;  /* A word that must follow, or NULL. */
	const char *cause, *remedy, *words;
};

static const struct launcher launchers[] = {
	{"docker\0podman\0nerdctl\0docker-compose\0podman-compose\0", "exec", IN_A_CONTAINER,
	 "install culens in the container, and run", "exec ... CONTAINER culens run -- COMMAND"},
	{"docker\0podman\0nerdctl\0", "compose", IN_A_CONTAINER, IN_THE_IMAGE,
	 "compose run -v \"$PWD:/out\" ... SERVICE culens run -o /out/run.culens -- COMMAND"},
	{"docker-compose\0podman-compose\0", NULL, IN_A_CONTAINER, IN_THE_IMAGE,
	 "run -v \"$PWD:/out\" ... SERVICE culens run -o /out/run.culens -- COMMAND"},
	{"docker\0podman\0nerdctl\0nvidia-docker\0", NULL, IN_A_CONTAINER, IN_THE_IMAGE,
	 "run -v \"$PWD:/out\" ... IMAGE culens run -o /out/run.culens -- COMMAND"},
	{"apptainer\0singularity\0", NULL, IN_A_CONTAINER, IN_THE_IMAGE,
	 "exec --nv ... IMAGE culens run -- COMMAND"},
	{"enroot\0", NULL, IN_A_CONTAINER, IN_THE_IMAGE,
	 "start --mount \"$PWD:/out\" ... NAME culens run -o /out/run.culens -- COMMAND"},
	{"kubectl\0oc\0", NULL, IN_A_CONTAINER,
	 "install culens in the image, and put `culens run --` before the pod's command, or run",
	 "exec ... POD -- culens run -- COMMAND"},
	{"srun\0mpirun\0mpirun.*\0mpiexec\0mpiexec.*\0jsrun\0aprun\0", NULL, MAY_BE_ELSEWHERE,
	 ON_EACH, "... culens run -- COMMAND"},
	{"sbatch\0", NULL, "only queues its script, which runs later and elsewhere",
	 "put `culens run --` before the program in that script, or run",
	 "... --wrap 'srun culens run -- COMMAND'"},
	{"ssh\0", NULL, "runs its command on another machine, which culens cannot see from here",
	 "with culens on that machine, run", "... HOST culens run -- COMMAND"},
};

/* This is the cause only if nothing that follows it is. */
static const struct launcher as_another_user = {"sudo\0doas\0", NULL,
						"does not pass the agent on to its command", "run",
						"... culens run -- COMMAND"};

/* These run a command that is among their words. Any other's words are only arguments. */
#define WRAPPERS                                                                                   \
	"sudo\0doas\0env\0time\0timeout\0nice\0nohup\0setsid\0stdbuf\0taskset\0numactl\0sg\0"      \
	"salloc\0sh\0bash\0dash\0zsh\0"

struct names {
	LIST(const char *) list;
};

static bool has_word(const struct names *names, size_t from, const char *word)
{
	for (size_t i = from; i < names->list.count; i++)
		if (!strcmp(names->list.items[i], word))
			return true;
	return false;
}

static const struct launcher *launcher_at(const struct names *names, size_t index)
{
	for (const struct launcher *row = launchers; row < launchers + ARRAY_SIZE(launchers); row++)
		if (globs_match(row->names, names->list.items[index]) &&
		    (!row->verb || has_word(names, index + 1, row->verb)))
			return row;
	return NULL;
}

/* The name has matched a glob, and may have anything after a dot. */
static void advise(struct text *out, const char *prefix, const char *name,
		   const struct launcher *launcher)
{
	int length = (int)strcspn(name, ".");

	text_format(out, "%s%.*s %s\n", prefix, length, name, launcher->cause);
	text_format(out, "%s%s: %.*s %s\n", prefix, launcher->remedy, length, name,
		    launcher->words);
}

/* In place. The first word is the program's path, and may have a space in it. */
static struct names split(char *words, size_t size)
{
	struct names names = {0};

	*list_push(&names.list) = basename(words);
	for (char *word = words + strlen(words) + 1, *next; word < words + size; word = next) {
		next = word + strlen(word) + 1;
		for (char *part; (part = strsep(&word, SEPARATORS));)
			if (*part)
				*list_push(&names.list) = basename(part);
	}
	return names;
}

void launchers_advise(struct text *out, const char *prefix, struct words command)
{
	const struct launcher *found = NULL;
	struct text words = {0};
	const char *name = NULL;
	struct names names;

	text_append(&words, command.bytes, command.size);
	names = split(text_string(&words), words.length);
	if (!globs_match(WRAPPERS, names.list.items[0])) {
		name = names.list.items[0];
		found = launcher_at(&names, 0);
	} else {
		for (size_t i = 0; i < names.list.count && (!found || found == &as_another_user);
		     i++) {
			const struct launcher *next =
				globs_match(as_another_user.names, names.list.items[i])
					? &as_another_user
					: launcher_at(&names, i);

			name = next ? names.list.items[i] : name;
			found = next ? next : found;
		}
	}
	if (found)
		advise(out, prefix, name, found);
	free(names.list.items);
	text_free(&words);
}
