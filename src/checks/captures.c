#include "checks/captures.h"

#include "base/escape.h"

void describe_capture(struct text *out, const struct occasion *began)
{
	struct text line = {0};

	describe_line(&line, began);
	text_format(out, " the stream capture%s%s", line.length ? " that began" : "",
		    text_string(&line));
	text_free(&line);
}

void describe_submission(struct text *out, const struct submission *job)
{
	if (job->launched)
		describe_kernel(out, job->kernel);
	else
		escape_string(out, job->at.actor.call);
	describe_line(out, &job->at);
}
