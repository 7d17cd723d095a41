#include "cli/injections.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "base/prefix.h"
#include "base/suggest.h"
#include "views/filter.h"

#define EXAMPLE "'cuMemAlloc*:error=OUT_OF_MEMORY:when=3+'"
#define RESULTS_LISTED 4

static const struct api_tables *const api = &api_builtin;

struct fields {
	const char *functions, *error, *when;
};

const char *add_injection(void *target, const char *text)
{
	struct injections *injections = target;

	if (injections->count == MAX_INJECTIONS)
		return "to be given 16 times at most";
	injections->specs[injections->count++] = text;
	return NULL;
}

static int refuse_key(const char *key, struct error *err)
{
	struct suggestion suggestion = {.typed = key, .length = strlen(key)};

	suggestion_consider(&suggestion, "error");
	suggestion_consider(&suggestion, "when");
	if (suggestion.best)
		return error_explain(err, EINVAL, "--inject has no '%s'; did you mean '%s='?", key,
				     suggestion.best);
	return error_explain(err, EINVAL,
			     "--inject takes error= and when=, not '%s'; an example is " EXAMPLE,
			     key);
}

/* The fields point into `spec`, which is cut up. */
static int split(char *spec, struct fields *fields, struct error *err)
{
	*fields = (struct fields){string_trim(strsep(&spec, ":")), NULL, NULL};
	while (spec) {
		char *value = strsep(&spec, ":"), *key = string_trim(strsep(&value, "="));
		const char **field = !strcasecmp(key, "error")	? &fields->error
				     : !strcasecmp(key, "when") ? &fields->when
								: NULL;

		if (!*key && !value)
			continue;
		if (!field)
			return refuse_key(key, err);
		if (*field)
			return error_explain(err, EINVAL,
					     "--inject has %s= twice; give a second --inject", key);
		*field = value ? string_trim(value) : "";
	}
	return 0;
}

/* Moves past it. Returns 0 if there is none. */
static uint64_t read_number(const char **text)
{
	uint64_t number;
	char *end;

	if (!isdigit((unsigned char)**text))
		return 0;
	errno = 0;
	number = strtoull(*text, &end, 10);
	*text = end;
	return errno ? 0 : number;
}

static int read_when(const char *when, struct injection *plan, struct error *err)
{
	const char *rest = when;
	bool has_last;

	plan->last = plan->first = read_number(&rest);
	plan->step = 1;
	has_last = starts_with(rest, "..");
	if (has_last) {
		rest += 2;
		plan->last = read_number(&rest);
	}
	if (*rest == '+') {
		plan->step = *++rest ? read_number(&rest) : 1;
		plan->last = has_last ? plan->last : UINT64_MAX;
	}
	if (*rest || !plan->first || !plan->step || plan->last < plan->first)
		return error_explain(err, EINVAL,
				     "--inject: when= counts calls from 1, as in 3, 3..5, 3+, 3+2 "
				     "or 3..9+2; not '%s'",
				     when);
	return 0;
}

/* Without CUDA_ERROR_, CUDNN_STATUS_, nccl or the like. */
static const char *short_name(const char *result)
{
	const char *first = strchr(result, '_'), *second = first ? strchr(first + 1, '_') : NULL;

	if (first)
		return (second ? second : first) + 1;
	while (islower((unsigned char)*result))
		result++;
	return result;
}

/* Whatever the letter case and the underscores. */
static bool is_same_name(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, "_");
		b += strspn(b, "_");
		if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return !*a && !*b;
	}
}

static const struct api_type *results_of(uint32_t library)
{
	return &api->types[api->libraries[library].result_type];
}

static bool find_result(uint32_t library, const char *typed, int32_t *result)
{
	const struct api_type *type = results_of(library);
	char *end;
	long long number = strtoll(typed, &end, strcasestr(typed, "0x") ? 16 : 10);

	*result = (int32_t)number;
	if (!*end)
		return number == *result;
	for (uint32_t row = type->first; row < type->first + type->count; row++) {
		const char *name = api_text(api, api->constants[row].name);

		*result = (int32_t)api->constants[row].value;
		if (is_same_name(typed, name) || is_same_name(typed, short_name(name)))
			return true;
	}
	return false;
}

static int refuse_result(uint32_t library, const char *typed, struct error *err)
{
	const struct api_type *type = results_of(library);
	const struct api_constant *results = &api->constants[type->first];
	struct suggestion suggestion = {.typed = typed, .length = strlen(typed)};
	const char *wider = NULL;
	struct text hint = {0};

	for (uint32_t i = 0; i < type->count; i++) {
		const char *name = api_text(api, results[i].name);

		suggestion_consider(&suggestion, name);
		suggestion_consider(&suggestion, short_name(name));
		if (!wider && strcasestr(name, typed))
			wider = short_name(name);
	}
	if (suggestion.best || wider) {
		text_format(&hint, "did you mean %s?", suggestion.best ? suggestion.best : wider);
	} else {
		text_add(&hint, "give a number, or a name such as");
		for (uint32_t i = 1; i < LEAST(type->count, RESULTS_LISTED + 1); i++)
			text_format(&hint, "%s %s", i > 1 ? "," : "",
				    short_name(api_text(api, results[i].name)));
	}
	error_explain(err, EINVAL, "--inject: %s has no result '%s'; %s",
		      library ? api_library_name(api, library) : "the driver", typed,
		      text_string(&hint));
	text_free(&hint);
	return -EINVAL;
}

/* Why a function cannot be made to fail, or NULL. */
static const char *obstacle_to(const struct api_function *function)
{
	if (api_is_of_runtime(api, function))
		return "the runtime keeps an error state of its own; name the driver call that it "
		       "makes, which `culens trace` shows";
	if (!strcmp(api_text(api, function->name), "cudnnGetLastErrorString"))
		return "it has no result";
	return NULL;
}

/* A pattern may reach into several libraries. Those that lack the result are left alone. */
static int plan_functions(const struct fields *fields, const bool *selected, struct injection *plan,
			  struct error *err)
{
	const struct api_function *lacking = NULL;
	const char *obstacle = "that leaves no function";
	bool any = false;

	for (uint32_t row = 0; row < api->function_count; row++) {
		const struct api_function *function = &api->functions[row];
		int32_t result;

		if (!selected[row])
			continue;
		if (obstacle_to(function)) {
			obstacle = obstacle_to(function);
		} else if (!find_result(function->library, fields->error, &result)) {
			lacking = lacking ? lacking : function;
		} else if (!result) {
			return error_explain(err, EINVAL,
					     "--inject: '%s' is a success, and a call that is not "
					     "made would leave its outputs unwritten",
					     fields->error);
		} else {
			plan->results[function->library] = result;
			injection_add_function(plan, row);
			any = true;
		}
	}
	if (any)
		return 0;
	if (lacking)
		return refuse_result(lacking->library, fields->error, err);
	return error_explain(err, EINVAL, "--inject cannot make '%s' fail: %s", fields->functions,
			     obstacle);
}

/* A term that could make nothing fail would pass for an error path that had been tested. */
static int check_term(const struct filter *filter, const char *term, const char *error,
		      struct error *err)
{
	bool *selected = memory_zeroed(api->function_count, sizeof(bool));
	bool any = false;
	int rc = 0;

	for (uint32_t row = 0; row < api->function_count; row++) {
		selected[row] = filter->selected[row] &&
				filter_term_matches(api, &api->functions[row], term);
		any |= selected[row];
	}
	if (any)
		rc = plan_functions(&(struct fields){term, error, NULL}, selected,
				    &(struct injection){0}, err);
	free(selected);
	return rc;
}

static int compile(char *spec, struct injection *plan, struct error *err)
{
	/* So that the runtime's functions match, and are refused with the reason. */
	struct filter filter = {.option = "--inject", .failures_only = true};
	struct fields fields;
	int rc = split(spec, &fields, err);

	if (rc < 0)
		return rc;
	if (!*fields.functions || strchr(fields.functions, '=') || !fields.error || !*fields.error)
		return error_explain(err, EINVAL,
				     "--inject needs functions and then an error, as in " EXAMPLE);
	*list_push(&filter.expressions) = fields.functions;
	rc = filter_compile(&filter, api, err);
	for (size_t i = 0; rc == 0 && i < filter.wanted_terms.count; i++)
		rc = check_term(&filter, filter.wanted_terms.items[i], fields.error, err);
	if (rc == 0)
		rc = plan_functions(&fields, filter.selected, plan, err);
	if (rc == 0)
		rc = read_when(fields.when ? fields.when : "1+", plan, err);
	filter_free(&filter);
	return rc;
}

int injections_compile(struct injections *injections, struct error *err)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < injections->count; i++) {
		char *spec = memory_string(injections->specs[i], strlen(injections->specs[i]));

		rc = compile(spec, &injections->plans[i], err);
		free(spec);
	}
	return rc;
}
