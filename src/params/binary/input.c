#include "params/binary/input.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static int cannot_read(int code, struct error *err)
{
	return error_explain(err, code, "%s", strerror(code));
}

static int drain(int fd, struct text *held, struct error *err)
{
	while (held->length <= INPUT_MAX_HELD) {
		ssize_t got = read(fd, text_room(held, MIB), MIB);

		if (!got)
			return 0;
		if (got < 0 && errno != EINTR)
			return cannot_read(errno, err);
		held->length += MOST(got, 0);
	}
	return error_explain(err, EFBIG, "a pipe is limited to 1 GiB: give the file's name");
}

int input_from_descriptor(int fd, struct text *held, struct input *out, struct error *err)
{
	struct stat status;
	int rc;

	if (fstat(fd, &status))
		return cannot_read(errno, err);
	if (S_ISREG(status.st_mode)) {
		*out = (struct input){.fd = fd, .size = status.st_size};
		return 0;
	}
	if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
		return error_explain(err, EINVAL, "it is a device, not a file or a pipe");
	rc = drain(fd, held, err);
	*out = (struct input){.bytes = held->bytes, .size = held->length};
	return rc;
}

int input_read(const struct input *input, uint64_t offset, void *to, size_t size, struct error *err)
{
	if (!input_has(input, offset, size))
		return error_explain(err, EINVAL, "it is cut short: %zu bytes at %#lx are missing",
				     size, input->start + offset);
	if (input->bytes) {
		memcpy(to, input->bytes + input->start + offset, size);
		return 0;
	}
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(input->fd, (char *)to + done, size - done,
				    input->start + offset + done);

		if (!got)
			return error_explain(err, EIO, "it was cut short while it was being read");
		if (got < 0 && errno != EINTR)
			return cannot_read(errno, err);
		done += MOST(got, 0);
	}
	return 0;
}

int input_view(const struct input *input, struct text *buffer, const char **out, struct error *err)
{
	if (input->size > INPUT_MAX_HELD)
		return error_explain(err, EFBIG, "its %lu bytes are over the limit of 1 GiB",
				     input->size);
	if (input->bytes) {
		*out = input->bytes + input->start;
		return 0;
	}
	buffer->length = 0;
	*out = text_room(buffer, input->size);
	return input_read(input, 0, buffer->bytes, input->size, err);
}
