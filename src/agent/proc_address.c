/*
 * One base name stands for several functions with different arguments, and wrapping one as
 * another corrupts the call. So the driver's own exports decide which it gave; the version and
 * flags decide only between aliases, or where the pointer is not an export.
 */
#include "agent/proc_address.h"

#include <dlfcn.h>

#include "agent/image.h"
#include "agent/objects.h"
#include "agent/stubs.h"
#include "base/prefix.h"

#define PER_THREAD_DEFAULT_STREAM 2

struct request {
	const char *base_name;
	uint32_t version;
	bool per_thread;
	void *given;
	const struct object *definer; /* NULL where exports are not to be consulted. */
};

/* Higher is likelier; 0 where the request cannot have meant it. */
static uint64_t fit(const struct api_function *function, const struct request *request)
{
	bool per_thread = function->flags & API_PER_THREAD;
	/* With the flag, callers pass the version of the plain function as well as its own. */
	bool old_enough = function->since <= request->version;

	if (request->definer &&
	    object_symbol(request->definer, api_text(&api_builtin, function->name)) !=
		    request->given)
		return 0;
	if (per_thread ? !request->per_thread : !old_enough)
		return request->definer ? 1 : 0;
	return (per_thread ? 1ULL << 33 : 0) |
	       (old_enough ? 1ULL << 32 | function->since : UINT32_MAX - function->since);
}

static int best_fit(const struct request *request)
{
	uint64_t best = 0;
	int found = -1;

	for (uint32_t row = function_lower_bound(request->base_name); row < API_FUNCTION_COUNT;
	     row++) {
		const struct api_function *function = &api_builtin.functions[row];
		uint64_t score;

		if (!starts_with(api_text(&api_builtin, function->name), request->base_name))
			break;
		if (strcmp(api_text(&api_builtin, function->base_name), request->base_name) != 0)
			continue;
		score = fit(function, request);
		if (score > best) {
			best = score;
			found = (int)row;
		}
	}
	return found;
}

void proc_address_wrap(const char *base_name, void **pointer, int version, uint64_t flags)
{
	struct request request = {base_name, version, flags & PER_THREAD_DEFAULT_STREAM, NULL,
				  NULL};
	const char *name = base_name;
	struct object definer;
	Dl_info info;
	int row = -1;

	if (!base_name || !pointer || !*pointer || is_stub(*pointer))
		return;
	request.given = *pointer;
	if (object_at(*pointer, &definer)) {
		request.definer = &definer;
		row = best_fit(&request);
		request.definer = NULL;
	}
	if (row < 0 && dladdr(*pointer, &info) && info.dli_saddr == *pointer && info.dli_sname &&
	    starts_with(info.dli_sname, base_name)) {
		name = info.dli_sname;
		row = function_find(name);
	} else if (row < 0) {
		row = best_fit(&request);
		/* A later version may have brought a function that the tables do not know. */
		if (row >= 0 &&
		    request.version >
			    api_builtin.libraries[api_builtin.functions[row].library].version)
			row = -1;
	}
	if (row >= 0)
		*pointer = binding_stub_for(row, *pointer);
	else
		image_note(NOTE_NOT_TRACED, name);
}
