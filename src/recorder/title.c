#include "recorder/title.h"

#include "base/hash.h"
#include "format/channel.h"
#include "recorder/proc.h"

#define GAP (50 * MILLISECOND)
#define MAX_SIZE sizeof(((struct channel_image *)0)->command)
/* The kernel keeps this much of a name. */
#define NAME_LENGTH 15

static void read_file(struct text *out, pid_t pid, const char *name)
{
	char path[PROC_PATH_SIZE];
	char *room = text_room(out, MAX_SIZE + 1);

	out->length += proc_read(proc_path(path, pid, name), room, MAX_SIZE + 1);
}

/* A title that is shorter than the command was is padded, with NULs or with spaces. */
void title_read_command(struct text *words, pid_t pid)
{
	size_t start = words->length;

	read_file(words, pid, "cmdline");
	while (words->length > start &&
	       (!words->bytes[words->length - 1] || words->bytes[words->length - 1] == ' '))
		words->length--;
	if (words->length > start)
		text_char(words, '\0');
}

struct title title_of_command(const char *words, size_t size)
{
	uint64_t hash = hash_bytes(0, words, size);

	return (struct title){.command = hash, .hash = hash};
}

/* Until then it is that of the program or of its script. setproctitle also sets it, cut short. */
static bool name_was_set(pid_t pid, const struct text *words, const char *name)
{
	char link[PROC_PATH_SIZE], program[PATH_MAX] = "";

	for (size_t at = 0; at < words->length; at += strlen(words->bytes + at) + 1)
		if (!strncmp(basename(words->bytes + at), name, NAME_LENGTH) ||
		    !strncmp(words->bytes + at, name, strlen(name)))
			return false;
	return readlink(proc_path(link, pid, "exe"), program, sizeof(program) - 1) < 0 ||
	       strncmp(basename(program), name, NAME_LENGTH) != 0;
}

void title_follow(struct title *title, pid_t pid, uint32_t image, struct outlet *outlet,
		  uint64_t now_ns)
{
	struct text words = {0}, name = {0};
	const struct text *best = &words;

	if (now_ns < title->due_ns)
		return;
	title->due_ns = now_ns + GAP;
	title_read_command(&words, pid);
	read_file(&name, pid, "comm");
	if (name.length > 1 && hash_bytes(0, words.bytes, words.length) == title->command) {
		name.bytes[name.length - 1] = '\0';
		best = name_was_set(pid, &words, name.bytes) ? &name : &words;
	}
	if (words.length && title->hash != hash_bytes(0, best->bytes, best->length)) {
		title->hash = hash_bytes(0, best->bytes, best->length);
		outlet_text(outlet, &(struct record){.kind = RECORD_TITLE}, image, now_ns,
			    best->bytes, best->length);
	}
	text_free(&words);
	text_free(&name);
}
