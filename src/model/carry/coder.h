/*
 * Writes the fields of a CARRIED record, or reads them. One function lists a subject's fields for
 * both, so the two cannot disagree. docs/recording-format.md has each subject.
 */
#ifndef CULENS_MODEL_CARRY_CODER_H
#define CULENS_MODEL_CARRY_CODER_H

#include "model/estate.h"
#include "model/model.h"

/* On disk. A subject may gain fields at its end, unless it is rows. */
enum subject {
	SUBJECT_TOTALS = 0,
	SUBJECT_TALLIES = 1,
	SUBJECT_FAILURE = 2,
	SUBJECT_LOG_LINE = 3,
	SUBJECT_PROCESS = 4,
	SUBJECT_VERBOSE_LOG = 5,
	SUBJECT_REFUSAL = 6,
	SUBJECT_LAST_CALL = 7,
	SUBJECT_WAITING = 8,
	SUBJECT_PROGRESS = 9,
	SUBJECT_BEATS = 10,
	SUBJECT_ACCOUNT = 11,
	SUBJECT_SITE = 12,
	SUBJECT_CHARGE = 13,
	SUBJECT_BLOCKS = 14,
	SUBJECT_MAPPINGS = 15,
	SUBJECT_OFFERS = 16,
	SUBJECT_CONTEXT = 17,
	SUBJECT_CURRENT = 18,
	SUBJECT_CAPTURE = 19,
	SUBJECT_GRAPH_DEED = 20,
	SUBJECT_SETTLED = 21,
	SUBJECT_VERDICTS = 22,
	SUBJECT_BAD_FREE = 23,
	SUBJECT_CLOBBER = 24,
	SUBJECT_FINDING = 25,
	SUBJECT_MENTION = 26,
	SUBJECT_COMMUNICATOR = 27,
	SUBJECT_WAITING_EXCHANGE = 28,
	SUBJECT_MARKS = 29,
	SUBJECTS,
};

struct coder {
	struct model *model;
	uint32_t image;
	struct process *process; /* Both NULL for image 0. */
	struct estate *estate;
	bool is_reading;

	const uint8_t *at, *end;
	bool has_failed; /* What was read makes no sense, and must not be used. */

	struct text record;
	struct event_sink sink;
};

/* Takes the rest of a record of its subject. */
typedef void subject_reader(struct coder *coder);

/* What is coded between these two is one record. */
void coder_begin(struct coder *coder, enum subject subject);
void coder_end(struct coder *coder);

/* Before a row: goes on in another record if this one is full. Returns whether it is the first. */
bool coder_next_row(struct coder *coder);

static inline bool coder_has_more(const struct coder *coder)
{
	return coder->at < coder->end && !coder->has_failed;
}

static inline bool coder_require(struct coder *coder, bool condition)
{
	coder->has_failed |= !condition;
	return !coder->has_failed;
}

/* Writing, returns its argument. Reading, a field that the record lacks is 0 or NULL. */
uint64_t code_number(struct coder *coder, uint64_t value);

#define CODE(coder, field) ((field) = (__typeof__(field))code_number(coder, (uint64_t)(field)))

/* As its difference from *previous, which it becomes. */
void code_step(struct coder *coder, uint64_t *value, uint64_t *previous);

/* What these two read is borrowed from the record, and has no alignment. */
void code_bytes(struct coder *coder, const void **bytes, size_t *size);
void code_string(struct coder *coder, const char **string);

/* A few plain words, or NULL. They last as long as the model, and equal ones are one pointer. */
void code_name(struct coder *coder, const char **name);

/* Lines for a terminal. Reading adds to the text. */
void code_prose(struct coder *coder, struct text *text);

void code_stack(struct coder *coder, const struct stack **stack);
void code_actor(struct coder *coder, struct actor *actor);
void code_kind(struct coder *coder, enum kind *kind);
void code_amount(struct coder *coder, struct amount *amount);
void code_moment(struct coder *coder, struct moment *moment);
void code_beat(struct coder *coder, struct beat *beat);

/* `limit` is as for history_add. Reading fills a zeroed one, which has to be freed in any case. */
void code_history(struct coder *coder, struct history *history, uint32_t limit);

/* One that is there already, or NULL. */
void code_site(struct coder *coder, struct site **site);

#endif
