/* Text to and from a compiler: its log, the stubs and the C that it keeps, and CUDA source. */
#include "fuzz/support/fuzz.h"
#include "params/compiler_errors.h"
#include "params/debug/debug_kernel.h"
#include "params/debug/declaration.h"
#include "params/source/captures.h"
#include "params/source/device_sizes.h"
#include "params/source/stub_offsets.h"

/* No file can be made in there, so it reads the C, and stops short of running a compiler. */
static void read_device_code(const char *path)
{
	struct workshop workshop = {.folder = "/dev/null"};
	struct device_sizes sizes = {0};

	REQUIRE(!device_sizes_measure(&sizes, path, NULL, &workshop));
	device_sizes_free(&sizes);
	/* Not workshop_close, which would remove that "folder". */
	arena_free(&workshop.arena);
}

/* The input is each of those in turn, about the kernel `void each(int, LAMBDA)`. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file(SLOT_INPUT, data, size);
	struct layout_type number = {"int", LAYOUT_SIGNED, .size = 4, .align = 4};
	struct layout_field captures[] = {{"f1", &number, .offset = 0},
					  {"f2", &number, .offset = 4}};
	struct layout_type lambda = {"lambda",	 LAYOUT_STRUCT,	     .size = 8,
				     .align = 4, .fields = captures, .field_count = 2};
	struct layout_field params[] = {{.type = &number}, {.type = &lambda, .offset = 4}};
	struct signature kernel = {
		"_Z4eachiUl",	     .file = path,     .line = 1,
		.form = FORM_SOURCE, .size = 12,       .param_count = 2,
		.params = params,    .is_typed = true, .caveat = debug_captures_caveat};
	struct stub_offsets offsets = {0};
	struct source_files files = {0};
	struct catalog catalog = {0};

	*list_push(&catalog.kernels) = kernel;
	compiler_errors_read((const char *)data, size, &catalog);
	read_device_code(path);
	captures_name(path, &catalog, 0);
	declaration_name_params(&files, &kernel, "each", params, &catalog.arena);
	stub_offsets_load(&offsets, path);
	stub_offsets_apply(&offsets, &kernel, &catalog.arena);
	stub_offsets_free(&offsets);
	source_files_free(&files);
	catalog_free(&catalog);
	return 0;
}
