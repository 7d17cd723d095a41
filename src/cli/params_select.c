#include <stdlib.h>

#include "base/suggest.h"
#include "cli/cli.h"
#include "cli/params_input.h"
#include "params/pattern.h"
#include "params/source/source.h"

struct selection {
	const struct params_input *input;
	struct speller *speller;
	struct map verdicts; /* A bool for each spelling. */
	bool *has_matched;   /* For each pattern. */
	size_t candidates;
};

static bool is_for(const struct target *target, const struct target *wanted)
{
	return !wanted->sm || (target->sm == wanted->sm &&
			       (!wanted->variant || target->variant == wanted->variant));
}

static bool matches_any(struct selection *selection, const struct signature *kernel)
{
	const struct words_given *patterns = &selection->input->patterns;
	const struct spelling *spelling = speller_name(selection->speller, kernel);
	bool *verdict = map_get(&selection->verdicts, (uintptr_t)spelling, 0);

	if (verdict)
		return *verdict;
	verdict = map_get_or_add(&selection->verdicts, (uintptr_t)spelling, 0, sizeof(*verdict));
	for (size_t i = 0; i < patterns->list.count; i++)
		if (pattern_matches(patterns->list.items[i], spelling, kernel->symbol))
			*verdict = selection->has_matched[i] = true;
	return *verdict;
}

static bool is_wanted(struct selection *selection, struct signature *kernel)
{
	const struct params_input *input = selection->input;
	const struct read_options *reading = &input->reading;

	if (!kernel->target.sm) {
		kernel->target.sm = reading->arch.sm;
		kernel->target.variant = reading->arch.variant;
	}
	if (input->budget)
		kernel->budget = input->budget;
	if (!is_for(&kernel->target, &reading->arch))
		return false;
	selection->candidates++;
	return !input->patterns.list.count || matches_any(selection, kernel);
}

static void complain_of_pattern(const char *pattern, const struct catalog *catalog,
				struct speller *speller)
{
	struct suggestion suggestion = {.typed = pattern, .length = strlen(pattern)};
	struct text name = {0};
	struct map seen = {0};
	bool is_within = false;

	for (size_t i = 0; i < catalog->kernels.count; i++) {
		const struct spelling *spelling = speller_name(speller, &catalog->kernels.items[i]);

		if (map_put(&seen, spelling->identity, 0, &seen))
			continue;
		name.length = 0;
		pattern_plain_name(&name, spelling);
		suggestion_consider(&suggestion, arena_string(&speller->arena, text_string(&name)));
		is_within |= strstr(spelling->name, pattern) != NULL;
	}
	if (suggestion.best)
		complain("no kernel matches '%s'; did you mean '%s'?", pattern, suggestion.best);
	else if (is_within)
		complain("no kernel matches '%s'; did you mean '*%s*'?", pattern, pattern);
	else
		complain("no kernel matches '%s'; --top 0, without --kernel, lists them", pattern);
	text_free(&name);
	map_free(&seen, NULL);
}

static bool has_binary(const struct params_input *input)
{
	for (size_t i = 0; i < input->files.list.count; i++)
		if (!params_is_source(input->files.list.items[i]) &&
		    !params_input_is_layout(input->files.list.items[i]))
			return true;
	return false;
}

static void complain_of_nothing(const struct params_input *input)
{
	const struct read_options *reading = &input->reading;
	struct text arch = {0};

	target_name(&arch, &(struct signature){.target = reading->arch});
	if (reading->type)
		complain("found no type '%s'%s", reading->type,
			 has_binary(input) ? "; a binary has types only if it was built with -g"
					   : "");
	else if (arch.length)
		complain("found no kernel for %s; without --arch, the targets are listed",
			 text_string(&arch));
	else
		complain("found no kernel");
	text_free(&arch);
}

bool params_input_select(const struct params_input *input, struct catalog *catalog,
			 struct speller *speller, struct ranking *ranking, bool is_whole)
{
	size_t patterns = input->patterns.list.count;
	struct selection selection = {input, speller,
				      .has_matched = memory_zeroed(patterns + 1, sizeof(bool))};
	bool is_fine;

	for (size_t i = 0; i < catalog->kernels.count; i++)
		if (is_wanted(&selection, &catalog->kernels.items[i]))
			ranking_add(ranking, &catalog->kernels.items[i]);
	ranking_sort(ranking);
	is_fine = selection.candidates || catalog->is_of_failure;
	if (!is_fine && is_whole)
		complain_of_nothing(input);
	for (size_t i = 0; selection.candidates && i < patterns; i++) {
		if (!selection.has_matched[i])
			complain_of_pattern(input->patterns.list.items[i], catalog, speller);
		is_fine &= selection.has_matched[i];
	}
	map_free(&selection.verdicts, free);
	free(selection.has_matched);
	return is_fine;
}
