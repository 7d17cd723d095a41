/*
 * Carries the calls that still matter: each thread's last, those that are open, and those that wait
 * for their turn in the ledger or among NCCL's. What has been counted goes inside a CARRIED record,
 * so that nothing counts it again.
 */
#include <stdlib.h>

#include "model/carry/subjects.h"
#include "model/exchanges.h"
#include "model/ledger.h"

static void write_inside(struct coder *coder, enum subject subject, const struct event *event)
{
	const void *bytes = event->record;
	size_t size = record_size(event->record);

	coder_begin(coder, subject);
	code_number(coder, event->start_ns);
	code_number(coder, event->duration_ns);
	code_bytes(coder, &bytes, &size);
	coder_end(coder);
}

/* The caller frees its record, which is NULL if it is no good. */
static struct event read_inside(struct coder *coder)
{
	struct event event = {.image = coder->image};
	const void *bytes = NULL;
	struct record *record;
	size_t size = 0;

	CODE(coder, event.start_ns);
	CODE(coder, event.duration_ns);
	code_bytes(coder, &bytes, &size);
	if (size < sizeof(*record))
		return event;
	record = memory_copy(bytes, size);
	if (record_size(record) == size && record_is_valid(coder->model->api, record))
		event.record = record;
	else
		free(record);
	return event;
}

void read_last_call(struct coder *coder)
{
	struct event call = read_inside(coder);

	if (call.record && call.record->kind == RECORD_CALL)
		last_calls_add(&coder->process->last_calls, &call);
	free((void *)call.record);
}

void read_waiting(struct coder *coder)
{
	struct event event = read_inside(coder);

	if (event.record)
		ledger_add(coder->model->ledger, &event);
	free((void *)event.record);
}

void read_waiting_exchange(struct coder *coder)
{
	struct event call = read_inside(coder);

	if (call.record && call.record->kind == RECORD_CALL)
		model_take_if_of_nccl(coder->model, &call);
	free((void *)call.record);
}

static void write_thread(struct coder *coder, const struct thread_calls *thread)
{
	for (uint64_t i = thread->count - LEAST(thread->count, LAST_CALLS); i < thread->count;
	     i++) {
		const struct kept_call *kept = &thread->ring[i % LAST_CALLS];

		write_inside(coder, SUBJECT_LAST_CALL,
			     &(struct event){kept->record, kept->start_ns, kept->duration_ns, 0});
	}
}

/* A nameless one first, where the handle once meant another kernel. */
static void write_kernel(struct coder *coder, const struct known_kernel *kernel)
{
	struct record_kernel nameless = {kernel->record->payload[0], KERNEL_NO_LAYOUT};
	union record_buffer buffer;

	buffer.record = (struct record){.kind = RECORD_KERNEL};
	record_set_text(&buffer, &nameless, record_kernel_head(0));
	if (kernel->since_ns)
		event_send(coder->sink, &(struct event){&buffer.record, 0, 0, coder->image});
	event_send(coder->sink, &(struct event){kernel->record, kernel->since_ns, 0, coder->image});
}

void calls_write_of_process(struct coder *coder)
{
	const struct last_calls *last = &coder->process->last_calls;

	MAP_FOR_EACH(entry, &last->kernels)
		write_kernel(coder, entry->value);
	MAP_FOR_EACH(entry, &last->threads)
		if (!((const struct thread_calls *)entry->value)->ended_ns)
			write_thread(coder, entry->value);
}

/* An open call, a kernel and a process's end come as themselves, and so reach the ledger. */
static void write_waiting(void *context, const struct event *event, size_t one)
{
	struct coder *coder = context;
	uint8_t kind = event->record->kind;

	(void)one;
	coder->image = event->image;
	if (kind != RECORD_OPEN && kind != RECORD_KERNEL && kind != RECORD_PROCESS_END)
		write_inside(coder, SUBJECT_WAITING, event);
}

static void write_waiting_exchange(void *context, const struct event *call, size_t one)
{
	struct coder *coder = context;

	(void)one;
	coder->image = call->image;
	if (call->record->kind == RECORD_CALL)
		write_inside(coder, SUBJECT_WAITING_EXCHANGE, call);
}

void calls_write_of_run(struct coder *coder)
{
	const struct model *model = coder->model;

	ledger_show_waiting(model->ledger, (struct event_sink){write_waiting, coder});
	if (model->exchanges)
		exchanges_show_waiting(model->exchanges,
				       (struct event_sink){write_waiting_exchange, coder});
	for (size_t i = 0; i < model->unfinished.count; i++)
		event_send(coder->sink, &model->unfinished.items[i].event);
	for (size_t i = 0; i < model->open.count; i++)
		event_send(coder->sink, &model->open.items[i].event);
}
