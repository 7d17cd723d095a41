#include "params/limit.h"

#include <ctype.h>
#include <strings.h>

#include "symbols/demangle.h"

/* Where parameters start in the constant bank. It is the address there that gets aligned. */
static const struct {
	uint16_t since_sm, base;
} bases[] = {{100, 0x380}, {90, 0x210}, {75, 0x160}, {0, 0}};

uint64_t params_place(struct layout_field *params, uint32_t count, uint16_t sm)
{
	size_t row = 0;
	uint64_t end;

	while (sm < bases[row].since_sm)
		row++;
	end = bases[row].base;
	for (uint32_t i = 0; i < count; i++) {
		end = ROUND_UP(end, MOST(params[i].type->align, 1));
		params[i].offset = end - bases[row].base;
		end += params[i].type->size;
	}
	return end - bases[row].base;
}

static uint64_t counted_size(const struct signature *kernel, uint64_t *without_holes)
{
	uint64_t end = 0;

	*without_holes = 0;
	for (uint32_t i = 0; i < kernel->param_count; i++) {
		const struct layout_type *type = kernel->params[i].type;

		end = ROUND_UP(end, MOST(type->align, 1)) + type->size;
		*without_holes += type->size;
	}
	return kernel->form == FORM_SOURCE && kernel->param_count ? end : kernel->size;
}

/* The front end adds the sizes up without the holes, so ptxas may get more than it allows. */
static bool front_end_decides(const struct signature *kernel, uint64_t counted,
			      uint64_t without_holes)
{
	if (kernel->form == FORM_SOURCE)
		return counted <= LIMIT_FRONT_END || without_holes > LIMIT_FRONT_END;
	return kernel->form == FORM_CUBIN && counted <= LIMIT_FRONT_END &&
	       (kernel->is_typed || (kernel->symbol && demangle_applies(kernel->symbol)));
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
		.is_assumed = !kernel->stated_limit && !target->sm && !target->ptx_version &&
			      !target->toolkit,
	};

	if (limit.is_stated) {
		limit.bytes = kernel->stated_limit;
		return limit;
	}
	if (limit.old_sm || limit.old_ptx || limit.old_toolkit)
		limit.bytes = front_end_decides(kernel, limit.counted, without_holes)
				      ? LIMIT_FRONT_END
				      : LIMIT_PTXAS;
	/* ptxas made it, so only the shift of an over-aligned parameter can take it past. */
	if (kernel->form == FORM_CUBIN &&
	    limit.counted - limit.bytes < limit.counted - without_holes)
		limit.counted = LEAST(limit.counted, limit.bytes);
	return limit;
}

static void say_older(struct text *out, const char *what, unsigned version, unsigned since)
{
	text_format(out, "%s %u.%u is older than %u.%u", what, version / 10, version % 10,
		    since / 10, since % 10);
}

void limit_reason(struct text *out, const struct signature *kernel, const struct limit *limit)
{
	const struct target *target = &kernel->target;

	if (limit->bytes < LIMIT_LARGE && limit->is_stated && limit->bytes != LIMIT_PTXAS &&
	    limit->bytes != LIMIT_FRONT_END) {
		text_add(out, "as stated");
		return;
	}
	if (limit->old_sm)
		text_format(out, "sm_%u is older than sm_%u", target->sm, LARGE_SINCE_SM);
	if (limit->old_sm && (limit->old_ptx || limit->old_toolkit))
		text_add(out, ", and ");
	if (limit->old_toolkit)
		say_older(out, "CUDA", target->toolkit, LARGE_SINCE_TOOLKIT);
	else if (limit->old_ptx)
		say_older(out, "PTX", target->ptx_version, LARGE_SINCE_PTX);
	if (limit->old_sm || limit->old_ptx || limit->old_toolkit)
		return;
	if (limit->bytes != LIMIT_LARGE)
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
