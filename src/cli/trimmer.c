#include "cli/trimmer.h"

#include <stdlib.h>

#include "base/hash.h"
#include "checks/earlier.h"
#include "model/carry/carry.h"
#include "model/estate.h"
#include "model/ledger.h"

/* The verdicts that a process last had. */
struct settled {
	uint64_t hash;
	bool is_for_good;
};

static void take(void *context, const struct event *events, size_t count)
{
	struct trimmer *trimmer = context;
	struct event_sink model = model_sink(trimmer->model);

	standing_take(&trimmer->standing, events, count);
	model.take(model.context, events, count);
}

struct event_sink trimmer_sink(struct trimmer *trimmer)
{
	return (struct event_sink){take, trimmer};
}

static void add_to_file(void *writer, const struct event *events, size_t count)
{
	writer_add(writer, events, count);
}

static void add_to_text(void *text, const struct event *event, size_t one)
{
	(void)one;
	text_append(text, event->record, record_size(event->record));
}

static void write_if_changed(struct trimmer *trimmer, struct process *process)
{
	uint32_t image = process->holdings->image;
	struct settled *settled = map_get_or_add(&trimmer->settled, image, 0, sizeof(*settled));
	struct text records = {0};
	uint64_t hash;

	if (settled->is_for_good)
		return;
	earlier_write(trimmer->model, process, (struct event_sink){add_to_text, &records});
	hash = hash_bytes(0, records.bytes, records.length);
	for (size_t at = 0; hash != settled->hash && at < records.length;) {
		const struct record *record = (const void *)(records.bytes + at);

		writer_add(trimmer->writer, &(struct event){record, 0, 0, image}, 1);
		at += record_size(record);
	}
	*settled = (struct settled){hash, ledger_estate(trimmer->model->ledger, image)->closed};
	text_free(&records);
}

static void settle(struct trimmer *trimmer, bool is_final)
{
	struct model *model = trimmer->model;

	carry_write_settled(model, is_final, (struct event_sink){add_to_file, trimmer->writer});
	for (size_t i = 0; i < model->processes.count; i++)
		write_if_changed(trimmer, model->processes.items[i]);
}

void trimmer_carry(struct trimmer *trimmer)
{
	struct event_sink to_file = {add_to_file, trimmer->writer};

	carry_write(trimmer->model, &trimmer->standing, to_file);
	map_free(&trimmer->settled, free);
	settle(trimmer, false);
	/* The file has not had these, as only its successor has. */
	map_free(&trimmer->settled, free);
	if (trimmer->ahead)
		merge_show(trimmer->ahead, to_file);
	trimmer->has_begun = true;
}

void trimmer_tend(struct trimmer *trimmer)
{
	if (!trimmer->has_begun || !pace_begin(&trimmer->pace))
		return;
	settle(trimmer, false);
	pace_end(&trimmer->pace);
}

void trimmer_finish(struct trimmer *trimmer)
{
	if (!trimmer->has_begun)
		return;
	map_free(&trimmer->settled, free);
	settle(trimmer, true);
	writer_flush(trimmer->writer);
}

void trimmer_free(struct trimmer *trimmer)
{
	standing_free(&trimmer->standing);
	map_free(&trimmer->settled, free);
}
