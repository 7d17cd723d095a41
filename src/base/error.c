#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int error_set(struct error *err, int code, const char *pattern, ...)
{
	va_list arguments;
	size_t used;

	va_start(arguments, pattern);
	vsnprintf(err->message, sizeof(err->message), pattern, arguments);
	va_end(arguments);
	used = strlen(err->message);
	snprintf(err->message + used, sizeof(err->message) - used, ": %s", strerror(code));
	return -code;
}

int error_explain(struct error *err, int code, const char *pattern, ...)
{
	va_list arguments;

	va_start(arguments, pattern);
	vsnprintf(err->message, sizeof(err->message), pattern, arguments);
	va_end(arguments);
	return -code;
}
