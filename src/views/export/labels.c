#include "views/export/labels.h"

const struct gap_label gap_labels[GAP_KINDS] = {
	[GAP_OTHER_PROFILER] = {"other_profiler", "no GPU times: another profiler had CUPTI"},
	[GAP_DROPPED_CALLS] = {"dropped_calls", "calls were dropped"},
	[GAP_DROPPED_OPERATIONS] = {"dropped_operations", "GPU times were dropped"},
	[GAP_UNTIMED_OPERATIONS] = {"untimed_operations", "operations had no sound times"},
	[GAP_NO_LAST_FLUSH] = {"no_last_flush", "the last GPU times may be missing"},
	[GAP_TRIMMED] = {"trimmed", "--max-size let these calls go"},
};

const char *label_of_work(enum work_kind kind)
{
	static const char *const names[WORK_KINDS] = {"kernel", "copy", "memset"};

	return names[kind];
}

const char *label_of_operation(struct text *room, const struct operation *operation)
{
	if (operation->kind == WORK_KERNEL)
		return operation->kernel->name;
	room->length = 0;
	text_add(room, label_of_work(operation->kind));
	if (operation->kind == WORK_COPY)
		text_format(room, " %s to %s", memory_kind_name(operation->work->from),
			    memory_kind_name(operation->work->to));
	return text_string(room);
}

void label_device(struct text *out, int device)
{
	text_add(out, device == DEVICE_HOST ? "host" : "GPU ");
	if (device != DEVICE_HOST)
		text_signed(out, device);
}
