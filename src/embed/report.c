#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "embed/agent.h"
#include "embed/json.h"
#include "embed/options.h"
#include "format/question.h"
#include "include/culens.h"

#define GRANTED "ok\n"
#define REFUSED "error\n"
#define HOW_TO_START                                                                               \
	"culens does not trace this process, and cannot attach to one that started without it. "   \
	"Start it with `culens run -- PROGRAM`, or after `eval \"$(culens env -o DIR)\"`.\n"

/* On success the caller owns *out, which ends with a NUL. */
static int read_all(int fd, char **out)
{
	size_t used = 0, size = 0;
	char *text = NULL;
	ssize_t got;

	do {
		if (used + 1 >= size) {
			char *larger = realloc(text, size = size ? 2 * size : 1 << 16);

			if (!larger) {
				free(text);
				return -ENOMEM;
			}
			text = larger;
		}
		got = read(fd, text + used, size - used - 1);
		used += got > 0 ? got : 0;
	} while (got > 0 || (got < 0 && errno == EINTR));
	/* An answer that an error has cut short shows as one that does not end. */
	text[used] = '\0';
	*out = text;
	return 0;
}

/* An answer's strings lie behind it, in the same block. */
static int explain(int error, const char *why, struct culens_answer **out)
{
	size_t size = strlen(why) + 1;
	struct culens_answer *answer = calloc(1, sizeof(*answer) + size);

	if (!answer)
		return -ENOMEM;
	answer->text = memcpy(answer + 1, why, size);
	*out = answer;
	return error;
}

static int unpack(const char *json, struct culens_answer **out)
{
	const char *findings = scan_member(json, "findings"), *text = scan_member(json, "text");
	size_t size = strlen(json) + 1;
	struct culens_answer *answer;
	char *strings;

	if (!findings || !text)
		return -ECONNRESET;
	answer = calloc(1, sizeof(*answer) + size + strlen(text) + 1);
	if (!answer)
		return -ENOMEM;
	strings = (char *)(answer + 1);
	scan_string(text, strings + size);
	answer->json = memcpy(strings, json, size);
	answer->text = strings + size;
	answer->findings = scan_length(findings);
	answer->held = scan_length(scan_member(json, "held"));
	*out = answer;
	return 0;
}

static int ask(const struct culens_report_options *options, struct culens_answer **answer)
{
	unsigned flags = QUESTION_JSON | (options->flags & CULENS_REPORT_ALL ? QUESTION_NOTES : 0);
	int fd = culens_agent_ask ? culens_agent_ask(flags, options->since) : -ENOTCONN, rc;
	char *reply;

	if (fd < 0)
		return fd == -ENOTCONN ? explain(fd, HOW_TO_START, answer) : fd;
	rc = read_all(fd, &reply);
	close(fd);
	if (rc < 0)
		return rc;
	if (!strncmp(reply, GRANTED, strlen(GRANTED)))
		rc = unpack(reply + strlen(GRANTED), answer);
	else if (!strncmp(reply, REFUSED, strlen(REFUSED)))
		rc = explain(-ENOMSG, reply + strlen(REFUSED), answer);
	else
		rc = -ECONNRESET;
	free(reply);
	return rc;
}

int culens_report(const struct culens_report_options *options, struct culens_answer **answer)
{
	struct culens_report_options ours;
	int rc;

	if (!answer)
		return -EINVAL;
	*answer = NULL;
	rc = options_copy(&ours, sizeof(ours), SIZE_THROUGH(struct culens_report_options, flags),
			  options);
	if (rc < 0)
		return rc;
	return ours.flags & ~(uint64_t)CULENS_REPORT_ALL ? -E2BIG : ask(&ours, answer);
}

void culens_answer_destroy(struct culens_answer *answer)
{
	free(answer);
}
