/*
 * Records, as they lie in a ring and in a recording: a header, then 8-byte words of payload.
 * docs/recording-format.md describes them. Numbers and layouts here never change; a reader skips
 * kinds, flags and trailing payload that it does not know.
 */
#ifndef CULENS_FORMAT_RECORD_H
#define CULENS_FORMAT_RECORD_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api/tables.h"
#include "base/macros.h"

#define RECORD_MAX_SIZE (60 * KIB)

enum record_kind {
	RECORD_WRAP = 0,   /* In a ring only: the next record is at its start. */
	RECORD_SOURCE = 1, /* In a file only: result is the image of the records that follow. */
	RECORD_MARK = 2,   /* No later record is ordered before this time. */
	RECORD_CALL = 3,   /* Argument words, then captures. */
	RECORD_OPEN = 4,   /* A call that has not returned yet: argument words. */
	RECORD_CLOSED = 5, /* The open call of this thread and depth returned, and has no record. */
	RECORD_KERNEL = 6, /* struct record_kernel */
	RECORD_LOG = 7,	   /* A string that library `function` logged; result is its log_level. */
	RECORD_COUNTS = 8, /* struct record_count, repeated: calls that were only counted. */
	RECORD_DROPS = 9,  /* One word: calls that are neither recorded nor counted. */
	RECORD_COMMAND = 10, /* Strings: the host, then the words. tid: see recorder.guest. */
	RECORD_PROCESS = 11, /* tid is the pid, result its parent. Strings: its command's words. */
	RECORD_NOTE = 12,    /* A string. result is an enum note_kind. */
	RECORD_PROCESS_END = 13, /* function is an enum ending, result the status or signal. */
	RECORD_STOPPED = 14,	 /* One word: calls not written. Then a string: why. */
	RECORD_FINISH = 15,	 /* The last record: how the command ended, as in PROCESS_END. */
	RECORD_OBJECT = 16,	 /* struct record_object; function is the size of its build id. */
	RECORD_FRAME = 17,	 /* struct record_frame */
	RECORD_PLACE = 18,	 /* struct record_place; function is its index, result its line. */
	RECORD_STACK = 19,	 /* struct record_stack; function is how many frames it shares. */
	RECORD_ACQUIRE = 20,	 /* struct record_block; function is an enum block_source. */
	RECORD_RELEASE = 21,	 /* Likewise. For a tensor, result is the device in both. */
	RECORD_SAMPLE = 22,	 /* struct record_sample; result is the device, or SAMPLE_HOST. */
	RECORD_THREAD_END = 23,
	RECORD_LOG_SWITCH = 24, /* struct record_switch, of library `function`; result: 1 is on. */
	RECORD_LOGGED = 25,	/* struct record_logged, of library `function`; result messages. */
	RECORD_CODE = 26, /* In a ring only: struct record_piece; function is an enum code_kind. */
	RECORD_REFUSAL = 27, /* struct record_refusal, with the function and result of its call. */
	RECORD_LAYOUT = 28,  /* struct record_piece, of JSON; function is an enum layout_purpose. */
	RECORD_LOADED = 29,  /* struct record_loaded */
	RECORD_FORK = 30,    /* struct record_fork; function is an enum fork_event. */
	RECORD_LINK = 31,    /* CUPTI's id, in result, for the open call of this depth and start. */
	RECORD_WORK = 32,   /* struct record_work; function is an enum work_kind, result that id. */
	RECORD_NAME = 33,   /* struct record_name */
	RECORD_TIMING = 34, /* Two words; function is an enum timing_event. */
	RECORD_RANGE = 35,  /* struct record_range; function is an enum range_event. */
	RECORD_LABEL = 36,  /* A word of 0. Strings: a source file, and what to call it. */
	RECORD_TITLE = 37,  /* Strings: what a process now calls itself. */
	RECORD_LAUNCH = 38, /* Strings: see launch.h. Those of image 0 are the recorder's. */
	RECORD_HORIZON = 39, /* One word: the time up to which calls were let go. Comes first. */
	RECORD_CARRIED = 40, /* `result` bytes; function is an enum subject. See model/carry. */
};

/* As a mark's result: what is yet to come for the frames, and the code, that came before it. */
enum mark_flag {
	MARK_PLACES_PENDING = 1 << 0,
	MARK_LAYOUTS_PENDING = 1 << 1,
};

enum code_kind {
	CODE_TO_COMPILE = 0, /* PTX, or a fatbin that may have some. */
	CODE_LOG = 1,	     /* Of a compiler that failed. */
	CODE_WITH_TYPES = 2, /* A cubin that was loaded. */
	CODE_KINDS,
};

#define CODE_MAX_SIZE (64 * MIB)

enum layout_purpose {
	LAYOUT_OF_REFUSED =
		0, /* The kernels that are over their limit, in the code with that key. */
	LAYOUT_OF_LAUNCHED =
		1, /* A kernel of the code with that key that was launched, with its types. */
};

#define LAYOUT_MAX_TEXT (4 * MIB)

enum record_flag {
	RECORD_OWN = 1 << 0,	  /* Made by the agent, not by the program. */
	RECORD_UNTIMED = 1 << 1,  /* Its start is approximate, and its duration unknown. */
	RECORD_RESUMED = 1 << 2,  /* An OPEN record of this call came before. */
	RECORD_STACKED = 1 << 3,  /* The last word of this CALL or OPEN is the key of its stack. */
	RECORD_GUARDED = 1 << 4,  /* A search that left its output as it found it. */
	RECORD_IN_LOG = 1 << 5,	  /* Acquired in the program's callback for a library's log. */
	RECORD_INJECTED = 1 << 6, /* --inject gave this result, and the call was not made. */
	RECORD_AWAITED = 1 << 7,  /* --sync waited for this launch, and its result is the wait's. */
	RECORD_ABRUPT = 1 << 8,	  /* This PROCESS_END is by _exit, with no handler run. */
};

enum block_source {
	BLOCK_TENSOR = 0,
	BLOCK_HEAP = 1,
	BLOCK_REALLOC = 2, /* The heap too. It takes the place of the block just released. */
	BLOCK_MMAP = 3,
	BLOCK_MREMAP = 4, /* Likewise for a mapping, which may be of a file. */
	BLOCK_SOURCES,
};

/* Of a process that has initialised CUDA, and of those that descend from it without an exec. */
enum fork_event {
	FORK_MADE = 0,	    /* It is about to fork. */
	FORK_INHERITED = 1, /* The first record of each thread of a descendant. */
	FORK_REFUSED = 2,   /* PyTorch is about to refuse a descendant the use of CUDA. */
};

enum work_kind {
	WORK_KERNEL = 0,
	WORK_COPY = 1,
	WORK_MEMSET = 2,
	WORK_KINDS,
};

/* As CUPTI numbers them. */
enum memory_kind {
	MEMORY_UNSAID = 0,
	MEMORY_PAGEABLE = 1,
	MEMORY_PINNED = 2,
	MEMORY_DEVICE = 3,
	MEMORY_ARRAY = 4,
	MEMORY_MANAGED = 5,
	MEMORY_DEVICE_STATIC = 6,
	MEMORY_MANAGED_STATIC = 7,
	MEMORY_KINDS,
};

enum timing_event {
	TIMING_WANTED = 0, /* Of the run: from the first word's time until the second's. Result 1:
			      no tensors. */
	TIMING_ON = 1,	   /* The first word is the nanoseconds that starting took. */
	TIMING_ASIDE = 2,  /* CUPTI is another profiler's from now on. */
	TIMING_LOST = 3,   /* Operations that were dropped; and that had no sound times. */
	TIMING_OFF = 4,	   /* All that was timed has been told. */
};

enum range_event {
	RANGE_PUSH = 0,
	RANGE_POP = 1,
	RANGE_START = 2,
	RANGE_END = 3,
	RANGE_MARK = 4,
	RANGE_NAME_THREAD = 5, /* The id is that thread's. */
	RANGE_FAREWELL = 6,    /* Python or Julia is about to tear its objects down. */
};

/* That of the program's own marks, which need no NVTX. */
#define RANGE_OWN_DOMAIN "culens"

enum log_level {
	LOG_ERROR = 0,
	LOG_WARNING = 1,
};

enum note_kind {
	NOTE_LIBRARY = 0,    /* The path of a library whose functions are traced. */
	NOTE_STAND_IN = 1,   /* Likewise, but it is the stand-in driver. */
	NOTE_NOT_TRACED = 2, /* A function that was looked up, and that the tables lack. */
	NOTE_BLIND_SPOT = 3, /* A sentence about something else that could not be traced. */
	NOTE_LIMIT = 4,	     /* A sentence about a detail that is lacking, though no call is. */
	NOTE_CHANGE = 5,     /* An option that changed what the program did. */
	NOTE_INJECTION = 6,  /* A sentence about what one --inject came to. */
};

enum ending {
	ENDING_RUNNING = 0, /* When the recording ended. */
	ENDING_EXITED = 1,
	ENDING_KILLED = 2,
	ENDING_EXEC = 3,
	ENDING_UNKNOWN = 4, /* Gone without exit(), and the kernel did not tell us how. */
};

struct record {
	uint8_t kind;
	uint8_t depth; /* Calls that were open on this thread when this one began. */
	uint16_t flags;
	uint16_t function;
	uint16_t words;
	int32_t result;
	uint32_t tid;
	uint64_t payload[];
};

/* What a pointer led to. `size` bytes follow, padded to a word. */
struct capture {
	uint32_t member; /* The pointer's row in the tables. */
	uint16_t size;
	uint8_t element; /* Where the pointer is a field in an array of structs. */
	uint8_t flags;
	uint8_t bytes[];
};

/* What a failed call has in the place of a pointer's row. */
#define CAPTURE_LOG UINT32_MAX	       /* Strings: the lines that were logged during it. */
#define CAPTURE_FACTS (UINT32_MAX - 1) /* struct fact, repeated. */

/* What the agent asked the driver once a call had failed. */
enum fact_key {
	FACT_DEVICE = 0, /* That of the thread's context, which the others are about. */
	FACT_USED = 1,	 /* These three are bytes, as in a sample. */
	FACT_AVAILABLE = 2,
	FACT_POOL = 3,
	FACT_RESIDENT_BLOCKS = 4, /* Of such a launch, on each multiprocessor. */
	FACT_MOST_CLUSTER = 5,	  /* Blocks, in such a launch. */
	FACT_TARGET = 6,	  /* One for each that refused code was built for: see below. */

	FACT_OF_DEVICE = 0x1000, /* Plus a CUdevice_attribute. */
	FACT_MOST_THREADS,
	FACT_MOST_BLOCK_X,
	FACT_MOST_BLOCK_Y,
	FACT_MOST_BLOCK_Z,
	FACT_MOST_GRID_X,
	FACT_MOST_GRID_Y,
	FACT_MOST_GRID_Z,
	FACT_MOST_REGISTERS = FACT_OF_DEVICE + 12,
	FACT_PROCESSORS = FACT_OF_DEVICE + 16,
	FACT_MAJOR = FACT_OF_DEVICE + 75,
	FACT_MINOR,
	FACT_MOST_OPTED_IN = FACT_OF_DEVICE + 97,

	FACT_OF_KERNEL = 0x2000, /* Plus a CUfunction_attribute. */
	FACT_KERNEL_THREADS = FACT_OF_KERNEL,
	FACT_STATIC_SHARED,
	FACT_REGISTERS = FACT_OF_KERNEL + 4,
	FACT_DYNAMIC_SHARED = FACT_OF_KERNEL + 8,
	FACT_CLUSTER_X = FACT_OF_KERNEL + 11,
	FACT_CLUSTER_Y,
	FACT_CLUSTER_Z,
	FACT_LARGE_CLUSTERS,
};

/* A target is its number, as 90 for sm_90a, with these. */
#define TARGET_LETTER_SHIFT 16
#define TARGET_IS_PTX (1 << 24)

struct fact {
	uint64_t key, value;
};

#define CAPTURE_CUT 1 /* There was more. */
#define CAPTURE_MAX_ELEMENTS 64
#define CAPTURE_MAX_STRING (16 * KIB)

struct kernel_param {
	uint16_t offset, size;
};

#define KERNEL_MAX_PARAMS 8192
#define KERNEL_MAX_NAME (24 * KIB)
#define KERNEL_NO_LAYOUT UINT32_MAX

/* What a handle means from now on. The kernel's symbol follows the parameters, as a string. */
struct record_kernel {
	uint64_t handle;
	uint32_t param_count; /* Or KERNEL_NO_LAYOUT. */
	struct kernel_param params[];
};

struct record_count {
	uint64_t function;
	uint64_t count;
};

/*
 * Objects, frames and stacks are known by keys, which are hashes of what they hold and never 0.
 * So a key means the same in every thread and process, and may be defined again.
 */
struct record_object {
	uint64_t key;
	uint8_t build_id[32];
	char path[];
};

struct record_frame {
	uint64_t key, object; /* The object is 0 for code that no file holds. */
	uint64_t offset;      /* The return address, as the file has it. */
};

/* A native frame has one for each inlined function. A Python frame has one, and no FRAME. */
struct record_place {
	uint64_t frame;
	char function_and_file[];
};

#define STACK_MAX_FRAMES 512

/* Its own frames, innermost first; then the outermost of an earlier stack's. */
struct record_stack {
	uint64_t key, base;
	uint64_t frames[];
};

/* Memory that no driver call tells of. */
struct record_block {
	uint64_t address, size, stack;
};

#define SAMPLE_HOST (-1)

/* Of a device as a whole; or of the process's resident memory, and what the host has left. */
struct record_sample {
	uint64_t used, available;
	uint64_t part; /* Of `used`: the driver's pool; or on the host, anonymous memory. */
	union {
		uint64_t part_peak; /* Of the driver's pool. */
		uint64_t
			cgroup_limit; /* On the host, if `available` is what that leaves; else 0. */
	};
};

/* A verbose log went on or off. */
struct record_switch {
	uint64_t stack; /* 0 where the environment did it. */
	char how[];	/* The function, or the variables with their values. */
};

/*
 * What a verbose log wrote. Unless the record is untimed, it starts where the library began to
 * compose that.
 */
struct record_logged {
	uint64_t bytes;
	uint64_t consumer_ns; /* In the program's callback, or in writing it out. */
};

#define PIECE_SIZE (32 * KIB)

/* Pieces come in order. Each but the last has PIECE_SIZE bytes. */
struct record_piece {
	uint64_t key;
	uint32_t size, offset; /* Of the whole; and of this in it. */
	char bytes[];
};

/* A module or a library. */
struct record_loaded {
	uint64_t handle;
	uint64_t code; /* The key of its cubin or its binary, which may get LAYOUTs; or 0. */
};

/* Comes just before the CALL of a load, a link or a compilation that failed. */
struct record_refusal {
	uint64_t code; /* A key, which may get a LAYOUT; or 0. */
	uint64_t stack;
};

/* The record's result is the pid that initialised CUDA. A stack that is not known is 0. */
struct record_fork {
	uint64_t init_stack, fork_stack;
	uint64_t refused_stack;
};

/*
 * What the device did, and when. It comes once the device is done, so marks say nothing of it.
 * Only a kernel's has the launch's dimensions.
 */
struct record_work {
	uint64_t subject;	/* The key of a kernel's NAME; else bytes. */
	uint32_t stream, graph; /* As CUPTI numbers them. Graph 0 is none. */
	uint16_t device;
	uint8_t from, to; /* enum memory_kind */
	uint32_t shared;
	uint32_t grid[3];
	uint16_t block[3], registers;
	uint32_t unused;
};

static inline size_t record_work_size(enum work_kind kind)
{
	return kind == WORK_KERNEL ? sizeof(struct record_work)
				   : offsetof(struct record_work, grid);
}

struct record_name {
	uint64_t key;
	char symbol[];
};

#define RANGE_MAX_NAME 512

struct record_range {
	uint64_t id; /* Pairs a START with its END. */
	char domain_and_name[];
};

static_assert(sizeof(struct record_work) == 48 && offsetof(struct record_work, grid) == 24, "");
static_assert(sizeof(struct record) == 16 && offsetof(struct record, result) == 8, "on disk");
static_assert(sizeof(struct capture) == 8, "on disk");
static_assert(offsetof(struct record_kernel, params) == 12, "on disk");

/* A record with its place. Times are nanoseconds since the recording began. */
struct event {
	const struct record *record;
	uint64_t start_ns;
	uint64_t duration_ns;
	uint32_t image; /* One program in one process, from 1; 0 is the recording as a whole. */
};

/* Events are borrowed for the length of the call. A mark comes by itself. */
struct event_sink {
	void (*take)(void *context, const struct event *events, size_t count);
	void *context;
};

static inline void event_send(struct event_sink sink, const struct event *event)
{
	sink.take(sink.context, event, 1);
}

static inline size_t record_size(const struct record *record)
{
	return sizeof(*record) + (size_t)record->words * 8;
}

static inline const char *record_end(const struct record *record)
{
	return (const char *)record + record_size(record);
}

static inline bool record_is_definition(const struct record *record)
{
	return (record->kind >= RECORD_OBJECT && record->kind <= RECORD_STACK) ||
	       record->kind == RECORD_LAYOUT || record->kind == RECORD_NAME ||
	       record->kind == RECORD_LABEL;
}

/* Of a CALL, an OPEN or a LINK; 0 if it has none. */
static inline uint64_t record_stack(const struct record *call)
{
	return call->flags & RECORD_STACKED && call->words ? call->payload[call->words - 1] : 0;
}

static inline size_t capture_span(size_t size)
{
	return sizeof(struct capture) + ROUND_UP(size, 8);
}

static inline size_t piece_length(const struct record_piece *piece)
{
	return LEAST(piece->size - piece->offset, PIECE_SIZE);
}

static inline uint32_t record_kernel_params(const struct record_kernel *kernel)
{
	return kernel->param_count == KERNEL_NO_LAYOUT ? 0 : kernel->param_count;
}

/* Where the symbol of a kernel with that many parameters starts. */
static inline size_t record_kernel_head(uint32_t param_count)
{
	return offsetof(struct record_kernel, params) + param_count * sizeof(struct kernel_param);
}

static inline const char *record_kernel_symbol(const struct record_kernel *kernel)
{
	return (const char *)kernel + record_kernel_head(record_kernel_params(kernel));
}

bool record_other_is_valid(const struct api_tables *api, const struct record *record);

/* Whether a record's payload is what its kind needs. Whatever is past a reader has passed this. */
static inline bool record_is_valid(const struct api_tables *api, const struct record *record)
{
	if (record->kind != RECORD_CALL && record->kind != RECORD_OPEN)
		return record_other_is_valid(api, record);
	return record->function < api->function_count &&
	       record->words >= api_function_words(&api->functions[record->function]);
}

/* NULL where the pointer was not followed. */
const struct capture *record_capture(const struct api_tables *api, const struct record *call,
				     uint32_t member, uint32_t element);

/* The line after `previous`, or with NULL the first, of those logged in a failed call; or NULL. */
const char *record_log_line(const struct api_tables *api, const struct record *call,
			    const char *previous);

/* Returns false, and leaves *value alone, where a failed call has no such fact. */
bool record_fact(const struct api_tables *api, const struct record *call, enum fact_key key,
		 uint64_t *value);

/* Of a PLACE, a RANGE or a LABEL: "" if it has only one. */
const char *record_second_string(const struct record *record);

/* Of the string in a LOG or NOTE record, without any newlines at its end. */
size_t record_line_length(const struct record *record);

/* The number of the program's calls that a record stands for. */
uint64_t record_call_count(const struct record *record);

/* Room for any record. */
union record_buffer {
	struct record record;
	uint64_t words[RECORD_MAX_SIZE / 8];
};

/* Sets a payload of `size` bytes, cut to fit, and ends it with at least one zero byte. */
void record_set_text(union record_buffer *buffer, const void *bytes, size_t size);

#endif
