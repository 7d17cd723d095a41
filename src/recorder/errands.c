#include "recorder/errands.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"

#define PAUSE (200 * MICROSECOND)

struct waiting {
	struct waiting *next;
	errand *run;
	uint64_t question[];
};

struct errands {
	bool started;
	pthread_t thread;

	pthread_mutex_t lock; /* For all below. */
	pthread_cond_t asked;
	struct waiting *first, **end;
	size_t unanswered;
	struct text answers;
	bool closed;
};

struct errands *errands_create(void)
{
	struct errands *errands = memory_zeroed(1, sizeof(*errands));

	pthread_mutex_init(&errands->lock, NULL);
	pthread_cond_init(&errands->asked, NULL);
	errands->end = &errands->first;
	return errands;
}

size_t answer_begin(struct text *answers, const struct record *header)
{
	text_append(answers, header, sizeof(*header));
	return answers->length;
}

void answer_end(struct text *answers, size_t start)
{
	while (answers->length % 8)
		text_char(answers, '\0');
	((struct record *)(answers->bytes + start))[-1].words = (answers->length - start) / 8;
}

/* Called with the lock, which it lets go of while it works. */
static void run_first(struct errands *errands)
{
	struct waiting *waiting = errands->first;
	struct text answers = {0};

	errands->first = waiting->next;
	if (!errands->first)
		errands->end = &errands->first;
	pthread_mutex_unlock(&errands->lock);
	waiting->run(waiting->question, &answers);
	free(waiting);
	pthread_mutex_lock(&errands->lock);
	text_append(&errands->answers, answers.bytes, answers.length);
	text_free(&answers);
	errands->unanswered--;
}

static void *work(void *context)
{
	struct errands *errands = context;

	pthread_mutex_lock(&errands->lock);
	while (errands->first || !errands->closed) {
		if (errands->first)
			run_first(errands);
		else
			pthread_cond_wait(&errands->asked, &errands->lock);
	}
	pthread_mutex_unlock(&errands->lock);
	return NULL;
}

void errands_add(struct errands *errands, errand *run, const void *question, size_t size)
{
	struct waiting *waiting = memory_zeroed(1, sizeof(*waiting) + size);

	waiting->run = run;
	memcpy(waiting->question, question, size);
	if (!errands->started)
		errands->started = !pthread_create(&errands->thread, NULL, work, errands);
	pthread_mutex_lock(&errands->lock);
	*errands->end = waiting;
	errands->end = &waiting->next;
	errands->unanswered++;
	if (!errands->started)
		run_first(errands);
	pthread_cond_signal(&errands->asked);
	pthread_mutex_unlock(&errands->lock);
}

bool errands_send(struct errands *errands, struct event_sink sink, uint64_t now_ns,
		  int64_t patience_ns)
{
	struct text answers;
	bool pending;

	pthread_mutex_lock(&errands->lock);
	for (int64_t waited = 0; errands->unanswered && waited < patience_ns; waited += PAUSE) {
		pthread_mutex_unlock(&errands->lock);
		clock_sleep(PAUSE);
		pthread_mutex_lock(&errands->lock);
	}
	pending = errands->unanswered;
	answers = errands->answers;
	errands->answers = (struct text){0};
	pthread_mutex_unlock(&errands->lock);
	for (size_t at = 0; at < answers.length;) {
		const struct record *record = (const void *)(answers.bytes + at);

		event_send(sink, &(struct event){record, now_ns, 0, 0});
		at += record_size(record);
	}
	text_free(&answers);
	return pending;
}

void errands_destroy(struct errands *errands)
{
	pthread_mutex_lock(&errands->lock);
	errands->closed = true;
	pthread_cond_signal(&errands->asked);
	pthread_mutex_unlock(&errands->lock);
	if (errands->started)
		pthread_join(errands->thread, NULL);
	text_free(&errands->answers);
	free(errands);
}
