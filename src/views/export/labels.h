/* How the formats name what they have in common. */
#ifndef CULENS_VIEWS_EXPORT_LABELS_H
#define CULENS_VIEWS_EXPORT_LABELS_H

#include "views/export/exporter.h"

extern const struct gap_label {
	const char *name, *phrase;
} gap_labels[GAP_KINDS];

/* "kernel", "copy" or "memset" */
const char *label_of_work(enum work_kind kind);

/* A kernel's name, as the program has it; else "copy pinned to device" or "memset", in `room`. */
const char *label_of_operation(struct text *room, const struct operation *operation);

/* "GPU 0" or "host" */
void label_device(struct text *out, int device);

#endif
