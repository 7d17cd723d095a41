#include "recorder/arrivals.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/prefix.h"

/* More than a socket holds. A program that keeps sending cannot keep the rings from their turn. */
#define MOST_MESSAGES 4096

struct listing {
	struct dirent **files;
	int count;
};

static void offer(struct arrivals *arrivals, const char *name, int fd, pid_t sender)
{
	bool is_ring = starts_with(name, CHANNEL_RING);
	unsigned long image = is_ring || starts_with(name, CHANNEL_IMAGE)
				      ? strtoul(strchr(name, '.') + 1, NULL, 10)
				      : 0;
	struct stat status;

	if (image && image <= UINT32_MAX && !fstat(fd, &status) && S_ISREG(status.st_mode) &&
	    status.st_uid == geteuid()) {
		arrivals->take(arrivals->context,
			       &(struct arrival){fd, status.st_size, is_ring, image, sender});
		return;
	}
	arrivals->has_strays = true;
	if (fd >= 0)
		close(fd);
}

static int names_image(const struct dirent *file)
{
	return starts_with(file->d_name, CHANNEL_IMAGE);
}

static int names_ring(const struct dirent *file)
{
	return starts_with(file->d_name, CHANNEL_RING);
}

/* By number, so that a parent comes before its child. */
static struct listing list(struct arrivals *arrivals, int (*is_wanted)(const struct dirent *))
{
	struct listing listing = {0};

	listing.count =
		scandirat(arrivals->folder->fd, ".", &listing.files, is_wanted, versionsort);
	if (listing.count < 0)
		arrivals->postponed = errno;
	return listing;
}

static void take_file(struct arrivals *arrivals, const char *name)
{
	int folder = arrivals->folder->fd;
	int fd = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
		arrivals->postponed = errno;
		return;
	}
	if (unlinkat(folder, name, 0))
		unlinkat(folder, name, AT_REMOVEDIR);
	offer(arrivals, name, fd, 0);
}

/* Once one is left, so are the rest: they may be its rings. */
static void take_listed(struct arrivals *arrivals, struct listing listing)
{
	for (int i = 0; i < listing.count; i++) {
		if (!arrivals->postponed)
			take_file(arrivals, listing.files[i]->d_name);
		free(listing.files[i]);
	}
	free(listing.files);
}

/* Keeps the first descriptor, and closes any others. */
static void read_enclosure(const struct cmsghdr *header, int *fd, pid_t *sender)
{
	struct ucred credentials;
	int received;

	if (header->cmsg_type == SCM_CREDENTIALS) {
		memcpy(&credentials, CMSG_DATA(header), sizeof(credentials));
		*sender = credentials.pid;
	}
	for (size_t at = 0; header->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < header->cmsg_len;
	     at += sizeof(received)) {
		memcpy(&received, CMSG_DATA(header) + at, sizeof(received));
		if (*fd < 0)
			*fd = received;
		else
			close(received);
	}
}

static bool take_message(struct arrivals *arrivals)
{
	_Alignas(struct cmsghdr) char
		enclosures[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
	char name[CHANNEL_NAME_SIZE + 1] = "";
	struct msghdr message = {.msg_iov = &(struct iovec){name, CHANNEL_NAME_SIZE},
				 .msg_iovlen = 1,
				 .msg_control = enclosures,
				 .msg_controllen = sizeof(enclosures)};
	pid_t sender = 0;
	int fd = -1;

	if (recvmsg(arrivals->folder->socket, &message, MSG_CMSG_CLOEXEC) < 0)
		return false;
	for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
	     header = CMSG_NXTHDR(&message, header))
		read_enclosure(header, &fd, &sender);
	if (fd < 0 && message.msg_flags & MSG_CTRUNC) {
		arrivals->lost = EMFILE;
		return true;
	}
	/* Its image may have come to the folder just now. */
	if (starts_with(name, CHANNEL_RING))
		take_listed(arrivals, list(arrivals, names_image));
	offer(arrivals, name, fd, sender);
	return true;
}

void arrivals_take(struct arrivals *arrivals)
{
	struct listing rings;

	arrivals->postponed = 0;
	/* Listed first, so that their images are in what is looked at next. */
	rings = list(arrivals, names_ring);
	take_listed(arrivals, list(arrivals, names_image));
	for (int i = 0; i < MOST_MESSAGES && !arrivals->postponed && take_message(arrivals); i++)
		;
	take_listed(arrivals, rings);
}
