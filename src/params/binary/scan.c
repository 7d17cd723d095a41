#include "params/binary/scan.h"

#include <errno.h>
#include <stdlib.h>

#include "base/order.h"
#include "base/unpacking.h"
#include "params/debug/debug_types.h"
#include "params/limit.h"

#define BATCH_SIZE 2048

static const struct {
	const char *name, *why_unread;
} entry_kinds[ENTRY_KINDS] = {
	[ENTRY_PTX] = {.name = "PTX"},
	[ENTRY_CUBIN] = {.name = "cubin"},
	[ENTRY_LTO] = {.why_unread = "LTO IR, which has no layout until it is linked"},
	[ENTRY_OBFUSCATED] = {.why_unread = "obfuscated code"},
	[ENTRY_UNKNOWN] = {.why_unread = "an unknown kind"},
};

void scan_start(struct scan *scan, const char *origin, uint64_t size,
		const struct read_options *options, struct catalog *catalog, struct error *err)
{
	*scan = (struct scan){
		.origin = arena_string(&catalog->arena, origin),
		.options = options,
		.catalog = catalog,
		.first_kernel = catalog->kernels.count,
		.crew = crew_start(options, size),
		.unpack_credit = UNPACK_FREELY,
		.err = err,
	};
}

static void count_fault(struct scan *scan, int rc, const char *message)
{
	if (!scan->fault_count++)
		scan->rc = error_explain(scan->err, -rc, "%s", message);
}

void scan_fault(struct scan *scan, const char *origin, int rc, const char *cause)
{
	struct error err;

	error_explain(&err, -rc, "cannot read '%s': %s", origin, cause);
	count_fault(scan, rc, err.message);
}

static void add_target(struct targets *targets, const struct target *target)
{
	for (size_t i = 0; i < targets->count; i++) {
		struct target *known = &targets->items[i];

		if (known->sm == target->sm && known->variant == target->variant) {
			known->ptx_version = MOST(known->ptx_version, target->ptx_version);
			return;
		}
	}
	if (target->sm && targets->count < ARRAY_SIZE(targets->items))
		targets->items[targets->count++] = *target;
}

static void name_target(struct text *out, const struct target *target, enum kernel_form form)
{
	target_name(out, &(struct signature){.form = form, .target = *target});
}

static void piece_fault(struct scan *scan, const struct piece *piece)
{
	const struct fatbin_entry *entry = &piece->entry;
	struct text cause = {0};

	if (piece->is_in_fatbin) {
		text_format(&cause, "the %s at %#lx", entry_kinds[entry->kind].name,
			    entry->payload.start);
		text_add(&cause, entry->target.sm ? ", for " : "");
		name_target(&cause, &entry->target,
			    entry->kind == ENTRY_PTX ? FORM_PTX : FORM_CUBIN);
		text_add(&cause, ": ");
	}
	text_add(&cause, piece->cause);
	scan_fault(scan, piece->origin, piece->rc, text_string(&cause));
	text_free(&cause);
}

struct unit *scan_unit(struct scan *scan, const char *origin, const struct input *input)
{
	struct unit *unit;

	if (scan->units.count + scan->pieces.count >= BATCH_SIZE)
		scan_flush(scan);
	unit = list_push(&scan->units);
	*unit = (struct unit){.origin = origin, .input = *input};
	return unit;
}

static struct unit *latest_unit(struct scan *scan)
{
	return &scan->units.items[scan->units.count - 1];
}

static bool may_unpack(struct scan *scan, const struct fatbin_entry *entry)
{
	scan->unpack_credit += entry->payload.size * UNPACK_RATIO;
	if (entry->size > scan->unpack_credit)
		return false;
	scan->unpack_credit -= entry->size;
	return true;
}

static void add_piece(struct scan *scan, const struct fatbin_entry *entry, bool is_in_fatbin)
{
	struct unit *unit = latest_unit(scan);
	struct piece piece = {
		.entry = *entry,
		.is_in_fatbin = is_in_fatbin,
		.origin = unit->origin,
		.position = scan->position ? scan->position
					   : entry->payload.start + entry->payload.size,
	};
	struct error cause;

	if (entry->packing && !may_unpack(scan, entry)) {
		piece.rc = error_explain(
			&cause, EFBIG,
			"%lu packed bytes state a size of %lu, but a file may unpack "
			"to only %d times its size and %ld MiB more",
			entry->payload.size, entry->size, UNPACK_RATIO, UNPACK_FREELY / MIB);
		piece.cause = cause.message;
		piece_fault(scan, &piece);
		return;
	}
	*list_push(&scan->pieces) = piece;
	unit->piece_count++;
}

void scan_image(struct scan *scan, enum entry_kind kind)
{
	const struct input *input = &latest_unit(scan)->input;

	add_piece(scan,
		  &(struct fatbin_entry){.payload = *input, .size = input->size, .kind = kind},
		  false);
}

/* Returns whether it is wanted. */
static bool add_entry(struct scan *scan, const struct fatbin_entry *entry)
{
	const struct read_options *options = scan->options;

	add_target(&latest_unit(scan)->targets, &entry->target);
	add_target(&scan->targets, &entry->target);
	if (!target_is_wanted(options, &entry->target))
		return false;
	if (wants_only_types(options) && (entry->kind != ENTRY_CUBIN || !entry->is_debug))
		return false;
	scan->entries[entry->kind]++;
	if (!entry_kinds[entry->kind].why_unread)
		add_piece(scan, entry, true);
	return true;
}

bool scan_fatbins(struct scan *scan, uint64_t offset, uint64_t size, bool is_loose)
{
	const struct unit *unit = latest_unit(scan);
	struct fatbin_finder finder = {.region = input_part(&unit->input, offset, size),
				       .is_loose = is_loose};
	struct error cause;
	bool found = false;

	for (int rc; (rc = fatbin_next(&finder, &cause)); found = true) {
		size_t pieces = unit->piece_count;
		bool is_wanted = false;

		if (rc < 0)
			scan_fault(scan, unit->origin, rc, cause.message);
		for (size_t i = 0; i < finder.entries.count; i++)
			is_wanted |= add_entry(scan, &finder.entries.items[i]);
		if (is_wanted && unit->piece_count == pieces) {
			scan->has_unread = true;
			scan->lacks_stubs |= unit->is_host && !unit->has_types;
		}
	}
	fatbin_finder_free(&finder);
	return found;
}

/* The types from `first` on are repeated for each target. */
static void spread_types(struct catalog *catalog, size_t first, const struct targets *targets)
{
	size_t end = catalog->kernels.count;

	for (size_t i = first; i < end; i++) {
		for (size_t n = 0; n < targets->count; n++) {
			struct signature type = catalog->kernels.items[i];

			type.target = targets->items[n];
			*(n ? list_push(&catalog->kernels) : &catalog->kernels.items[i]) = type;
		}
	}
}

/* Where the code for the wanted targets gave no kernel, the host's stubs are all there is. */
static int add_host_types(struct scan *scan, const struct unit *unit, const struct elf_image *host,
			  size_t first, struct error *err)
{
	const struct read_options *options = scan->options;
	struct targets wanted = {0};
	struct device_code code = {
		.targets = wanted.items,
		.is_unread = options->typed_only || scan->catalog->kernels.count == first,
	};
	int rc;

	if (options->type && !options->is_of_source)
		return debug_types_named(host, options->type, scan->catalog, err);
	for (size_t i = 0; i < unit->targets.count; i++)
		if (target_is_wanted(options, &unit->targets.items[i]))
			add_target(&wanted, &unit->targets.items[i]);
	if (!unit->targets.count)
		add_target(&wanted, &options->arch);
	else if (!wanted.count)
		return 0;
	code.target_count = wanted.count;
	if (!options->type)
		return debug_types_of_host(host, &code, scan->catalog, first, err);
	rc = debug_types_named(host, options->type, scan->catalog, err);
	spread_types(scan->catalog, first, &wanted);
	return rc;
}

static void read_host_types(struct scan *scan, const struct unit *unit, size_t first)
{
	struct elf_image host = {
		.origin = unit->origin, .path = unit->path, .size = unit->input.size};
	struct text buffer = {0};
	const char *bytes = NULL;
	struct error err;
	int rc = unit->path ? 0 : input_view(&unit->input, &buffer, &bytes, &err);

	host.bytes = bytes;
	if (rc < 0)
		scan_fault(scan, unit->origin, rc, err.message);
	else if ((rc = add_host_types(scan, unit, &host, first, &err)) < 0)
		count_fault(scan, rc, err.message);
	text_free(&buffer);
}

static bool is_asked_for(struct scan *scan, const struct signature *found)
{
	const struct target *target = &found->target;

	if (scan->options->type)
		return !map_put(&scan->types, debug_types_hash(found),
				scan->options->is_of_source ? target->sm << 8 | target->variant : 0,
				scan);
	return found->is_typed || !scan->options->typed_only;
}

/* An archive may hold anything, and a long comment makes text look like PTX. */
static bool is_other_text(const struct scan *scan, const struct piece *piece)
{
	return piece->rc == -ENOEXEC && !piece->is_in_fatbin && piece->origin != scan->origin;
}

static void add_unit(struct scan *scan, const struct unit *unit, struct piece *pieces)
{
	struct catalog *catalog = scan->catalog;
	size_t first = catalog->kernels.count, kept = first;

	for (size_t i = 0; i < unit->piece_count; i++) {
		if (pieces[i].rc < 0 && !is_other_text(scan, &pieces[i]))
			piece_fault(scan, &pieces[i]);
		if (pieces[i].types_fault)
			count_fault(scan, -EINVAL, pieces[i].types_fault);
		add_target(&scan->targets, &pieces[i].entry.target);
		catalog_adopt(catalog, &pieces[i].found);
	}
	/* A whole file may keep its debug information in another. */
	if (unit->is_host && (unit->has_types || unit->path))
		read_host_types(scan, unit, first);
	for (size_t i = first; i < catalog->kernels.count; i++)
		if (is_asked_for(scan, &catalog->kernels.items[i]))
			catalog->kernels.items[kept++] = catalog->kernels.items[i];
	catalog->kernels.count = kept;
}

void scan_flush(struct scan *scan)
{
	size_t next = 0;
	struct error cause;
	int rc = crew_read(scan->crew, scan->pieces.items, scan->pieces.count, &cause);

	if (rc < 0)
		scan_fault(scan, scan->origin, rc, cause.message);
	for (size_t i = 0; i < scan->units.count; i++) {
		const struct unit *unit = &scan->units.items[i];

		add_unit(scan, unit, unit->piece_count ? &scan->pieces.items[next] : NULL);
		next += unit->piece_count;
	}
	scan->units.count = scan->pieces.count = 0;
}

static int compare_targets(const void *left, const void *right)
{
	const struct target *a = left, *b = right;

	return a->sm != b->sm ? ORDER(a->sm, b->sm) : ORDER(a->variant, b->variant);
}

static void note_targets(struct scan *scan)
{
	struct targets *targets = &scan->targets;
	struct text note = {0};

	if (!scan->options->arch.sm || !targets->count ||
	    scan->catalog->kernels.count > scan->first_kernel)
		return;
	qsort(targets->items, targets->count, sizeof(*targets->items), compare_targets);
	name_target(&note, &scan->options->arch, FORM_CUBIN);
	text_add(&note, ": its targets are ");
	for (size_t i = 0; i < targets->count; i++) {
		text_add(&note, i ? ", " : "");
		name_target(&note, &targets->items[i], FORM_CUBIN);
	}
	catalog_note(scan->catalog, "'%s' has no kernel for %s", scan->origin, text_string(&note));
	text_free(&note);
}

/* Starts a clause on so many things. */
static void add_passed_over(struct text *out, size_t count, const char *one, const char *many)
{
	text_add(out, out->length ? "; passed over " : "passed over ");
	text_count(out, count, one, many);
}

static void describe_unread(const struct scan *scan, struct text *out)
{
	for (size_t kind = 0; kind < ENTRY_KINDS; kind++) {
		if (!scan->entries[kind] || !entry_kinds[kind].why_unread)
			continue;
		add_passed_over(out, scan->entries[kind], "entry", "entries");
		text_format(out, " of %s", entry_kinds[kind].why_unread);
	}
	if (scan->lto_objects) {
		add_passed_over(out, scan->lto_objects, "object", "objects");
		text_add(out, " compiled with -flto, which hides device code until the link: give "
			      "the linked file, or add -ffat-lto-objects");
	}
	if (scan->debug_files)
		text_format(out,
			    "%sit is a debug file, without the device code: give the program or "
			    "library that it belongs to",
			    out->length ? "; " : "");
}

/* A guard must not pass on a file from which nothing was read. */
static void report_unread(struct scan *scan)
{
	bool is_fault = (scan->has_unread || scan->lto_objects || scan->debug_files) &&
			scan->catalog->kernels.count == scan->first_kernel &&
			!wants_only_types(scan->options);
	struct text what = {0};

	describe_unread(scan, &what);
	if (what.length && is_fault) {
		if (scan->lacks_stubs && scan->entries[ENTRY_LTO])
			text_add(&what, ": give the linked file, or build with -g");
		scan_fault(scan, scan->origin, -ENODATA, text_string(&what));
	} else if (what.length) {
		catalog_note(scan->catalog, "'%s': %s", scan->origin, text_string(&what));
	}
	text_free(&what);
}

int scan_finish(struct scan *scan)
{
	scan_flush(scan);
	crew_finish(scan->crew, &scan->catalog->arena);
	note_targets(scan);
	if (!scan->options->is_of_source)
		report_unread(scan);
	if (scan->fault_count > 1) {
		struct error first = *scan->err;

		error_explain(scan->err, -scan->rc, "%s (the first of %zu faults)", first.message,
			      scan->fault_count);
	}
	map_free(&scan->types, NULL);
	free(scan->units.items);
	free(scan->pieces.items);
	return scan->rc;
}
