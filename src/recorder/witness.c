#include "recorder/witness.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define ANSWER_TIMEOUT_MS 500

/* It must not hold the user's stderr open; all else but the socket is close-on-exec by now. */
static pid_t spawn(const char *path, int socket)
{
	posix_spawn_file_actions_t actions;
	pid_t pid = 0;

	if (posix_spawn_file_actions_init(&actions))
		return 0;
	if (posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO) ||
	    posix_spawn_file_actions_addclose(&actions, STDERR_FILENO) ||
	    posix_spawn(&pid, path, &actions, NULL, (char *[]){"cl-witness", NULL},
			(char *[]){NULL}))
		pid = 0;
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

void witness_start(struct witness *witness, const char *path, const struct folder *folder,
		   pid_t program)
{
	struct witness_brief brief = {getpid(), program, ""};
	int pair[2];

	*witness = (struct witness){0, -1};
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return;
	memcpy(brief.folder, folder->path, sizeof(brief.folder));
	send(pair[0], &brief, sizeof(brief), MSG_NOSIGNAL);
	*witness = (struct witness){spawn(path, pair[1]), pair[0]};
	close(pair[1]);
	if (!witness->pid)
		close(pair[0]);
}

bool witness_also_got(struct witness *witness, int signal)
{
	bool got = false;

	if (!witness->pid)
		return false;
	/* An answer that came too late belongs to an earlier question. */
	while (recv(witness->socket, &got, sizeof(got), MSG_DONTWAIT) > 0)
		;
	return send(witness->socket, &signal, sizeof(signal), MSG_NOSIGNAL | MSG_DONTWAIT) > 0 &&
	       poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, ANSWER_TIMEOUT_MS) > 0 &&
	       recv(witness->socket, &got, sizeof(got), 0) > 0 && got;
}

void witness_keep_vigil(struct witness *witness)
{
	if (witness->pid)
		send(witness->socket, &(int){WITNESS_KEEP_VIGIL}, sizeof(int),
		     MSG_NOSIGNAL | MSG_DONTWAIT);
}

void witness_dismiss(struct witness *witness)
{
	if (!witness->pid)
		return;
	kill(witness->pid, SIGKILL);
	waitpid(witness->pid, NULL, 0);
	close(witness->socket);
	witness->pid = 0;
}
