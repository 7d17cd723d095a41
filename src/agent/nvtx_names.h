/* NVTX's strings, and the handles that stand for some of them. */
#ifndef CULENS_AGENT_NVTX_NAMES_H
#define CULENS_AGENT_NVTX_NAMES_H

#include <wchar.h>

#include "format/record.h"

/* As UTF-8, and cut to fit. Returns `out`. */
const char *nvtx_narrow(char out[RANGE_MAX_NAME], const wchar_t *wide);

/* A handle for a domain or a registered string: the same for the same text, and never NULL. */
const void *nvtx_register(const char *text);

/* "" for anything but such a handle. */
const char *nvtx_registered(const void *handle);

#endif
