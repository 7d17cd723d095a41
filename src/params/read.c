#include "params/read.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "params/image.h"
#include "params/input.h"

static int read_input(const struct input *input, const char *origin,
		      const struct read_options *options, struct catalog *catalog,
		      struct error *err)
{
	struct image image = {.origin = arena_string(&catalog->arena, origin), .size = input->size};
	size_t first = catalog->kernels.count;
	struct text buffer = {0};
	struct pool pool = {0};
	struct error cause;
	int rc = input_view(input, &buffer, &image.bytes, &cause);

	if (!rc)
		rc = ptx_read(&image, &pool, catalog, &cause);
	if (options->type || options->typed_only ||
	    (options->arch.sm && options->arch.sm != image.target.sm))
		catalog->kernels.count = first;
	pool_free(&pool);
	text_free(&buffer);
	return rc < 0 ? error_explain(err, -rc, "'%s': %s", origin, cause.message) : 0;
}

int params_read_memory(const void *bytes, size_t size, const char *origin,
		       const struct read_options *options, struct catalog *catalog,
		       struct error *err)
{
	return read_input(&(struct input){.bytes = bytes, .size = size}, origin, options, catalog,
			  err);
}

int params_read_file(const char *path, const struct read_options *options, struct catalog *catalog,
		     struct error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), rc;
	struct text held = {0};
	struct input input;

	if (fd < 0)
		return error_set(err, errno, "cannot read '%s'", path);
	rc = input_from_descriptor(fd, &held, &input, err);
	if (!rc)
		rc = read_input(&input, path, options, catalog, err);
	text_free(&held);
	close(fd);
	return rc;
}
