#include "cli/questions.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "cli/listeners.h"
#include "format/channel.h"

/* Further ones wait in the socket's backlog. */
#define MAX_ASKERS 256
/* Other processes may keep new frames coming. After this, an answer has addresses in it. */
#define LONGEST_NAMING (30 * SECOND)
#define LONGEST_SILENCE (60 * SECOND)

struct asker {
	int fd;
	enum {
		ASKING,
		WAITING,
		READING,
	} stage;
	uint64_t since_ns; /* In that stage, or since it last read. */
	struct question question;
	struct text answer;
	size_t sent;
};

struct questions {
	int socket;
	LIST(struct asker) askers;
};

struct questions *questions_create(const char *folder)
{
	struct questions *questions = memory_zeroed(1, sizeof(*questions));

	questions->socket = socket_listen_in(folder, CHANNEL_QUESTIONS);
	return questions;
}

/* These two return whether there is more to do with the asker. */
static bool hear(struct asker *asker, const struct timebase *timebase)
{
	ssize_t got = recv(asker->fd, &asker->question, sizeof(asker->question), 0);
	/* Only now is all that came before the question sure to be earlier. */
	uint64_t now_ns = timebase_now(timebase);

	if (got != sizeof(asker->question))
		return got < 0 && errno == EAGAIN && now_ns < asker->since_ns + LONGEST_SILENCE;
	asker->question.since[RANGE_MAX_NAME] = '\0';
	asker->stage = WAITING;
	asker->since_ns = now_ns;
	return true;
}

static bool send_on(struct asker *asker, uint64_t now_ns)
{
	ssize_t sent = send(asker->fd, asker->answer.bytes + asker->sent,
			    asker->answer.length - asker->sent, MSG_NOSIGNAL);

	if (sent < 0)
		return errno == EAGAIN && now_ns < asker->since_ns + LONGEST_SILENCE;
	asker->sent += sent;
	asker->since_ns = now_ns;
	return asker->sent < asker->answer.length;
}

static void dismiss(struct questions *questions, size_t index)
{
	close(questions->askers.items[index].fd);
	text_free(&questions->askers.items[index].answer);
	list_remove(&questions->askers, index);
}

bool questions_tend(struct questions *questions, const struct timebase *timebase)
{
	uint64_t now_ns = timebase_now(timebase);
	bool any_waits = false;

	for (int fd;
	     questions->askers.count < MAX_ASKERS && (fd = socket_accept(questions->socket)) >= 0;)
		*list_push(&questions->askers) = (struct asker){fd, ASKING, .since_ns = now_ns};
	for (size_t i = questions->askers.count; i--;) {
		struct asker *asker = &questions->askers.items[i];

		if (asker->stage != WAITING &&
		    !(asker->stage == ASKING ? hear(asker, timebase) : send_on(asker, now_ns)))
			dismiss(questions, i);
		else
			any_waits |= asker->stage == WAITING;
	}
	return any_waits;
}

static bool is_due(const struct asker *asker, const struct event *mark)
{
	return asker->stage == WAITING &&
	       mark->start_ns > asker->since_ns + (mark->record->result ? LONGEST_NAMING : 0);
}

bool questions_are_due(const struct questions *questions, const struct event *mark)
{
	for (size_t i = 0; i < questions->askers.count; i++)
		if (is_due(&questions->askers.items[i], mark))
			return true;
	return false;
}

void questions_answer(struct questions *questions, const struct event *mark,
		      const struct recording *recording, const struct check_options *options)
{
	for (size_t i = questions->askers.count; i--;) {
		struct asker *asker = &questions->askers.items[i];

		if (!is_due(asker, mark))
			continue;
		answer_question(&asker->answer, &asker->question, recording, options);
		asker->stage = READING;
		if (!send_on(asker, mark->start_ns))
			dismiss(questions, i);
	}
}

void questions_destroy(struct questions *questions)
{
	if (!questions)
		return;
	while (questions->askers.count)
		dismiss(questions, questions->askers.count - 1);
	if (questions->socket >= 0)
		close(questions->socket);
	free(questions->askers.items);
	free(questions);
}
