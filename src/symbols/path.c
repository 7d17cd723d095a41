#include "symbols/path.h"

#include "base/text.h"

char *path_folder(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? memory_string(path, slash + 1 - path) : memory_string(".", 1);
}

static void add_parts(struct text *path, const char *parts)
{
	if (*parts == '/') {
		path->length = 0;
		text_char(path, '/');
	}
	for (size_t length; *parts; parts += length + !!parts[length]) {
		length = strcspn(parts, "/");
		if (!length || (length == 1 && *parts == '.'))
			continue;
		if (path->length && path->bytes[path->length - 1] != '/')
			text_char(path, '/');
		text_append(path, parts, length);
	}
}

char *path_join(const char *folder, const char *name)
{
	struct text path = {0};

	add_parts(&path, folder ? folder : "");
	add_parts(&path, name);
	return text_string(&path);
}
