#include "agent/code.h"

#include <errno.h>
#include <fcntl.h>

#include "agent/code_image.h"
#include "agent/compiler_log.h"
#include "agent/evidence.h"
#include "agent/open_call.h"
#include "agent/pages.h"
#include "agent/peek.h"
#include "agent/stacks.h"
#include "base/hash.h"
#include "base/prefix.h"

#define REMEMBERED 4096
#define MAX_TARGETS 24

#define NO_BINARY_FOR_GPU 209
#define INVALID_PTX 218
#define NOT_FOUND 500

/* The arguments that matter here, by their roles. */
struct code_arguments {
	const void *code;
	size_t size;
	const char *file;
	uint64_t owner;
	const uint64_t *made;
};

/*
 * The latest libraries, which fail only after their load. PTX may be gone by then, so it is sent
 * at once. A fatbin is large, nearly always stays, and nearly never fails, so it is only pointed
 * to.
 */
static struct library {
	_Atomic uint64_t handle, key;
	const void *_Atomic code;
} libraries[REMEMBERED];
static _Atomic uint32_t library_count;

static struct code_arguments find_arguments(const struct api_function *function,
					    const uint64_t *words)
{
	const struct api_member *param = &api_builtin.members[function->first_param];
	struct code_arguments found = {.size = SIZE_MAX};

	for (uint32_t left = function->param_count; left--; param++) {
		uint64_t word = words[param->offset / 8];

		if (param->role == API_ROLE_CODE)
			found.code = (const void *)word;
		else if (param->role == API_ROLE_CODE_SIZE)
			found.size = word;
		else if (param->role == API_ROLE_CODE_FILE)
			found.file = (const char *)word;
		else if (param->role == API_ROLE_CODE_OWNER)
			found.owner = word;
		else if (param->role == API_ROLE_ACQUIRES)
			found.made = (const uint64_t *)word;
	}
	return found;
}

/* Returns the key, or 0 if a piece was dropped. */
static uint64_t send(enum code_kind kind, const char *bytes, size_t size)
{
	struct record_piece piece = {.size = size};

	if (!size || !peek_is_readable(bytes, size))
		return 0;
	piece.key = hash_bytes(kind, bytes, size) | 1;
	for (; piece.offset < size; piece.offset += PIECE_SIZE)
		if (!thread_publish_text(&(struct record){.kind = RECORD_CODE, .function = kind},
					 image_now(false), &piece, sizeof(piece),
					 bytes + piece.offset, piece_length(&piece)))
			return 0;
	return piece.key;
}

static uint64_t send_if_it_needs_compiling(struct code_image code)
{
	return code.kind == IMAGE_PTX || code.kind == IMAGE_FATBIN
		       ? send(CODE_TO_COMPILE, code.bytes, code.size)
		       : 0;
}

/* Not open() and read(), which are cancellation points. Returns the size, or 0. */
static size_t read_file(const char *path, const void **out)
{
	struct stat status;
	long fd = peek_string_length(path, PATH_MAX) < PATH_MAX && !stat(path, &status) &&
				  S_ISREG(status.st_mode) && status.st_size <= CODE_MAX_SIZE
			  ? syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
			  : -1;
	char *bytes = fd < 0 ? NULL : pages_take(status.st_size);

	if (bytes)
		syscall(SYS_read, fd, bytes, status.st_size);
	if (fd >= 0)
		syscall(SYS_close, fd);
	*out = bytes;
	return bytes ? status.st_size : 0;
}

static void remember(uint64_t handle, uint64_t key, const void *code)
{
	struct library *library = &libraries[library_count++ % REMEMBERED];

	library->handle = 0;
	library->key = key;
	library->code = code;
	library->handle = handle;
}

static struct library *recall(uint64_t handle)
{
	uint32_t count = library_count;

	for (uint32_t age = 1; handle && age <= LEAST(count, REMEMBERED); age++)
		if (libraries[(count - age) % REMEMBERED].handle == handle)
			return &libraries[(count - age) % REMEMBERED];
	return NULL;
}

static uint64_t key_of_library(uint64_t handle)
{
	struct library *library = recall(handle);

	if (library && !library->key)
		library->key = send_if_it_needs_compiling(code_image_at(library->code, SIZE_MAX));
	return library ? library->key : 0;
}

static void tell_targets(struct code_image code)
{
	uint32_t targets[MAX_TARGETS];

	for (size_t i = 0, count = code_image_targets(&code, targets, MAX_TARGETS); i < count; i++)
		evidence_add_fact(FACT_TARGET, targets[i]);
}

void code_tell_targets(uint64_t library)
{
	const struct library *known = recall(library);

	if (known)
		tell_targets(code_image_at(known->code, SIZE_MAX));
}

static void tell_of_load(uint32_t function, const struct code_arguments *given)
{
	struct code_image code = code_image_at(given->code, given->size);
	struct record_loaded loaded = {.handle = *given->made};

	if (code.kind == IMAGE_CUBIN && cubin_has_debug_info(&code))
		loaded.code = send(CODE_WITH_TYPES, code.bytes, code.size);
	else
		loaded.code = stacks_define_object(given->code);
	thread_publish_text(&(struct record){.kind = RECORD_LOADED}, image_now(false), &loaded,
			    sizeof(loaded), NULL, 0);
	if (!starts_with(api_function_name(&api_builtin, function), "cuLibrary"))
		return;
	if ((code.kind == IMAGE_FATBIN || code.kind == IMAGE_CUBIN) && !given->file)
		remember(loaded.handle, 0, given->code);
	else
		remember(loaded.handle, send_if_it_needs_compiling(code), NULL);
}

static void tell_of_refusal(struct ring_call *call, const struct code_arguments *given,
			    struct compiler_log *log, int result)
{
	uint32_t function = relaxed_load(&call->function);
	uint32_t library = api_builtin.functions[function].library;
	const char *said = compiler_log_take(log);
	struct record_refusal refusal = {0};

	if (given->code && (library != LIBRARY_DRIVER || result == INVALID_PTX))
		refusal.code = send_if_it_needs_compiling(code_image_at(given->code, given->size));
	else if (library == LIBRARY_DRIVER && result == INVALID_PTX && given->owner)
		refusal.code = key_of_library(given->owner);
	if (library == LIBRARY_DRIVER && result == NO_BINARY_FOR_GPU && given->code)
		tell_targets(code_image_at(given->code, given->size));
	else if (library == LIBRARY_DRIVER && result == NO_BINARY_FOR_GPU)
		code_tell_targets(given->owner);
	if (!refusal.code)
		refusal.code = send(CODE_LOG, said, strlen(said));
	compiler_log_record(log);
	if (!(relaxed_load(&call->flags) & RECORD_STACKED))
		open_call_set_stack(call, stacks_take(CPU_LINK()));
	refusal.stack = relaxed_load(&call->stack);
	thread_publish_text(
		&(struct record){.kind = RECORD_REFUSAL, .function = function, .result = result},
		image_now(false), &refusal, sizeof(refusal), NULL, 0);
}

static void tell(struct ring_call *call, struct code_arguments *given, struct compiler_log *log,
		 int result)
{
	uint32_t function = relaxed_load(&call->function);
	bool of_driver = api_builtin.functions[function].library == LIBRARY_DRIVER;

	/* To look for a name that a library lacks is no failure of its code. */
	if (result ? of_driver && given->owner && result == NOT_FOUND : !given->made)
		return;
	if (given->file)
		given->size = read_file(given->file, &given->code);
	if (result)
		tell_of_refusal(call, given, log, result);
	else
		tell_of_load(function, given);
	if (given->file && given->code)
		pages_return((void *)given->code, given->size);
}

int code_call(uint32_t row, void *real, struct cpu_arguments *arguments)
{
	const struct api_function *function = &api_builtin.functions[row];
	struct ring_call *call = open_call_current();
	struct code_arguments given;
	struct compiler_log log;
	int result, error = errno;

	if (!call || relaxed_load(&call->function) != row)
		return cpu_call(real, arguments, function->stack_words);
	given = find_arguments(function, open_call_words(call));
	log = compiler_log_begin(function->library, real, given.owner);
	errno = error;
	result = cpu_call(real, arguments, function->stack_words);
	error = errno;
	/* Not in the child of a fork that the call made. */
	if (call == open_call_current())
		tell(call, &given, &log, result);
	errno = error;
	return result;
}
