/*
 * Those in the traced program who want to hear of failures: clients of a socket in the private
 * folder. Each gets whole lines. One that shuts down its own side is sent what had happened until
 * then, and is closed; so is, at once, one that falls far behind.
 */
#ifndef CULENS_CLI_LISTENERS_H
#define CULENS_CLI_LISTENERS_H

#include <stdbool.h>

#include "base/text.h"

struct listener {
	int fd;
	struct text unsent;
	bool is_leaving, is_lost;
};

struct listeners {
	int socket; /* Or -1. */
	LIST(struct listener) list;
	uint32_t joined; /* Ever. */
};

/* A socket that does not block, or -1. */
int socket_listen_in(const char *folder, const char *name);

/* The next client, which does not block; or -1 if there is none, or it was another user's. */
int socket_accept(int socket);

/* If it cannot, the program finds no socket. */
void listeners_open(struct listeners *listeners, const char *folder);
void listeners_accept(struct listeners *listeners);
void listeners_send(struct listeners *listeners, const struct text *line);

/* `settled`: all that happened before the last such call has been sent. */
void listeners_tend(struct listeners *listeners, bool settled);
void listeners_close(struct listeners *listeners);

#endif
