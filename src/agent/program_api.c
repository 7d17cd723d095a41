#include "agent/program_api.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent/python.h"
#include "agent/shared_file.h"
#include "agent/thread.h"
#include "format/question.h"

/* Its payload is a word of 0 and two strings. */
static void publish(enum record_kind kind, int function, const char *first, const char *second)
{
	struct {
		uint64_t zero;
		char first[PYTHON_MAX_TEXT];
	} head = {0, ""};
	size_t length = strnlen(first, sizeof(head.first) - 1);
	bool attached = thread_enter();

	memcpy(head.first, first, length);
	if (!thread_can_record() ||
	    !thread_publish_text(&(struct record){.kind = kind, .function = function},
				 image_now(true), &head, sizeof(head.zero) + length + 1, second,
				 strnlen(second, RANGE_MAX_NAME)))
		thread_count_drop();
	thread_leave(attached);
}

void culens_agent_mark(const char *name)
{
	publish(RECORD_RANGE, RANGE_MARK, RANGE_OWN_DOMAIN, name ? name : "");
}

/* A forked child inherits its parent's exit handlers, and this is no reason to record it. */
void culens_agent_farewell(void)
{
	if (image.epoch)
		publish(RECORD_RANGE, RANGE_FAREWELL, RANGE_OWN_DOMAIN, "");
}

void culens_agent_name_file(const char *file, const char *label)
{
	if (file && label && *label)
		publish(RECORD_LABEL, 0, file, label);
}

const char *culens_agent_folder(void)
{
	return image_attach() && !image_control->closed ? shared_folder() : NULL;
}

static int connect_in(int fd, const char *folder)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int parent = -1, error;

	if (snprintf(address.sun_path, sizeof(address.sun_path), "%s/" CHANNEL_QUESTIONS, folder) >=
	    (int)sizeof(address.sun_path)) {
		parent = open(folder, O_PATH | O_CLOEXEC);
		snprintf(address.sun_path, sizeof(address.sun_path),
			 "/proc/self/fd/%d/" CHANNEL_QUESTIONS, parent);
	}
	do
		error = connect(fd, (struct sockaddr *)&address, sizeof(address)) ? errno : 0;
	while (error == EINTR);
	if (parent >= 0)
		close(parent);
	/* A recorder that was killed has not closed the channel. */
	return error == ENOENT || error == ECONNREFUSED ? -ENOTCONN : -error;
}

static int send_question(const char *folder, const struct question *question)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int rc = fd < 0 ? -errno : connect_in(fd, folder);

	if (rc == 0 && send(fd, question, sizeof(*question), MSG_NOSIGNAL) < 0)
		rc = -errno;
	if (rc < 0 && fd >= 0)
		close(fd);
	if (rc < 0)
		return rc;
	atomic_fetch_add(&image_control->asked, 1);
	channel_ring_doorbell(image_control);
	return fd;
}

int culens_agent_ask(unsigned flags, const char *since)
{
	const char *folder = culens_agent_folder();
	struct question question = {flags, image.epoch, since != NULL, ""};
	int error = errno, rc;

	if (!folder)
		return -ENOTCONN;
	if (since)
		memcpy(question.since, since, strnlen(since, RANGE_MAX_NAME));
	rc = send_question(folder, &question);
	errno = error;
	return rc;
}
