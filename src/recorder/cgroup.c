#include "recorder/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/prefix.h"
#include "base/text.h"
#include "recorder/proc.h"

/* Version 1 says "none" with the largest number of whole pages. */
#define NO_LIMIT (1ULL << 62)
#define STAT_SIZE (8 * KIB)

struct version {
	const char *file_system;
	const char *controller; /* As lists name it. Version 2's lists are empty. */
	const char *limit, *usage;
	/* Labels in memory.stat. Shared memory is in none of these. */
	const char *reclaimable[3];
	const char *inherited_limit;
};

/* Where both are mounted, memory is version 1's if that has it. */
static const struct version versions[] = {
	{"cgroup",
	 "memory",
	 "memory.limit_in_bytes",
	 "memory.usage_in_bytes",
	 {"total_inactive_file ", "total_active_file "},
	 "hierarchical_memory_limit "},
	{"cgroup2",
	 "",
	 "memory.max",
	 "memory.current",
	 {"inactive_file ", "active_file ", "slab_reclaimable "},
	 NULL},
};

static bool list_has(char *list, const char *wanted)
{
	for (const char *item; (item = strsep(&list, ","));)
		if (!strcmp(item, wanted))
			return true;
	return false;
}

/* A line is "4:cpu,memory:/path". The caller frees the path. */
static char *find_group(const char *membership, const struct version *version)
{
	FILE *file = fopen(membership, "re");
	char *line = NULL, *group = NULL;
	size_t size = 0;

	while (file && !group && getline(&line, &size, file) > 0) {
		char *rest = line, *controllers;

		strsep(&rest, ":");
		controllers = strsep(&rest, ":");
		if (rest && list_has(controllers, version->controller))
			group = memory_string(rest, strcspn(rest, "\n"));
	}
	free(line);
	if (file)
		fclose(file);
	return group;
}

/* The kernel writes a space as \040. */
static char *unescape(char *path)
{
	char *to = path;

	for (const char *from = path; *from; to++) {
		if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
			from += 4;
		} else {
			*to = *from++;
		}
	}
	*to = '\0';
	return path;
}

/*
 * A line is "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS". Returns the group's
 * path below the mount's root, which in a container is often the group itself; or NULL.
 */
static const char *place_in_mount(char *line, const struct version *version, const char *group,
				  const char **point)
{
	char *tail = strstr(line, " - "), *words[5], *type;
	size_t length;

	if (!tail)
		return NULL;
	*tail = '\0';
	tail += strlen(" - ");
	type = strsep(&tail, " ");
	strsep(&tail, " ");
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = strsep(&line, " ");
	if (!words[4] || strcmp(type, version->file_system) != 0 ||
	    (*version->controller && !list_has(strsep(&tail, "\n"), version->controller)))
		return NULL;
	length = strcmp(unescape(words[3]), "/") != 0 ? strlen(words[3]) : 0;
	*point = unescape(words[4]);
	/* A group outside our cgroup namespace has a path that leads up. */
	if (strncmp(group, words[3], length) != 0 || (group[length] && group[length] != '/') ||
	    starts_with(group + length, "/.."))
		return NULL;
	return strcmp(group + length, "/") != 0 ? group + length : "";
}

/* Through the mount that shows the most groups above it. Returns the length of the mount's path. */
static size_t find_folder(struct text *folder, const char *mounts, const struct version *version,
			  const char *group)
{
	FILE *file = fopen(mounts, "re");
	size_t size = 0, top = 0;
	char *line = NULL;

	while (file && getline(&line, &size, file) > 0) {
		const char *point, *below = place_in_mount(line, version, group, &point);

		/* A later mount may hide an earlier one. */
		if (!below || (strlen(below) < folder->length - top &&
			       (top != strlen(point) || !starts_with(folder->bytes, point))))
			continue;
		folder->length = 0;
		text_format(folder, "%s%s", point, below);
		text_string(folder);
		top = strlen(point);
	}
	free(line);
	if (file)
		fclose(file);
	return top;
}

static const char *read_in(const char *folder, const char *name, char text[STAT_SIZE])
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	proc_read(path, text, STAT_SIZE);
	return text;
}

/* The top group may have ancestors that cannot be seen. Version 1 at least tells their limit. */
static void tighten(struct cgroup_room *room, const char *folder, const struct version *version,
		    bool is_top)
{
	uint64_t limit = NO_LIMIT, used, bytes;
	char text[STAT_SIZE];

	proc_number(read_in(folder, version->limit, text), "", &limit);
	if (is_top && version->inherited_limit &&
	    proc_number(read_in(folder, "memory.stat", text), version->inherited_limit, &bytes))
		limit = LEAST(limit, bytes);
	if (!limit || limit >= NO_LIMIT ||
	    !proc_number(read_in(folder, version->usage, text), "", &used))
		return;
	read_in(folder, "memory.stat", text);
	for (size_t i = 0; i < ARRAY_SIZE(version->reclaimable) && version->reclaimable[i]; i++)
		if (proc_number(text, version->reclaimable[i], &bytes))
			used -= LEAST(bytes, used);
	bytes = limit - LEAST(used, limit);
	if (!room->limit || bytes < room->available)
		*room = (struct cgroup_room){limit, bytes};
}

static struct cgroup_room room_in(const char *mounts, const struct version *version,
				  const char *group)
{
	struct cgroup_room room = {0};
	struct text folder = {0};
	size_t top = find_folder(&folder, mounts, version, group);

	while (top) {
		tighten(&room, text_string(&folder), version, folder.length <= top);
		if (folder.length <= top)
			break;
		folder.length = strrchr(folder.bytes, '/') - folder.bytes;
	}
	text_free(&folder);
	return room;
}

struct cgroup_room cgroup_room_of(const char *membership, const char *mounts)
{
	struct cgroup_room room = {0};
	char *group = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(versions) && !group; i++) {
		group = find_group(membership, &versions[i]);
		if (group)
			room = room_in(mounts, &versions[i], group);
	}
	free(group);
	return room;
}
