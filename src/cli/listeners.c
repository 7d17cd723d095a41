#include "cli/listeners.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "recorder/folder.h"

#define SOCKET_NAME "failures"
#define MAX_LISTENERS 1024
#define MAX_UNSENT (8 * MIB)

int socket_listen_in(const char *folder, const char *name)
{
	int fd = folder_bind(folder, name, SOCK_STREAM);

	if (fd >= 0 && listen(fd, MAX_LISTENERS)) {
		close(fd);
		fd = -1;
	}
	return fd;
}

int socket_accept(int socket)
{
	int fd = accept4(socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct ucred peer;

	/* The modes keep others out already, but the program can change those. */
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) ||
	    peer.uid == geteuid() || !peer.uid)
		return fd;
	close(fd);
	return -1;
}

void listeners_open(struct listeners *listeners, const char *folder)
{
	listeners->socket = socket_listen_in(folder, SOCKET_NAME);
}

void listeners_accept(struct listeners *listeners)
{
	/* Not for ever, though the program may never stop connecting. */
	for (int fd, left = 2 * MAX_LISTENERS;
	     left-- && (fd = socket_accept(listeners->socket)) >= 0;) {
		listeners->joined++;
		if (listeners->list.count < MAX_LISTENERS)
			*list_push(&listeners->list) = (struct listener){.fd = fd};
		else
			close(fd);
	}
}

static void send_some(struct listener *listener)
{
	struct text *unsent = &listener->unsent;
	ssize_t sent;

	if (!unsent->length)
		return;
	sent = send(listener->fd, unsent->bytes, unsent->length, MSG_NOSIGNAL);
	if (sent > 0)
		memmove(unsent->bytes, unsent->bytes + sent, unsent->length -= sent);
	listener->is_lost |= (sent < 0 && errno != EAGAIN) || unsent->length > MAX_UNSENT;
}

void listeners_send(struct listeners *listeners, const struct text *line)
{
	for (size_t i = 0; i < listeners->list.count; i++) {
		struct listener *listener = &listeners->list.items[i];

		if (listener->is_lost)
			continue;
		text_append(&listener->unsent, line->bytes, line->length);
		send_some(listener);
	}
}

static void dismiss(struct listeners *listeners, size_t index)
{
	close(listeners->list.items[index].fd);
	text_free(&listeners->list.items[index].unsent);
	list_remove(&listeners->list, index);
}

void listeners_tend(struct listeners *listeners, bool settled)
{
	listeners_accept(listeners);
	for (size_t i = listeners->list.count; i--;) {
		struct listener *listener = &listeners->list.items[i];
		char ignored[256];
		ssize_t got;

		send_some(listener);
		if (listener->is_lost ||
		    (listener->is_leaving && settled && !listener->unsent.length)) {
			dismiss(listeners, i);
			continue;
		}
		got = recv(listener->fd, ignored, sizeof(ignored), 0);
		listener->is_leaving = !got || (got < 0 && errno != EAGAIN);
	}
}

void listeners_close(struct listeners *listeners)
{
	while (listeners->list.count)
		dismiss(listeners, listeners->list.count - 1);
	if (listeners->socket >= 0)
		close(listeners->socket);
	free(listeners->list.items);
	*listeners = (struct listeners){.socket = -1};
}
