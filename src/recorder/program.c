#include "recorder/program.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "format/channel.h"
#include "recorder/preload.h"

#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"

void program_save_signals(struct inheritance *inheritance)
{
	sigset_t from_writes;

	sigemptyset(&from_writes);
	sigaddset(&from_writes, SIGXFSZ);
	sigaddset(&from_writes, SIGPIPE);
	sigprocmask(SIG_BLOCK, &from_writes, &inheritance->blocked);
	/* While SIGCHLD is ignored, no status can be collected. */
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->on_child);
}

/* A tool that the user has named keeps the ranges; another culens does not. */
static void offer_agent_to_nvtx(const char *agent)
{
	const char *tool = getenv(NVTX_VARIABLE);

	if (!tool || !*tool || strstr(tool, AGENT_PREFIX))
		setenv(NVTX_VARIABLE, agent, 1);
}

static _Noreturn void become(const struct program *program, const char *agent, const char *folder,
			     const struct inheritance *inheritance, int socket)
{
	char go;

	if (read(socket, &go, 1) != 1)
		_exit(125);
	preload_add(agent, folder);
	if (program->traces_nvtx)
		offer_agent_to_nvtx(agent);
	setenv(CHANNEL_VARIABLE, folder, 1);
	sigaction(SIGCHLD, &inheritance->on_child, NULL);
	sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
	execvp(program->command[0], program->command);
	_exit(write(socket, &errno, sizeof(errno)) < 0 ? 125 : 127);
}

int program_fork(struct program *program, const char *agent, const char *folder,
		 const struct inheritance *inheritance, struct error *err)
{
	int pair[2], error;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return error_set(err, errno, "cannot start '%s'", program->command[0]);
	program->pid = fork();
	error = errno;
	close(pair[program->pid == 0 ? 0 : 1]);
	if (program->pid == 0)
		become(program, agent, folder, inheritance, pair[1]);
	program->socket = pair[0];
	if (program->pid > 0)
		return 0;
	close(pair[0]);
	return error_set(err, error, "cannot start '%s'", program->command[0]);
}

int program_exec(struct program *program, struct error *err)
{
	int error = 0;

	send(program->socket, "", 1, MSG_NOSIGNAL);
	recv(program->socket, &error, sizeof(error), 0);
	close(program->socket);
	if (!error)
		return 0;
	waitpid(program->pid, NULL, 0);
	return error_set(err, error, "cannot run '%s'", program->command[0]);
}

void program_release_descriptors(void)
{
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	DIR *descriptors = opendir("/proc/self/fd");

	for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			close(fd);
	}
	if (descriptors)
		closedir(descriptors);
	if (null >= 0) {
		dup2(null, STDIN_FILENO);
		dup2(null, STDOUT_FILENO);
		close(null);
	}
}
