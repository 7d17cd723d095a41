/* failed-call: a failure that no other rule explains. */
#include "base/globs.h"
#include "base/hash.h"
#include "checks/incidents.h"
#include "model/path.h"

#define ANY "*\0"

/* The first row that matches. */
static const struct {
	const char *results, *advice, *calls;
} remedies[] = {
	{"*_INVALID_HANDLE\0*InvalidResourceHandle\0",
	 "both events must have been recorded, and created without cudaEventDisableTiming; in "
	 "PyTorch, with enable_timing=True",
	 "*EventElapsedTime*\0"},
	{"*_INVALID_VALUE\0*InvalidValue\0",
	 "the value may be over the device's limit for that attribute", "*SetAttribute\0"},
	{"*_ALREADY_REGISTERED\0*AlreadyRegistered\0",
	 "unregister it first; ranges may not overlap", ANY},
	{"*_NO_DEVICE\0*NoDevice\0",
	 "check nvidia-smi and CUDA_VISIBLE_DEVICES, and that a container was given the GPU", ANY},
	{"*InsufficientDriver\0*_DRIVER_MISMATCH\0*DriverMismatch\0*_STUB_LIBRARY\0*StubLibrary\0"
	 "*UNSUPPORTED_PTX_VERSION\0*UnsupportedPtxVersion\0",
	 "install a driver that is as new as the CUDA which the program was built with", ANY},
	{"*_INVALID_DEVICE\0*InvalidDevice\0",
	 "devices count from 0 among those in CUDA_VISIBLE_DEVICES; ask how many there are first",
	 ANY},
	{"CUDA_ERROR_NOT_INITIALIZED\0", "call cuInit before any other function of the driver",
	 ANY},
	{"*_INVALID_CONTEXT\0*DeviceUninitialized\0",
	 "make a context current on this thread first, as cudaSetDevice does", ANY},
	{"*_CONTEXT_IS_DESTROYED\0*ContextIsDestroyed\0",
	 "release everything before the context is destroyed or the device is reset", ANY},
	{"*_INVALID_HANDLE\0*InvalidResourceHandle\0",
	 "the handle may be destroyed, never created, or of another device", ANY},
	{"*_FILE_NOT_FOUND\0*FileNotFound\0", "check the path, and the working folder", ANY},
	{"*_NOT_FOUND\0*SymbolNotFound\0",
	 "check the name; that of a C++ kernel is mangled unless it is extern \"C\"", ANY},
	{"*_INVALID_PTX\0*InvalidPtx\0*_COMPILATION\0",
	 "the compiler's log has the reason: `culens trace --level=warning` shows it", ANY},
	{"*\0", "check the call's arguments: `culens trace --failed-only` shows them", ANY},
};

/* Only a callback has the driver further out than the code that made the call. */
static bool is_in_callback(const struct incident *incident)
{
	struct path path = {0};
	bool is = false;

	path_expand_stack(&path, incident->at.actor.stack);
	for (size_t i = path.lead + 1; i < path.steps.count; i++)
		is |= path.steps.items[i].place.origin == ORIGIN_DRIVER;
	path_free(&path);
	return is && globs_match("*_NOT_PERMITTED\0*NotPermitted\0", incident->result);
}

static bool is_overflow(const struct findings *findings, const struct incident *incident)
{
	for (size_t i = 0; i < findings->list.count; i++) {
		const struct finding *finding = findings->list.items[i];

		if (finding->rule == RULE_PARAM_OVERFLOW &&
		    strstr(incident->at.actor.call, finding->actor.call) &&
		    finding->actor.stack == incident->at.actor.stack)
			return true;
	}
	return false;
}

/* As when PyTorch tries whether it may have memory with a fabric handle. */
static bool is_probe(const struct incident *incident)
{
	return incident->was_retried && !incident->injected &&
	       stack_is_frameworks(incident->at.actor.stack);
}

static bool is_ignored_injection(const struct incident *incident)
{
	return incident->followers && !stack_is_frameworks(incident->at.actor.stack);
}

/* A framework looks at every result, so if its program went on, it had expected that one. */
static enum severity severity_of(const struct survey *survey, const struct incident *incident)
{
	if (incident->injected)
		return is_ignored_injection(incident) ? SEVERITY_WARNING : SEVERITY_NOTE;
	if ((incident_was_fatal(survey, incident) && !incident->was_retried) ||
	    is_in_callback(incident))
		return SEVERITY_ERROR;
	return stack_is_frameworks(incident->at.actor.stack) ? SEVERITY_NOTE : SEVERITY_WARNING;
}

void failed_call_check(const struct survey *survey, struct findings *findings)
{
	FOR_EACH_INCIDENT(incident, survey, INCIDENT_FAILED_CALL)
		if (!is_overflow(findings, incident) && !is_probe(incident))
			add_incident(findings, incident, RULE_FAILED_CALL,
				     severity_of(survey, incident), &incident->at,
				     hash_string(0, incident->result));
}

void failed_call_describe(struct finding *finding)
{
	const struct incident *incident = finding->incident;
	size_t row = 0;

	describe_failure(&finding->message, incident);
	if (is_in_callback(incident)) {
		text_add(&finding->message,
			 ", since it was made in a host callback, which may not call CUDA");
		text_add(&finding->advice,
			 "have the callback hand the work to a thread of the program's own");
	} else if (incident->injected) {
		text_add(&finding->advice,
			 is_ignored_injection(incident)
				 ? "check its result: the program went on as if it had succeeded"
				 : "none is needed: see how the program took it");
	} else {
		while (!globs_match(remedies[row].results, incident->result) ||
		       !globs_match(remedies[row].calls, incident->at.actor.call))
			row++;
		text_add(&finding->advice, remedies[row].advice);
	}
	describe_repeats(finding);
}
