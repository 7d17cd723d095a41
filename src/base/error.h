#ifndef CULENS_BASE_ERROR_H
#define CULENS_BASE_ERROR_H

#include "base/macros.h"

struct error {
	char message[1024];
};

/* Both return -code. The first appends ": " and strerror(code); the second says it all itself. */
int error_set(struct error *err, int code, const char *pattern, ...) PRINTF_LIKE(3);
int error_explain(struct error *err, int code, const char *pattern, ...) PRINTF_LIKE(3);

#endif
