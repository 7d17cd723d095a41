/* Replays recordings into an exporter, as they are read. */
#ifndef CULENS_VIEWS_EXPORT_FEED_H
#define CULENS_VIEWS_EXPORT_FEED_H

#include "format/reader.h"
#include "views/export/exporter.h"

struct feed;

/* Times are each recording's own, but for the origin, which is since 1970. */
struct feed_options {
	struct scope scope;
	uint64_t until_ns;
	int64_t origin_ns;
};

struct feed *feed_create(struct exporter *exporter, struct feed_options options);

/*
 * Fills in all but the recording's path. The caller frees its model and its list of problems, once
 * the exporter has finished. Returns whether GPU times are missing from it.
 */
bool feed_recording(struct feed *feed, struct reader *reader, struct recording *recording);

/* After the last recording. Notes are left out unless `all` is set. */
void feed_findings(struct feed *feed, const struct verdicts *verdicts, bool all);
void feed_destroy(struct feed *feed);

#endif
