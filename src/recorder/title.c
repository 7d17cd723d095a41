#include "recorder/title.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/hash.h"
#include "format/channel.h"

#define GAP (50 * MILLISECOND)
#define MAX_SIZE sizeof(((struct channel_image *)0)->command)
/* The kernel keeps this much of a name. */
#define NAME_LENGTH 15

static void read_file(struct text *out, pid_t pid, const char *name)
{
	char path[64];
	ssize_t got;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	got = read(fd, text_room(out, MAX_SIZE), MAX_SIZE);
	out->length += MOST(got, 0);
	close(fd);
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
	return (struct title){.hash = hash_bytes(0, words, size)};
}

/* Unless it has been set, the name is that of the program or of its script. */
static bool name_is_in(const struct text *words, const char *name)
{
	for (size_t at = 0; at < words->length; at += strlen(words->bytes + at) + 1)
		if (!strncmp(basename(words->bytes + at), name, NAME_LENGTH) ||
		    !strncmp(words->bytes + at, name, strlen(name)))
			return true;
	return false;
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
	if (name.length > 1) {
		name.bytes[name.length - 1] = '\0';
		best = name_is_in(&words, name.bytes) ? &words : &name;
	}
	if (words.length && title->hash != hash_bytes(0, best->bytes, best->length)) {
		title->hash = hash_bytes(0, best->bytes, best->length);
		outlet_text(outlet, &(struct record){.kind = RECORD_TITLE}, image, now_ns,
			    best->bytes, best->length);
	}
	text_free(&words);
	text_free(&name);
}
