/* What the doctor's checks have found, and how that is shown. */
#ifndef CULENS_CLI_DOCTOR_DIAGNOSIS_H
#define CULENS_CLI_DOCTOR_DIAGNOSIS_H

#include <stdbool.h>

#include "base/text.h"

enum health {
	HEALTH_OK,
	HEALTH_NOTE,
	HEALTH_WARNING, /* Something would not work. */
	HEALTH_ERROR,	/* Tracing would not. */
};

/* Any of the texts may be empty, and may hold any bytes. */
struct check {
	const char *name;
	enum health health;
	struct text found, effect, fix, path, version;
};

struct diagnosis {
	LIST(struct check *) checks;
};

/* Adds a check that is well so far. */
struct check *diagnosis_add(struct diagnosis *diagnosis, const char *name, const char *found, ...)
	PRINTF_LIKE(3);

/* `effect` says what would not work. */
void check_fault(struct check *check, enum health health, const char *effect, const char *fix);

bool diagnosis_can_trace(const struct diagnosis *diagnosis);
void diagnosis_text(struct text *out, const struct diagnosis *diagnosis, bool colour);
void diagnosis_json(struct text *out, const struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);

#endif
