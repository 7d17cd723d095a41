#include "agent/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/un.h>

/* In the folder, a ring takes no more than this fraction of what is free. */
#define SHARE_OF_FREE_SPACE 32
/* The socket holds as few as ten files, and the recorder may be stopped. */
#define SEND_PATIENCE ((struct timeval){.tv_sec = 2})

static char folder[SHARED_FOLDER_SIZE];

/* At load, since the program may clear its environment; but a library's constructor may be first.
 */
__attribute__((constructor)) static void find_folder(void)
{
	const char *value = getenv(CHANNEL_VARIABLE);

	if (!folder[0] && value && strlen(value) < sizeof(folder))
		memcpy(folder, value, strlen(value) + 1);
}

bool shared_folder_is_set(void)
{
	if (!folder[0])
		find_folder();
	return folder[0];
}

char *shared_folder(void)
{
	return folder;
}

static void close_keeping_errno(int fd)
{
	int error = errno;

	if (fd >= 0)
		close(fd);
	errno = error;
}

/* Checked each time: once culens is gone, anyone can make a folder of that name. */
static int open_folder(void)
{
	int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || channel_is_private(fd))
		return fd;
	close(fd);
	errno = EPERM;
	return -1;
}

static void *map(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

void *shared_file_open(const char *name, size_t size)
{
	int parent = open_folder();
	int fd = parent < 0 ? -1 : openat(parent, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
	struct stat status;
	void *memory = NULL;

	if (fd >= 0 && !fstat(fd, &status)) {
		errno = EPROTO;
		memory = (size_t)status.st_size < size ? NULL : map(fd, size);
	}
	close_keeping_errno(fd);
	close_keeping_errno(parent);
	return memory;
}

static size_t size_of(const struct shared_file *file)
{
	return file->head_size + file->data_size;
}

static void shrink(struct shared_file *file, uint64_t room)
{
	while (file->data_size > file->least_data_size && size_of(file) > room)
		file->data_size /= 2;
}

static void *map_and_fill(int fd, const struct shared_file *file)
{
	void *memory;

	flock(fd, LOCK_EX | LOCK_NB);
	/* Touching a page that a full tmpfs cannot back would raise SIGBUS. */
	do
		errno = posix_fallocate(fd, 0, (off_t)size_of(file));
	while (errno == EINTR);
	memory = errno ? NULL : map(fd, size_of(file));
	if (memory)
		file->fill(memory, file);
	return memory;
}

static void *publish_in_folder(int parent, struct shared_file *file)
{
	char hidden[CHANNEL_NAME_SIZE + 1];
	struct statvfs disk;
	void *memory;
	int fd, error;

	if (!statvfs(folder, &disk) && disk.f_blocks)
		shrink(file, disk.f_bavail * disk.f_frsize / SHARE_OF_FREE_SPACE);
	snprintf(hidden, sizeof(hidden), ".%s", file->name);
	fd = openat(parent, hidden, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return NULL;
	/* Whatever the program's umask. */
	fchmod(fd, 0600);
	memory = map_and_fill(fd, file);
	close_keeping_errno(fd);
	if (memory && !renameat(parent, hidden, parent, file->name))
		return memory;
	error = errno;
	if (memory)
		munmap(memory, size_of(file));
	unlinkat(parent, hidden, 0);
	errno = error;
	return NULL;
}

static bool send_file(int parent, const char *name, int fd)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	_Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(fd))] = {0};
	struct msghdr message = {.msg_name = &address,
				 .msg_namelen = sizeof(address),
				 .msg_iov = &(struct iovec){(void *)name, strlen(name)},
				 .msg_iovlen = 1,
				 .msg_control = rights,
				 .msg_controllen = sizeof(rights)};
	struct cmsghdr *header = (struct cmsghdr *)rights;
	int out = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool is_sent;

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" CHANNEL_FILES,
		 parent);
	header->cmsg_len = CMSG_LEN(sizeof(fd));
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	is_sent =
		out >= 0 &&
		!setsockopt(out, SOL_SOCKET, SO_SNDTIMEO, &SEND_PATIENCE, sizeof(struct timeval)) &&
		sendmsg(out, &message, MSG_NOSIGNAL) >= 0;
	close_keeping_errno(out);
	return is_sent;
}

static void *publish_by_socket(int parent, struct shared_file *file)
{
	char path[CHANNEL_NAME_SIZE + 16];
	void *memory = NULL;
	int sent, own;

	snprintf(path, sizeof(path), "culens-%s", file->name);
	sent = memfd_create(path, MFD_CLOEXEC);
	if (sent < 0)
		return NULL;
	/* Opened anew, since a lock is shared by all copies of a descriptor. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", sent);
	own = open(path, O_RDWR | O_CLOEXEC);
	if (own >= 0)
		memory = map_and_fill(own, file);
	close_keeping_errno(own);
	if (memory && !send_file(parent, file->name, sent)) {
		munmap(memory, size_of(file));
		memory = NULL;
	}
	close_keeping_errno(sent);
	return memory;
}

void *shared_file_publish(struct shared_file *file, struct channel_control *control)
{
	void *(*ways[])(int, struct shared_file *) = {publish_in_folder, publish_by_socket};
	struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
	size_t first = file->tells_pid || !channel_is_roomy(folder);
	void *memory = NULL;
	int parent;

	/* Past this limit a file does not just fail to grow: the program gets SIGXFSZ. */
	getrlimit(RLIMIT_FSIZE, &limit);
	shrink(file, limit.rlim_cur);
	errno = EFBIG;
	parent = size_of(file) > limit.rlim_cur ? -1 : open_folder();
	for (size_t i = 0; parent >= 0 && !memory && i < ARRAY_SIZE(ways); i++)
		memory = ways[(first + i) % ARRAY_SIZE(ways)](parent, file);
	close_keeping_errno(parent);
	if (memory) {
		atomic_fetch_add(&control->announced, 1);
		channel_ring_doorbell(control);
	}
	return memory;
}
