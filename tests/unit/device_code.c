/* The readers of device code, on real files that are cut, mutated or changed while being read. */
#include "unit.h"

#include <ar.h>
#include <elf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "params/binary/cubin_front.h"
#include "params/binary/read.h"

#define FIXTURE(symbol, name)                                                                      \
	extern const char(symbol)[], symbol##_end[];                                               \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"tests/fixtures/params/" name         \
		"\"\n" #symbol "_end: .popsection")

FIXTURE(old_fatbin, "12.0-lz4.fatbin");
FIXTURE(old_cubin, "12.0-sm_90a.cubin");
FIXTURE(new_fatbin, "13.0-zstd.fatbin");
FIXTURE(bulky_fatbin, "13.0-bulky.fatbin");
FIXTURE(new_cubin, "13.0-sm_90a.cubin");
FIXTURE(ptx, "13.0.ptx");

enum sample {
	OLD_FATBIN,
	OLD_CUBIN,
	NEW_FATBIN,
	BULKY_FATBIN,
	NEW_CUBIN,
	PTX,
	HOST,
	ARCHIVE,
	SAMPLES
};

static const size_t kernels_in[SAMPLES] = {16, 4, 20, 8, 5, 5, 20, 25};

static struct text sample(enum sample which);

static struct text host_object(void)
{
	static const char names[16] = "\0.nv_fatbin";
	struct text out = {0};
	Elf64_Shdr sections[3] = {
		[1] = {.sh_type = SHT_STRTAB,
		       .sh_offset = sizeof(Elf64_Ehdr) + sizeof(sections),
		       .sh_size = sizeof(names)},
		[2] = {.sh_name = 1,
		       .sh_type = SHT_PROGBITS,
		       .sh_size = new_fatbin_end - new_fatbin},
	};
	Elf64_Ehdr header = {
		.e_ident = ELFMAG "\2\1\1",
		.e_type = ET_REL,
		.e_machine = EM_X86_64,
		.e_shoff = sizeof(header),
		.e_shentsize = sizeof(*sections),
		.e_shnum = ARRAY_SIZE(sections),
		.e_shstrndx = 1,
	};

	sections[2].sh_offset = sections[1].sh_offset + sizeof(names);
	text_append(&out, &header, sizeof(header));
	text_append(&out, sections, sizeof(sections));
	text_append(&out, names, sizeof(names));
	text_append(&out, new_fatbin, new_fatbin_end - new_fatbin);
	return out;
}

static void add_member(struct text *out, const char *name, struct text contents)
{
	text_add(out, out->length % 2 ? "\n" : "");
	text_format(out, "%-48s%-10zu" ARFMAG, name, contents.length);
	text_append(out, contents.bytes, contents.length);
	text_free(&contents);
}

static struct text archive(void)
{
	struct text out = {0}, names = {0};

	text_add(&out, ARMAG);
	text_add(&names, "a-member-with-a-long-name.o/\n");
	add_member(&out, "//", names);
	add_member(&out, "k.ptx/", sample(PTX));
	add_member(&out, "/0", host_object());
	return out;
}

static struct text sample(enum sample which)
{
	static const char *const bounds[][2] = {
		{old_fatbin, old_fatbin_end}, {old_cubin, old_cubin_end},
		{new_fatbin, new_fatbin_end}, {bulky_fatbin, bulky_fatbin_end},
		{new_cubin, new_cubin_end},   {ptx, ptx_end},
	};
	struct text out = {0};

	if (which >= HOST)
		return which == HOST ? host_object() : archive();
	text_append(&out, bounds[which][0], bounds[which][1] - bounds[which][0]);
	return out;
}

static void check_kernels(const struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->kernels.count; i++) {
		const struct signature *kernel = &catalog->kernels.items[i];
		uint64_t end = 0;

		assert_true(*kernel->symbol && *kernel->origin);
		for (uint32_t n = 0; n < kernel->param_count; n++) {
			assert_true(kernel->params[n].offset >= end);
			end = kernel->params[n].offset + kernel->params[n].type->size;
		}
		assert_int_equal(end, kernel->size);
	}
}

/* Reads a copy of exactly that size, so that a sanitizer sees any step past it. */
static int read_copy(const char *bytes, size_t size, size_t *kernels)
{
	char *copy = size ? memory_copy(bytes, size) : NULL;
	struct catalog catalog = {0};
	struct error err;
	int rc =
		params_read_memory(copy, size, "sample", &(struct read_options){0}, &catalog, &err);

	free(copy);
	if (rc < 0)
		assert_non_null(strstr(err.message, "'sample"));
	check_kernels(&catalog);
	*kernels = catalog.kernels.count;
	catalog_free(&catalog);
	return rc;
}

/* Most changes fall near the ends, where the headers and tables are. */
static void mutate(char *bytes, size_t size, uint64_t *seed)
{
	static const uint64_t edges[] = {0,	     1,		 64,	 0xffff, INT32_MAX,
					 UINT32_MAX, 1ULL << 63, -64ULL, -1ULL};

	for (size_t n = 1 + random_below(seed, 3); n--;) {
		size_t width = 1U << random_below(seed, 4), reach = 64U << random_below(seed, 10);
		size_t at = random_below(seed, LEAST(reach, size - width));
		uint64_t value = random_below(seed, 2)
					 ? edges[random_below(seed, ARRAY_SIZE(edges))]
					 : random_below(seed, size);

		at = random_below(seed, 3) ? at : size - width - at;
		memcpy(bytes + at - at % width, &value, width);
	}
}

TEST(a_file_that_is_cut_says_so)
{
	uint64_t seed = 1;

	for (enum sample which = 0; which < SAMPLES; which++) {
		struct text whole = sample(which);
		size_t kernels;

		assert_int_equal(read_copy(whole.bytes, whole.length, &kernels), 0);
		assert_int_equal(kernels, kernels_in[which]);
		for (size_t size = 0; size < whole.length; size += 1 + random_below(&seed, 40)) {
			int rc = read_copy(whole.bytes, size, &kernels);

			assert_true(kernels <= kernels_in[which]);
			/* Text and archives can end between any two of their parts. */
			if (which != PTX && which != ARCHIVE && kernels < kernels_in[which])
				assert_true(rc < 0);
		}
		text_free(&whole);
	}
}

TEST(a_mutated_file_gives_sound_kernels_or_a_message)
{
	uint64_t seed = 2;

	for (enum sample which = 0; which < SAMPLES; which++) {
		size_t kernels, refused = 0;

		for (int round = 0; round < 1000; round++) {
			struct text changed = sample(which);

			mutate(changed.bytes, changed.length, &seed);
			refused += read_copy(changed.bytes, changed.length, &kernels) < 0;
			text_free(&changed);
		}
		assert_in_range(refused, 100, 990);
	}
}

/* Packs a cubin with enough zeros after it to be worth the short cut. */
static bool read_front(const char *cubin, size_t size, struct catalog *catalog)
{
	struct image image = {.origin = "sample", .target.sm = 90, .size = size + 200 * KIB};
	char *padded = memcpy(memory_zeroed(1, image.size), cubin, size);
	char *packed = memory_check(malloc(image.size));
	struct fatbin_entry entry = {
		.payload = {.bytes = packed,
			    .size = ZSTD_compress(packed, image.size, padded, image.size, 1)},
		.size = image.size,
		.packing = PACKING_ZSTD,
	};
	struct unpacker unpacker = {0};
	struct pool pool = {0};
	bool is_read = cubin_read_front(&unpacker, &entry, &image, &pool, catalog);

	assert_true(unpacker.unpacked.length <= image.size / 2);
	assert_true(is_read || !catalog->kernels.count);
	check_kernels(catalog);
	unpacker_free(&unpacker);
	pool_free(&pool);
	free(padded);
	free(packed);
	return is_read;
}

static void assert_among(const struct signature *kernel, const struct catalog *catalog)
{
	size_t matches = 0;

	for (size_t i = 0; i < catalog->kernels.count; i++) {
		const struct signature *other = &catalog->kernels.items[i];

		matches += !strcmp(kernel->symbol, other->symbol) && kernel->size == other->size &&
			   kernel->param_count == other->param_count &&
			   kernel->target.toolkit == other->target.toolkit;
	}
	assert_int_equal(matches, 1);
}

static void check_front(const char *cubin, size_t size, uint64_t *seed)
{
	struct catalog whole = {0}, front = {0};
	size_t given_up = 0;
	struct error err;

	assert_int_equal(
		params_read_memory(cubin, size, "sample", &(struct read_options){0}, &whole, &err),
		0);
	assert_true(read_front(cubin, size, &front));
	assert_int_equal(front.kernels.count, whole.kernels.count);
	for (size_t i = 0; i < whole.kernels.count; i++)
		assert_among(&whole.kernels.items[i], &front);
	for (int round = 0; round < 500; round++) {
		char *changed = memory_copy(cubin, 8 * KIB);

		catalog_free(&front);
		mutate(changed, 4 * KIB, seed);
		given_up += !read_front(changed, 8 * KIB, &front);
		free(changed);
	}
	assert_in_range(given_up, 25, 475);
	catalog_free(&front);
	catalog_free(&whole);
}

TEST(the_front_of_a_cubin_tells_what_the_whole_does_or_nothing)
{
	struct fatbin_finder finder = {
		.region = {.bytes = bulky_fatbin, .size = bulky_fatbin_end - bulky_fatbin}};
	struct unpacker unpacker = {0};
	struct catalog catalog = {0};
	struct error err;
	uint64_t seed = 3;

	assert_int_equal(fatbin_next(&finder, &err), 1);
	assert_int_equal(finder.entries.count, 2);
	for (size_t i = 0; i < finder.entries.count; i++) {
		const char *cubin;

		assert_int_equal(unpack_whole(&unpacker, &finder.entries.items[i], &cubin, &err),
				 0);
		check_front(cubin, finder.entries.items[i].size, &seed);
	}
	/* It has a kernel without parameters, whose records do not name it. */
	assert_false(read_front(new_cubin, new_cubin_end - new_cubin, &catalog));
	catalog_free(&catalog);
	unpacker_free(&unpacker);
	fatbin_finder_free(&finder);
}

struct watcher {
	int fd;
	uint64_t done, total, calls;
	bool cuts_the_file;
};

static void watch(void *context, uint64_t done, uint64_t total)
{
	struct watcher *watcher = context;

	if (done <= watcher->done || done > total ||
	    (watcher->cuts_the_file && ftruncate(watcher->fd, 0)))
		abort();
	watcher->done = done;
	watcher->total = total;
	watcher->calls++;
}

static int read_watched(struct watcher *watcher, struct read_options options, size_t *kernels,
			struct error *err)
{
	struct catalog catalog = {0};
	struct text file = {0};
	char path[32];
	int rc;

	for (int i = 0; i < 100; i++)
		text_append(&file, new_fatbin, new_fatbin_end - new_fatbin);
	watcher->fd = memfd_create("sample", 0);
	assert_int_equal(text_flush(&file, watcher->fd), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", watcher->fd);
	options.progress = watch;
	options.context = watcher;
	rc = params_read_file(path, &options, &catalog, err);
	*kernels = catalog.kernels.count;
	close(watcher->fd);
	text_free(&file);
	catalog_free(&catalog);
	return rc;
}

TEST(progress_rises_to_the_size_of_the_file)
{
	struct watcher watcher = {0};
	struct error err;
	size_t kernels;

	assert_int_equal(
		read_watched(&watcher, (struct read_options){.threads = 4}, &kernels, &err), 0);
	assert_int_equal(kernels, 100 * kernels_in[NEW_FATBIN]);
	assert_int_equal(watcher.total, 100 * (new_fatbin_end - new_fatbin));
	assert_int_equal(watcher.done, watcher.total);
	assert_true(watcher.calls > 1);
}

TEST(a_file_that_shrinks_meanwhile_is_an_error)
{
	struct watcher watcher = {.cuts_the_file = true};
	struct error err;
	size_t kernels;

	assert_true(read_watched(&watcher, (struct read_options){0}, &kernels, &err) < 0);
	assert_non_null(strstr(err.message, "cut short while it was being read"));
	assert_int_equal(kernels, 5);
}

TEST(nothing_is_unpacked_for_types_that_are_not_there)
{
	struct watcher watcher = {.cuts_the_file = true};
	struct error err;
	size_t kernels;

	assert_int_equal(
		read_watched(&watcher, (struct read_options){.typed_only = true}, &kernels, &err),
		0);
	assert_int_equal(kernels, 0);
	assert_int_equal(watcher.calls, 1);
}

RUN_TESTS(cmocka_unit_test(a_file_that_is_cut_says_so),
	  cmocka_unit_test(a_mutated_file_gives_sound_kernels_or_a_message),
	  cmocka_unit_test(the_front_of_a_cubin_tells_what_the_whole_does_or_nothing),
	  cmocka_unit_test(progress_rises_to_the_size_of_the_file),
	  cmocka_unit_test(a_file_that_shrinks_meanwhile_is_an_error),
	  cmocka_unit_test(nothing_is_unpacked_for_types_that_are_not_there))
