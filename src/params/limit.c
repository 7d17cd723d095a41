#include "params/limit.h"

#include <ctype.h>
#include <strings.h>

#include "base/json.h"
#include "symbols/demangle.h"

#define LIMIT_FIRST_PTX 256
#define LIMIT_PTXAS_SINCE_PTX 15

/*
 * Where parameters start in the constant bank, if they are within LIMIT_PTXAS and if not; or 0
 * where that has no effect on their offsets.
 */
static const struct {
	uint16_t since_sm, small, large;
} bases[] = {{100, 0, 0}, {90, 0x210, 0x210}, {75, 0x160, 0}, {0, 0, 0}};

/* It is the address in the bank that gets aligned, and not the offset. */
static uint64_t place_from(uint64_t base, struct layout_field *params, uint32_t count)
{
	uint64_t end = base;

	for (uint32_t i = 0; i < count; i++) {
		end = ROUND_UP(end, MOST(params[i].type->align, 1));
		params[i].offset = end - base;
		end += params[i].type->size;
	}
	return end - base;
}

uint64_t params_place(struct layout_field *params, uint32_t count, uint16_t sm)
{
	bool is_large = place_from(0, params, count) > LIMIT_PTXAS;
	size_t row = 0;

	while (sm < bases[row].since_sm)
		row++;
	return place_from(is_large ? bases[row].large : bases[row].small, params, count);
}

/* A compiler holds its limit against the parameters as laid out from 0. */
static uint64_t counted_size(const struct signature *kernel, uint64_t *without_holes)
{
	bool is_compiled = kernel->form != FORM_LAYOUT;
	uint32_t strictest = 0;
	uint64_t end = 0;

	*without_holes = 0;
	for (uint32_t i = 0; i < kernel->param_count; i++) {
		const struct layout_field *param = &kernel->params[i];
		uint32_t align = param->type->align;

		strictest = MOST(strictest, align);
		align = align ? align : layout_likely_align(param->offset, param->type->size);
		end = ROUND_UP(end, align) + param->type->size;
		*without_holes += param->type->size;
	}
	return is_compiled && strictest > 16 ? end : kernel->size;
}

/* The front end adds the sizes up without the holes, so ptxas may get more than it allows. */
static uint32_t small_limit(const struct signature *kernel, uint64_t counted,
			    uint64_t without_holes)
{
	bool is_cpp = kernel->is_typed || (kernel->symbol && demangle_applies(kernel->symbol));
	uint16_t ptx = kernel->target.ptx_version;

	switch (kernel->form) {
	case FORM_PTX:
		return ptx && ptx < LIMIT_PTXAS_SINCE_PTX ? LIMIT_FIRST_PTX : LIMIT_PTXAS;
	case FORM_CUBIN:
		return is_cpp && counted <= LIMIT_FRONT_END ? LIMIT_FRONT_END : LIMIT_PTXAS;
	case FORM_SOURCE:
		return counted <= LIMIT_FRONT_END || without_holes > LIMIT_FRONT_END
			       ? LIMIT_FRONT_END
			       : LIMIT_PTXAS;
	default:
		return LIMIT_FRONT_END;
	}
}

struct limit limit_of(const struct signature *kernel)
{
	const struct target *target = &kernel->target;
	uint64_t without_holes;
	struct limit limit = {
		.bytes = LIMIT_LARGE,
		.counted = counted_size(kernel, &without_holes),
		.old_sm = target->sm && target->sm < LARGE_SINCE_SM,
		.old_ptx = target->ptx_version && target->ptx_version < LARGE_SINCE_PTX,
		.old_toolkit = target->toolkit && target->toolkit < LARGE_SINCE_TOOLKIT,
		.is_stated = kernel->stated_limit,
		.is_assumed = !kernel->stated_limit && !target->sm,
	};

	if (limit.is_stated)
		limit.bytes = kernel->stated_limit;
	else if (limit.old_sm || limit.old_ptx || limit.old_toolkit)
		limit.bytes = small_limit(kernel, limit.counted, without_holes);
	if (kernel->budget && kernel->budget < limit.bytes)
		return (struct limit){kernel->budget, kernel->size, .is_budget = true};
	/* ptxas made it, so only the shift of an over-aligned parameter can take it past. */
	if (kernel->form == FORM_CUBIN && !limit.is_stated && kernel->param_count &&
	    without_holes <= limit.bytes)
		limit.counted = LEAST(limit.counted, limit.bytes);
	return limit;
}

void target_version(struct text *out, unsigned version)
{
	text_unsigned(out, version / 10);
	text_char(out, '.');
	text_unsigned(out, version % 10);
}

void target_version_json(struct text *out, const char *key, unsigned version)
{
	if (!version)
		return;
	json_open(out, key, '"');
	target_version(out, version);
	text_char(out, '"');
}

static void say_older(struct text *out, const char *what, unsigned version, unsigned since)
{
	text_add(out, what);
	target_version(out, version);
	text_add(out, " is older than ");
	target_version(out, since);
}

static void say_what_is_old(struct text *out, const struct target *target,
			    const struct limit *limit)
{
	if (limit->old_sm)
		text_format(out, "sm_%u is older than sm_%u", target->sm, LARGE_SINCE_SM);
	if (limit->old_sm && (limit->old_ptx || limit->old_toolkit))
		text_add(out, ", and ");
	if (limit->old_toolkit)
		say_older(out, "CUDA ", target->toolkit, LARGE_SINCE_TOOLKIT);
	else if (limit->old_ptx)
		say_older(out, "PTX ", target->ptx_version, LARGE_SINCE_PTX);
}

void limit_reason(struct text *out, const struct signature *kernel, const struct limit *limit)
{
	bool is_old = limit->old_sm || limit->old_ptx || limit->old_toolkit;

	if (limit->is_budget)
		text_add(out, "set by --limit");
	else if (is_old && (!limit->is_stated || limit_is_small(limit)))
		say_what_is_old(out, &kernel->target, limit);
	else if (limit->bytes != LIMIT_LARGE)
		text_add(out, "as stated");
	else if (limit->is_assumed)
		text_add(out, "assuming sm_70 and CUDA 12.1 or later");
	else
		text_add(out, "the most that any target allows");
}

void target_name(struct text *out, const struct signature *kernel)
{
	if (!kernel->target.sm)
		return;
	text_add(out, kernel->form == FORM_PTX ? "compute_" : "sm_");
	text_unsigned(out, kernel->target.sm);
	if (kernel->target.variant)
		text_char(out, kernel->target.variant);
}

bool target_parse(const char *name, size_t length, struct target *target)
{
	static const char *const prefixes[] = {"sm_", "compute_", "sm"};
	const char *end = name + length;
	unsigned sm = 0;
	char variant;

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t skipped = strlen(prefixes[i]);

		if ((size_t)(end - name) > skipped && !strncasecmp(name, prefixes[i], skipped))
			name += skipped;
	}
	for (; name < end && sm < 1000 && isdigit((unsigned char)*name); name++)
		sm = sm * 10 + *name - '0';
	variant = name < end ? (char)tolower((unsigned char)*name++) : 0;
	if (sm < 10 || sm >= 1000 || name < end || (variant && variant != 'a' && variant != 'f'))
		return false;
	target->sm = sm;
	target->variant = variant;
	return true;
}
