#include "recorder/relay.h"

#include <sys/wait.h>

#include "recorder/mapping.h"

/* For the handler of SIGBUS. */
static const struct relay *running;

void relay_raise(int signal)
{
	sigset_t set, old;

	sigemptyset(&set);
	sigaddset(&set, signal);
	sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	/* In this order, a stop signal that is already pending cannot make it two stops. */
	raise(signal);
	pthread_sigmask(SIG_UNBLOCK, &set, &old);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static bool is_job_stop(int signal)
{
	return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static void forward(struct relay *relay, const siginfo_t *info)
{
	bool to_group = witness_also_got(&relay->witness, info->si_signo);
	bool from_process = info->si_code <= 0;

	if (is_job_stop(info->si_signo) || info->si_signo == SIGCONT)
		relay->stop_request = info->si_signo == SIGCONT ? 0 : info->si_signo;
	if (from_process && (info->si_pid == relay->program ||
			     (info->si_pid && info->si_pid == relay->witness.pid)))
		return;
	if (to_group && getpgid(relay->program) == getpgrp())
		return;
	if (info->si_code == SI_QUEUE)
		sigqueue(relay->program, info->si_signo, info->si_value);
	else
		kill(relay->program, info->si_signo);
}

/* The program stays a zombie until relay_finish, so that its pid cannot come to mean another. */
static bool has_ended(struct relay *relay)
{
	siginfo_t info = {0};

	if (!waitid(P_PID, relay->program, &info, WSTOPPED | WCONTINUED | WNOHANG) && info.si_pid)
		relay->stopped_by = info.si_code == CLD_STOPPED ? info.si_status : 0;
	info.si_pid = 0;
	if (waitid(P_PID, relay->program, &info, WEXITED | WNOHANG | WNOWAIT) || !info.si_pid)
		return false;
	relay->outcome = (struct outcome){
		info.si_code == CLD_EXITED ? ENDING_EXITED : ENDING_KILLED, info.si_status};
	return true;
}

/* SIGSTOP to the program alone is no job control: its children may run on, and need a recorder. */
static void mirror_stop(struct relay *relay)
{
	int signal = is_job_stop(relay->stopped_by) ? relay->stopped_by : relay->stop_request;

	if (!relay->stopped_by || !signal)
		return;
	witness_keep_vigil(&relay->witness);
	relay_raise(signal);
	witness_also_got(&relay->witness, 0);
	relay->stopped_by = relay->stop_request = 0;
}

static void *run(void *context)
{
	struct relay *relay = context;
	siginfo_t info;

	while (!has_ended(relay)) {
		mirror_stop(relay);
		if (sigwaitinfo(&relay->signals, &info) > 0 && info.si_signo != SIGCHLD)
			forward(relay, &info);
	}
	relay->ended = true;
	channel_ring_doorbell(relay->folder->control);
	return NULL;
}

/* The recorder's thread cannot block this one, so it may get it in the relay's place. */
static void pass_on_bus_error(int sender)
{
	if (sender != running->program && !running->ended)
		pthread_kill(running->thread, SIGBUS);
}

int relay_start(struct relay *relay, struct error *err)
{
	int error = pthread_create(&relay->thread, NULL, run, relay);

	if (error)
		return error_set(err, error, "cannot start a thread");
	running = relay;
	mappings_guard(pass_on_bus_error);
	return 0;
}

void relay_finish(struct relay *relay)
{
	mappings_guard(NULL);
	pthread_join(relay->thread, NULL);
	witness_dismiss(&relay->witness);
	waitpid(relay->program, NULL, 0);
}
