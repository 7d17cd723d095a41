/* capture-broken: the call that invalidated a stream capture. */
#include "base/escape.h"
#include "base/globs.h"
#include "checks/captures.h"
#include "model/path.h"

#define ANY "*\0"
#define ANYWHERE UINT8_MAX
#define ALLOCATIONS "*Alloc*\0*Malloc*\0*Free*\0*HostRegister*\0*HostUnregister\0*Array*\0"
#define WAITS "*Synchronize*\0*Query*\0"
#define DEVICE_WAITS "cuCtxSynchronize*\0cudaDeviceSynchronize\0"

#define THREAD_LOCAL                                                                               \
	"if that thread's work is no part of the graph, capture in thread-local mode: "            \
	"cudaStreamCaptureModeThreadLocal"
#define THREAD_LOCAL_IN_PYTHON                                                                     \
	"if that thread's work is no part of the graph, as with a DataLoader's pinning, capture "  \
	"in thread-local mode: in PyTorch, capture_error_mode=\"thread_local\""
#define WAIT_LATER "wait, and read results, after the graph has been launched"
#define WAIT_LATER_IN_PYTHON                                                                       \
	"keep .item(), .cpu(), printing and branching on a tensor out of the capture, and read "   \
	"results after the replay"

/* The first row that matches. */
static const struct cause {
	const char *results, *calls;
	uint8_t intrusions;
	const char *reason, *advice, *advice_in_python;
} causes[] = {
	{ANY, ANY, INTRUSION_NO_CAPTURE, "the legacy default stream cannot be captured",
	 "create a stream, and capture that", NULL},
	{"*_INVALIDATED\0*Invalidated\0", ANY, ANYWHERE, "no call that was recorded explains that",
	 "link the runtime as a shared library (nvcc --cudart=shared), to see the calls that it "
	 "refuses itself",
	 "`culens trace` shows what every thread did since the capture began"},
	{"*_UNJOINED\0*Unjoined\0", ANY, ANYWHERE, "a stream that was forked was never joined",
	 "record an event after that stream's last work, and have the capturing stream wait for it "
	 "before the end",
	 "call torch.cuda.current_stream().wait_stream(side), or its like, before the capture ends"},
	{"*_WRONG_THREAD\0*WrongThread\0", ANY, ANYWHERE,
	 "only the thread that began it may end it",
	 "end it on that thread, or begin it with cudaStreamCaptureModeRelaxed", NULL},
	{"*_UNMATCHED\0*Unmatched\0", ANY, ANYWHERE, "only the stream that began it may end it",
	 "have the first stream wait for this one, and end the capture there", NULL},
	{"*_MERGE\0*Merge\0", ANY, ANYWHERE, "the event belongs to another capture",
	 "capture both streams as one: begin on the first, and fork the second with an event",
	 NULL},
	{"*_ISOLATION\0*Isolation\0", ANY, ANYWHERE,
	 "the event was recorded outside the capture, so the graph cannot depend on it",
	 "wait for the event before the capture begins, or pass cudaEventWaitExternal",
	 "wait for the event or the stream before the capture begins"},
	{"*_IMPLICIT\0*Implicit\0", ANY, INTRUSION_INSIDE,
	 "the legacy default stream cannot join a capture",
	 "fork the work to a stream of your own, or wait after the graph has been launched", NULL},
	{"*_IMPLICIT\0*Implicit\0", ANY, ANYWHERE,
	 "it uses the legacy default stream, which waits for every blocking stream, and one of "
	 "those is being captured",
	 "if it belongs in the graph, give it the capturing stream, by the Async form of a copy; "
	 "if not, create the captured streams with cudaStreamNonBlocking",
	 NULL},
	{"*_CAPTURED_EVENT\0*CapturedEvent\0", ANY, ANYWHERE,
	 "the event was recorded in the capture, where nothing runs, so it cannot be waited for "
	 "or queried",
	 "record the event on the stream after the graph's launch, and use it then", NULL},
	{ANY, DEVICE_WAITS, INTRUSION_OTHER_THREAD,
	 "it waits for the whole device, and a stream that is being captured runs nothing",
	 "have that thread wait for its own stream, and capture in thread-local mode", NULL},
	{ANY, DEVICE_WAITS, ANYWHERE,
	 "it waits for the whole device, and a stream that is being captured runs nothing",
	 WAIT_LATER, WAIT_LATER_IN_PYTHON},
	{ANY, WAITS, INTRUSION_INSIDE,
	 "a stream that is being captured runs nothing, so it cannot be waited for or queried",
	 WAIT_LATER, WAIT_LATER_IN_PYTHON},
	{ANY, ANY, INTRUSION_INSIDE, "that call cannot be captured", "move it out of the capture",
	 NULL},
	{ANY, ALLOCATIONS, INTRUSION_OTHER_THREAD,
	 "in global mode, no thread may allocate or free memory meanwhile", THREAD_LOCAL,
	 THREAD_LOCAL_IN_PYTHON},
	{ANY, WAITS, INTRUSION_OTHER_THREAD,
	 "in global mode, no thread may wait for the device or query it meanwhile", THREAD_LOCAL,
	 THREAD_LOCAL_IN_PYTHON},
	{ANY, ANY, INTRUSION_OTHER_THREAD, "in global mode, no thread may make that call meanwhile",
	 THREAD_LOCAL, THREAD_LOCAL_IN_PYTHON},
	{ANY, ALLOCATIONS, ANYWHERE,
	 "a capturing thread may not allocate or free memory, since the graph would not repeat that",
	 "allocate before the capture and free after it, or use cudaMallocAsync and cudaFreeAsync "
	 "on the capturing stream",
	 "allocate before the capture, and free after it; running the step once first may do"},
	{ANY, WAITS, ANYWHERE, "a capturing thread may not wait for the device or query it",
	 WAIT_LATER, WAIT_LATER_IN_PYTHON},
	{ANY, ANY, ANYWHERE, "a capturing thread may not make that call",
	 "move it out of the capture",
	 "move it out of the capture; if the garbage collector made it, collect before the capture"},
};

static const struct cause *cause_of(const struct incident *incident)
{
	const struct broken_capture *broken = incident->detail;
	const struct cause *cause = causes;

	while (!(cause->intrusions & broken->intrusion) ||
	       !globs_match(cause->results, incident->result) ||
	       !globs_match(cause->calls, incident->at.actor.call))
		cause++;
	return cause;
}

void capture_broken_check(const struct survey *survey, struct findings *findings)
{
	FOR_EACH_INCIDENT(incident, survey, INCIDENT_CAPTURE_BROKEN) {
		const struct broken_capture *broken = incident->detail;

		if (broken->withdrawn < incident->count)
			add_incident(findings, incident, RULE_CAPTURE_BROKEN, SEVERITY_ERROR,
				     &incident->at, cause_of(incident) - causes);
	}
}

static const char *verb_for(const struct incident *incident)
{
	if (globs_match("*_INVALIDATED\0*Invalidated\0", incident->result))
		return " came after something had invalidated";
	return strstr(incident->at.actor.call, "EndCapture") ? " could not end" : " invalidated";
}

static void describe_intrusion(struct text *out, const struct incident *incident)
{
	const struct broken_capture *broken = incident->detail;

	escape_string(out, incident->at.actor.call);
	if (incident->surfaced_in) {
		text_add(out, " in ");
		escape_string(out, incident->surfaced_in);
	}
	describe_line(out, &incident->at);
	if (broken->intrusion == INTRUSION_NO_CAPTURE) {
		text_add(out, " could not begin a stream capture");
		return;
	}
	if (incident->at.tid != broken->began.tid)
		text_add(out, ", on another thread,");
	text_add(out, verb_for(incident));
	describe_capture(out, &broken->began);
}

/* These are not traced, so their calls to the driver are nested in none. */
static bool is_by_library(const struct incident *incident)
{
	static const char *const untraced[] = {"/libcufft", "/libcurand", "/libcusolver",
					       "/libcusparse", "/libcutensor"};
	struct path path = {0};
	bool is = incident->nested;

	path_expand_stack(&path, incident->at.actor.stack);
	for (size_t i = 0; i < ARRAY_SIZE(untraced); i++)
		is |= path_passes_object(&path, path.lead, untraced[i]);
	path_free(&path);
	return is;
}

static void describe_advice(struct finding *finding, const struct cause *cause)
{
	const struct incident *incident = finding->incident;
	const struct broken_capture *broken = incident->detail;
	const struct stack *stack = broken->began.actor.stack;

	if (broken->intrusion == INTRUSION_SAME_THREAD && is_by_library(incident) &&
	    globs_match("*_UNSUPPORTED\0", incident->result))
		text_add(
			&finding->advice,
			"a library sets itself up on first use: create its handles and plans, and run the "
			"step once, before the capture");
	else if (stack && stack->has_python && cause->advice_in_python)
		text_add(&finding->advice, cause->advice_in_python);
	else
		text_add(&finding->advice, cause->advice);
}

void capture_broken_describe(struct finding *finding)
{
	static const char *const modes[] = {"global", "thread-local", "relaxed"};
	const struct incident *incident = finding->incident;
	const struct broken_capture *broken = incident->detail;
	const struct cause *cause = cause_of(incident);
	struct mention *mention;

	describe_intrusion(&finding->message, incident);
	text_format(&finding->message, ": %s", cause->reason);
	if (broken->unjoined.at.actor.call) {
		text_add(&finding->message, " after ");
		describe_submission(&finding->message, &broken->unjoined);
		mention_occasion(finding, "unjoined", "not joined after", &broken->unjoined.at);
	}
	describe_repeats(finding);
	describe_advice(finding, cause);
	if (broken->intrusion == INTRUSION_NO_CAPTURE)
		return;
	mention = mention_occasion(finding, "begin", "began at", &broken->began);
	text_format(&mention->detail, "thread %u was capturing in %s mode, and had captured ",
		    broken->began.tid, modes[LEAST(broken->mode, CAPTURE_RELAXED)]);
	text_count(&mention->detail, broken->jobs, "launch or copy", "launches or copies");
	if (incident->at.tid != broken->began.tid)
		text_format(&mention->detail, "; the call was on thread %u", incident->at.tid);
	finding_figure(finding, "captured", broken->jobs);
	if (broken->next_intrusion.actor.call)
		mention_occasion(finding, "next", "also refused at", &broken->next_intrusion);
}
