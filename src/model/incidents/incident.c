#include "model/incidents/incident.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "model/value.h"

struct incident *incidents_add(struct incidents *incidents, enum incident_kind kind,
			       const struct occasion *at, uint64_t cause)
{
	uint64_t site = hash_word(hash_word(kind, at->actor.stack ? at->actor.stack->shape : 0),
				  (uintptr_t)at->actor.call);
	struct incident *incident =
		map_get_or_add(&incidents->by_key, site + (at->ns < incidents->since_ns), cause,
			       sizeof(*incident));

	if (!incident->count++) {
		incident->kind = kind;
		incident->at = *at;
		*(incidents->last ? &incidents->last->next : &incidents->first) = incident;
		incidents->last = incident;
	}
	incident->latest_ns = MOST(incident->latest_ns, at->ns);
	incident->launches_before = incidents->launches;
	return incident;
}

void *incident_add_detail(struct incident *incident, size_t size, void (*release)(void *detail))
{
	incident->release_detail = release;
	return incident->detail = memory_zeroed(1, size);
}

const char *incidents_name_result(struct incidents *incidents, const struct api_tables *api,
				  const struct record *call)
{
	const struct api_library *library = &api->libraries[api->functions[call->function].library];
	const char *name =
		api_constant_name(api, &api->types[library->result_type], (uint32_t)call->result);
	const size_t size = sizeof("error -2147483648");
	char *number;

	if (name)
		return name;
	number = map_get_or_add(&incidents->unnamed_results, (uint32_t)call->result, 0, size);
	snprintf(number, size, "error %d", call->result);
	return number;
}

static void free_incident(void *context)
{
	struct incident *incident = context;

	if (incident->release_detail)
		incident->release_detail(incident->detail);
	free(incident->detail);
	text_free(&incident->log);
	free(incident);
}

void incidents_free(struct incidents *incidents)
{
	while (incidents->kernels.count)
		kernel_destroy(incidents->kernels.items[--incidents->kernels.count]);
	free(incidents->kernels.items);
	map_free(&incidents->by_key, free_incident);
	map_free(&incidents->unnamed_results, free);
}
