#include "model/recording.h"

struct model *recording_begin(struct recording *recording, const struct reader *reader,
			      struct scope scope)
{
	struct model *model = model_create(reader_tables(reader), (struct observer){0});

	model_keep_holdings(model, scope);
	*recording =
		(struct recording){recording->path, model, .started_ns = reader_started_ns(reader)};
	return model;
}

void recording_end(struct recording *recording, const struct reader *reader)
{
	recording->has_holes = reader_skipped_any(reader);
	recording->is_growing = reader_is_growing(reader);
	for (size_t i = 0; reader_problem(reader, i); i++)
		*list_push(&recording->problems) = reader_problem(reader, i);
	if (recording->model->carried.moved_since)
		*list_push(&recording->problems) =
			"--since is among the calls that --max-size let go; leave it out to see the whole run";
}
